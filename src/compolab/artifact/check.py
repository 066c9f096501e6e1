"""`compolab check`: has any published claim moved in a rerun?"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from compolab.artifact import folders, records
from compolab.artifact.records import Claim
from compolab.errors import InputError

Runs = dict[str, dict[str, Any]]


def check(folder: Path, against: Path | None = None) -> tuple[list[str], str]:
    """Compare the notebooks that were run into `folder`: a line for each problem, and a summary."""
    figures, published = _figures(folder), _figures(against or folders.HOME)
    claims, runs = _read(figures)
    old_claims, old_runs = _committed(figures) if figures == published else _read(published)
    wanted = [claim for claim in old_claims if not runs or claim["notebook"] in runs]
    if not wanted:
        raise InputError(f"No notebook in {folder} has a published claim. Run one that has.")
    unusable = {
        name: reason
        for name, run in runs.items()
        if (reason := _unusable(run, old_runs.get(name, {})))
    }
    problems = [f"NOT COMPARED {name}: {reason}" for name, reason in unusable.items()]
    found, held = {records.identity(claim): claim for claim in claims}, 0
    for old in wanted:
        if old["notebook"] in unusable:
            continue
        new = found.get(records.identity(old))
        name = f"{old['paper']}, {old['item']} ({old['notebook']}): {old['claim']}"
        if new is None:
            problems.append(f"MISSING {name}")
        elif change := _change(old, new):
            problems.append(f"MOVED {name}: {change}")
        else:
            held += 1
    summary = f"{held} of {len(wanted)} published claims hold."
    if len(wanted) < len(old_claims):
        summary += f" The other {len(old_claims) - len(wanted)} are in notebooks that were not run."
    return problems, summary


def _unusable(run: dict[str, Any], published: dict[str, Any]) -> str:
    if not run.get("finished", True):
        return "it failed or was stopped. Run it again."
    if run.get("quick") and not published.get("quick"):
        return "it ran at quick scale. Run it without --quick."
    if run.get("stand_in") and run["stand_in"] != published.get("stand_in"):
        return f"it ran on stand-in data ({run['stand_in']}). See data/README.md."
    return ""


def _change(old: Claim, new: Claim) -> str:
    """How a claim has moved, or ""."""
    flipped = old["verdict"] != new["verdict"]
    verdict = f"the verdict flipped from {old['verdict']} to {new['verdict']}" if flipped else ""
    value = "" if old["claim"].endswith(records.TIMING) else _moved_value(old, new)
    return "; ".join(filter(None, [verdict, value]))


def _moved_value(old: Claim, new: Claim) -> str:
    values = f"was {old['measured'] or 'empty'}, is {new['measured'] or 'empty'}"
    before, after = records.number(old["measured"]), records.number(new["measured"])
    if before is None or after is None:
        return values if old["measured"] != new["measured"] else ""
    if before == after:
        return ""
    rounding = 1e-5 * abs(before) + 1e-9  # claims.csv keeps six digits
    tolerance, low, high = (records.number(old[name]) for name in ("tolerance", "low", "high"))
    if tolerance is not None:
        near = abs(after - before) <= tolerance + rounding
        return "" if near else f"{values}, tolerance {old['tolerance']}"
    if low is not None and high is not None:
        near = low - rounding <= after <= high + rounding
        return "" if near else f"{values}, outside [{old['low']}, {old['high']}]"
    return "" if abs(after - before) <= rounding else values


def _figures(folder: Path) -> Path:
    for figures in (folder / "figures", folder):
        if (figures / "claims.csv").is_file():
            return figures.resolve()
    raise InputError(f"{folder} holds no figures/claims.csv. Write it: compolab run --out DIR")


def _read(figures: Path) -> tuple[list[Claim], Runs]:
    return records.read_claims(figures / "claims.csv"), records.read_runs(figures)


def _committed(figures: Path) -> tuple[list[Claim], Runs]:
    """A run in the checkout has replaced the published files, so ask git for them."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("claims.csv", "runs.json"):
            try:
                command = ["git", "show", f"HEAD:./{name}"]
                shown = subprocess.run(command, cwd=figures, capture_output=True, check=True)
            except (OSError, subprocess.CalledProcessError):
                continue
            Path(scratch, name).write_bytes(shown.stdout)
        if not Path(scratch, "claims.csv").exists():
            raise InputError(
                f"{figures} would be compared with itself. Rerun with --out DIR, and check that."
            )
        return _read(Path(scratch))
