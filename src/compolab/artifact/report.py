"""The claims as a static HTML report, and as the README's table of results."""

import re
from collections import Counter
from pathlib import Path

import jinja2
from tqdm import tqdm

from compolab.artifact import folders, records
from compolab.artifact.notebook import read
from compolab.artifact.records import Claim
from compolab.artifact.verdicts import VERDICTS
from compolab.storage import atomic

START, END = "<!-- results:start -->", "<!-- results:end -->"
_CODE_OR_MATH = re.compile(r"(`+).*?\1|(?<!\\)(\$\$?)(?P<tex>.+?)(?<!\\)\2", re.DOTALL)


def write(folder: Path) -> Path:
    """Write folder/report/ and return its first page. In the checkout, also renew the README."""
    figures = folder / "figures"
    table = figures / "claims.csv"
    claims = records.read_claims(table) if table.exists() else []
    runs = records.read_runs(figures)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("compolab.artifact"), autoescape=True
    )
    templates.filters.update(short=_short, measured=_measured, clock=tqdm.format_interval)
    titles = _render_notebooks(folder, templates.get_template("notebook.html"))
    files = {
        name: [file for file in run.get("files", ()) if (figures / file).is_file()]
        for name, run in runs.items()
    }
    machines = [run["machine"] for run in runs.values() if "machine" in run]
    index = templates.get_template("index.html").render(
        claims=[
            {
                **c,
                "minor": not c.get("headline"),
                "files": _evidence(c, files.get(c["notebook"], [])),
            }
            for c in claims
        ],
        counts=_counts(claims),
        verdicts=VERDICTS,
        runs=runs,
        titles=titles,
        files=files,
        machines=list({str(machine): machine for machine in machines}.values()),
    )
    _save(folder / "report" / "index.html", index)
    readme = folder / "README.md"
    if folder == folders.HOME and claims and readme.is_file():
        _save(readme, with_results(readme.read_text(encoding="utf-8"), claims))
    return folder / "report" / "index.html"


def with_results(readme: str, claims: list[Claim]) -> str:
    """The README with the counts of verdicts and the headline claims between its two markers."""
    before, start, rest = readme.partition(START)
    _, end, after = rest.partition(END)
    if not (start and end):
        return readme
    counts = _counts(claims)
    lines = [_row("Paper", *map(str.capitalize, VERDICTS)), "|---" + "|--:" * len(VERDICTS) + "|"]
    lines += [_row(paper, *(str(count[v]) for v in VERDICTS)) for paper, count in counts.items()]
    headlines = [claim for claim in claims if claim.get("headline")] or claims
    lines += ["", _row("Paper", "Claim", "Reported", "Measured", "Verdict"), "|---" * 5 + "|"]
    for claim in headlines:
        link = f"[{claim['paper']}, {claim['item']}](notebooks/{claim['notebook']}.ipynb)"
        cells = claim["claim"], _short(claim["reported"]), _measured(claim)
        lines.append(_row(link, *cells, claim["verdict"]))
    return "\n".join([before + START, *lines, END + after])


def _row(*cells: str) -> str:
    plain = (re.sub(r"([|*<\\])", r"\\\1", " ".join(cell.split())) for cell in cells)
    return f"| {' | '.join(plain)} |"


def _counts(claims: list[Claim]) -> dict[str, Counter[str]]:
    papers = sorted({claim["paper"] for claim in claims})
    return {p: Counter(c["verdict"] for c in claims if c["paper"] == p) for p in papers}


def _short(cell: str) -> str:
    number = records.number(cell)
    if number is None:
        return cell
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:.3g}"


def _measured(claim: Claim) -> str:
    spread = claim["low"] and claim["high"] and claim["low"] != claim["high"]
    interval = f" [{_short(claim['low'])}, {_short(claim['high'])}]" if spread else ""
    return _short(claim["measured"]) + interval


def _evidence(claim: Claim, files: list[str]) -> list[str]:
    """The notebook's files that are named for the claim's figure or table, or else all of them."""
    item = re.search(r"(figure|table)s? (\d+)", claim["item"].lower())
    named = [f for f in files if item and re.search(rf"{item[1]}s?(_\d+)*_0*{item[2]}(?!\d)", f)]
    return [file for file in named or files if not file.endswith(".pdf")]


def _render_notebooks(folder: Path, template: jinja2.Template) -> dict[str, str]:
    """Write a page for each notebook in the folder, and return their titles."""
    from nbconvert import HTMLExporter
    from pygments.formatters import HtmlFormatter

    exporter, titles = HTMLExporter(template_name="basic", exclude_anchor_links=True), {}
    exporter.exclude_input_prompt = exporter.exclude_output_prompt = True
    for path in sorted((folder / "notebooks").glob("*.ipynb")):
        notebook = read(path)
        prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
        heading = re.match(r"#+ (.*)", prose[0].source) if prose else None
        titles[path.stem] = heading[1] if heading else path.stem
        for cell in prose:
            cell.source = _CODE_OR_MATH.sub(_mathml, cell.source)
        body, _ = exporter.from_notebook_node(notebook)
        # A link to another notebook leads to its page.
        body = re.sub(r'href="([\w-]+)\.ipynb', r'href="\1.html', body)
        colours = HtmlFormatter().get_style_defs(".highlight")
        page = template.render(title=titles[path.stem], name=path.stem, body=body, colours=colours)
        _save(folder / "report" / f"{path.stem}.html", page)
    return titles


def _mathml(match: re.Match[str]) -> str:
    """Browsers draw MathML themselves, so the report needs no script and no network."""
    from latex2mathml.converter import convert

    if match["tex"] is None:
        return match[0]
    try:
        return convert(match["tex"], display="block" if match[2] == "$$" else "inline")
    except Exception:  # its errors share no base class; TeX that it cannot read stays as text
        return match[0]


def _save(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
