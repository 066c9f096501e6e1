"""The article: one Typst source, filled in from a run's CSVs, as a PDF and as HTML."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from compolab.artifact import folders, records
from compolab.artifact.records import Claim
from compolab.errors import InputError
from compolab.storage import atomic

SOURCE = folders.HOME / "article"
PDF = Path("article", "compolab.pdf")


def write(folder: Path, claims: list[Claim]) -> str:
    """Write the PDF into `folder`, and return the same text as HTML.

    It does nothing, and returns "", unless the folder has every file that the article uses, from
    full-scale runs on the real data.
    """
    import typst

    text = (SOURCE / "compolab.typ").read_bytes()
    runs = records.read_runs(folder / "figures")
    usable = {
        name: run
        for name, run in runs.items()
        if run.get("finished", True) and not run.get("quick") and not run.get("stand_in")
    }
    written = {file for run in usable.values() for file in run.get("files", ())}
    wanted = set(re.findall(r'"figures/([\w.]+)"', text.decode()))
    cited = set(re.findall(r'claim\("(\d\d)"', text.decode()))
    if (
        not claims
        or any("note" not in claim for claim in claims)  # format 1, of other experiments
        or cited - {name[:2] for name in usable}
        or not all(name in written and (folder / "figures" / name).is_file() for name in wanted)
    ):
        return ""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            for source in (*SOURCE.glob("*.typ"), *SOURCE.glob("*.bib")):
                shutil.copy(source, root)
            (root / "claims.json").write_text(json.dumps(claims), encoding="utf-8")
            (root / "figures").mkdir()
            for name in wanted:
                shutil.copy(folder / "figures" / name, root / "figures")
            compiler = typst.Compiler(root / "compolab.typ", ignore_system_fonts=True)
            pdf: Any = compiler.compile(format="pdf")
            html: Any = compiler.compile(format="html")
    except typst.TypstError as error:
        raise InputError(
            f"{SOURCE / 'compolab.typ'} does not fit the results in {folder}: {error}. "
            "Run the notebooks again, or mend the article."
        ) from error
    with atomic(folder / PDF) as partial:
        partial.write_bytes(pdf)
    return html.decode().partition("<body>")[2].rpartition("</body>")[0]
