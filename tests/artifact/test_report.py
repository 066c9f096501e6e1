import pytest

from compolab.artifact import folders, records, report

CELLS = "Tran", "Table 5", "a | b <i>", "0.816", "0.80123", "0.75", "0.85", "", "5", "partly"
CLAIM = dict(zip(records.COLUMNS, (*CELLS, "90_x"), strict=True))
PUBLISHED = folders.HOME / "figures" / "claims.csv"


def test_the_table_replaces_only_what_is_between_the_markers():
    readme = report.with_results(f"Before\n{report.START}\nold\n{report.END}\nAfter\n", [CLAIM])
    assert readme.startswith("Before\n") and readme.endswith("\nAfter\n") and "old" not in readme
    assert "| Tran | 0 | 1 | 0 | 0 |" in readme
    assert r"(notebooks/90_x.ipynb) | a \| b \<i> | 0.816 | 0.801 [0.75, 0.85] | partly |" in readme
    assert report.with_results(readme, [CLAIM]) == readme
    assert report.with_results(readme, [CLAIM | {"measured": "0.7"}]) != readme


@pytest.mark.parametrize(
    ("item", "linked"),
    [("Figure 1", ["figure_01_a.png"]), ("Section 6", ["figure_01_a.png", "figure_12_b.png"])],
)
def test_a_claim_links_to_its_own_figure(item, linked):
    files = ["figure_01_a.png", "figure_01_a.pdf", "figure_12_b.png"]
    assert report._evidence(CLAIM | {"item": item}, files) == linked


def test_the_readme_shows_the_published_claims():
    readme = (folders.HOME / "README.md").read_text(encoding="utf-8")
    assert report.START in readme and report.END in readme
    renewed = report.with_results(readme, records.read_claims(PUBLISHED))
    assert readme == renewed, "Renew the README's table: compolab report"
