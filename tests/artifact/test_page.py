from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from matplotlib.figure import Figure

from compolab import InputError, artifact
from compolab.artifact import folders, records

FRAME = pd.DataFrame({"depth": [2, 3], "accuracy": [0.1 + 0.2, 1.0]})


def figures():
    return folders.output(quick=False) / "figures"


def claim(page, text="It works", **more):
    page.claim(paper="Tran", item="Table 5", claim=text, verdict="replicated", **more)


def written_claims():
    return [
        (row["notebook"], row["claim"]) for row in records.read_claims(figures() / "claims.csv")
    ]


def test_a_table_keeps_an_index_that_says_something():
    page = artifact.Page("90_x")
    page.table("plain", FRAME[::-1])
    page.table("named", FRAME.set_index("depth"))
    assert (figures() / "plain.csv").read_text() == "depth,accuracy\n3,1\n2,0.3\n"
    assert (figures() / "named.csv").read_text() == "depth,accuracy\n2,0.3\n3,1\n"


def test_text_that_looks_like_a_formula_stays_text():
    page = artifact.Page("90_x")
    page.table("models", pd.DataFrame({"@name": ["=1+1", "a,\nb"], "gain": [-0.5, 1]}))
    assert (figures() / "models.csv").read_text() == "'@name,gain\n'=1+1,-0.5\n\"a,\nb\",1\n"
    claim(page, "-SUM(A1)")
    page.claims()
    assert written_claims() == [("90_x", "'-SUM(A1)")]


def test_a_notebook_replaces_only_its_own_claims():
    for name, text in [("91_b", "old"), ("90_a", "other"), ("91_b", 'new, "quoted"')]:
        page = artifact.Page(name)
        claim(page, text)
        claim(page, text)  # as when a cell is run twice
        assert len(page.claims()) == 1
    assert written_claims() == [("90_a", "other"), ("91_b", 'new, "quoted"')]


def test_notebooks_that_finish_together_lose_no_claim():
    pages = [artifact.Page(f"{number}_x") for number in range(10, 26)]
    for page in pages:
        claim(page)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(artifact.Page.claims, pages))
    assert len(written_claims()) == len(records.read_runs(figures())) == 16


def test_stand_in_data_gets_other_names_and_no_verdict():
    real = artifact.Page("90_x")
    claim(real, "on real data")
    real.claims()
    page = artifact.Page("90_x")
    page.stand_in("generated stories")
    page.figure("figure_01", figure := Figure(), FRAME)
    claim(page, "on generated data")
    assert page.claims().empty and written_claims() == [("90_x", "on real data")]
    assert {path.stem for path in figures().glob("figure*")} == {"figure_01_stand_in"}
    assert set(pd.read_csv(figures() / "figure_01_stand_in.csv").stand_in) == {"generated stories"}
    assert "generated stories" in figure.texts[0].get_text()


def test_only_a_full_run_in_the_checkout_writes_published_files(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "HOME", tmp_path)
    assert not artifact.Page("90_x").ship("m").is_relative_to(tmp_path)
    monkeypatch.delenv("COMPOLAB_OUT")
    assert artifact.Page("90_x").ship("m") == tmp_path / "data/models/m"
    quick = artifact.Page("90_x", quick=True)
    quick.table("t", FRAME)
    assert quick.ship("m") == tmp_path / "quick/models/m"
    assert list(tmp_path.rglob("t.csv")) == [tmp_path / "quick/figures/t.csv"]


def test_seeds_can_be_raised_but_not_lowered(monkeypatch):
    monkeypatch.setenv("COMPOLAB_SEEDS", "7")
    assert [len(artifact.Page("90_x").seeds(full)) for full in (5, 10)] == [7, 10]


def test_mistakes_are_refused():
    page = artifact.Page("90_x")
    with pytest.raises(InputError, match="no verdict"):
        page.claim(paper="Tran", item="Table 5", claim="It works", verdict="yes")
    with pytest.raises(InputError, match="cannot name a file"):
        page.table("../elsewhere", FRAME)
    with pytest.raises(InputError, match="Quantum"):
        artifact.colour("quantum")
