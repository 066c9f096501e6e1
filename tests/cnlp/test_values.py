"""What Python, numpy, pandas and torch hand over means what it looks like, and stays the user's."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from compolab import InputError
from compolab.cnlp import Compound, Neural, Program, Symbols, Tensors

NEXT = "next(1, 2). next(2, 3)."
vectors = st.lists(
    st.sampled_from([0.0, -0.0, 1.0, 0.1, 1.7e9, 1.7e9 + 50]), min_size=2, max_size=2
)


def reader():
    return Neural([Tensors(2), Symbols([0, 1])], seed=1)


@given(st.lists(vectors, min_size=1, max_size=6), st.sampled_from([torch, np]))
def test_tensors_are_one_term_exactly_when_their_numbers_are_equal(rows, library):
    buffer = library.zeros(2, dtype=library.float64)

    def refilled():
        for number, row in enumerate(rows):
            buffer[0], buffer[1] = row
            yield number, buffer

    program = Program().add_facts("holds", refilled())
    for answer in program.query("holds(N, T)"):
        answer["T"].zero_()
    assert [answer["T"].tolist() for answer in program.query("holds(N, T)")] == rows
    for row, answers in zip(
        rows, program.query_batch("holds(N, T)", T=np.array(rows)), strict=True
    ):
        assert [a["N"] for a in answers] == [n for n, other in enumerate(rows) if other == row]


@pytest.mark.parametrize(
    ("stored", "asked", "same"),
    [
        (torch.tensor([1, 300]), np.array([1, 300], ">i4"), True),
        (torch.tensor([1, 2], dtype=torch.uint8), np.array([2, 1])[::-1], True),
        (torch.tensor([1, 44]), np.array([1, 300]), False),
        (torch.tensor([-1], dtype=torch.int8), np.array([255], np.uint8), False),
        (torch.tensor([0.5]).bfloat16(), np.array([0.5]), True),
        (torch.tensor(1.7e9, dtype=torch.float64), np.float64(1.7e9 + 50), False),
        (torch.tensor(0.1), 0.1, True),
        (torch.ones(2, 1), torch.ones(1, 2), False),
    ],
)
def test_storage_does_not_matter_and_numbers_do(stored, asked, same):
    assert bool(Program().add_facts("holds", [(stored,)]).query("holds(T)", T=asked)) == same


@given(st.lists(st.integers(0, 2), min_size=2, max_size=5))
def test_each_row_of_a_batch_keeps_its_own_gradient(picks):
    predicate, rows = reader(), torch.eye(3, 2)[picks].requires_grad_()
    weights = torch.arange(1.0, len(picks) + 1)
    found = Program().bind("bit", predicate).compile("bit(T, 1)", T=rows).log_probability()
    expected = predicate.networks["1"](rows).log_softmax(dim=1)[:, 1]
    ours, theirs = (torch.autograd.grad((x * weights).sum(), rows) for x in (found, expected))
    torch.testing.assert_close(ours, theirs)


def test_equal_tensors_of_one_query_are_one_choice_and_share_its_gradient():
    predicate, pair = reader(), torch.ones(2, 2, requires_grad=True)
    program = Program().bind("bit", predicate)
    (answer,) = program.probabilities("bit(A, 1), bit(B, 1)", A=pair[0], B=pair[1])
    expected = predicate.networks["1"](pair).softmax(dim=1)[:, 1].mean()
    ours, theirs = (torch.autograd.grad(x, pair) for x in (answer.probability, expected))
    torch.testing.assert_close(ours, theirs)


def test_compiled_queries_keep_the_values_that_they_were_given():
    rows = torch.eye(2)
    circuits = Program().bind("bit", reader()).compile("bit(T, 1)", T=rows)
    before = circuits.log_probability()
    rows.zero_()
    assert torch.equal(circuits.log_probability(), before)


@pytest.mark.parametrize(
    "column",
    [
        np.array([1.0, 2.0]),
        torch.tensor([1.0, 2.0]),
        [np.float32(1), np.float32(2)],
        [np.int16(1), torch.tensor(2)],
        list(np.array([[1], [2]])[:, 0]),
        pd.Series([7, 1, 2])[lambda numbers: numbers < 3],
        pd.Series([1, 2], dtype="Int64"),
        range(1, 3),
    ],
)
def test_whole_numbers_in_any_wrapping_are_integers(column):
    results = Program.parse(NEXT).query_batch("next(A, B)", A=column, seed=np.int64(0), sample=1)
    assert [[answer["B"] for answer in answers] for answers in results] == [[2], [3]]


@pytest.mark.parametrize(
    "rows", [np.array([[1.0, 2.0]]), torch.tensor([[1, 2]]), pd.DataFrame({"a": [1], "b": [2.0]})]
)
def test_tables_of_whole_numbers_are_facts_about_integers(rows):
    assert Program().add_facts("next", rows).query("next(1, 2)")


@pytest.mark.parametrize("column", [[np.nan], [None], np.array([True]), np.array([[1j]]), b"ab"])
def test_what_is_no_term_is_refused(column):
    with pytest.raises(InputError, match="query, A"):
        Program.parse(NEXT).query_batch("next(A, B)", A=column)


def test_numbers_reach_a_network_of_scalars():
    class Sign(nn.Module):
        def forward(self, number):
            return torch.stack([-number, number], dim=1)

    program = Program().bind("sign", Neural([Tensors(), Symbols("-+")], {1: Sign()}))
    for column in (torch.tensor([-0.5, 2]), np.array([-1.0, 1.0])):
        assert [answers[0]["S"] for answers in program.query_batch("sign(X, S)", X=column)] == [
            *"-+"
        ]


@pytest.mark.parametrize("wrap", [torch.tensor, np.array, list, pd.Series])
def test_a_mask_picks_the_queries_that_it_marks(wrap):
    circuits = (
        Program()
        .bind("bit", reader())
        .compile("bit(T, 1)", T=torch.eye(4, 2).cumsum(0) * torch.arange(4)[:, None])
    )
    expected = circuits.log_probability()[2:]
    for picked in ([False, False, True, True], [2, 3]):
        torch.testing.assert_close(circuits.log_probability(wrap(picked)), expected)
    for wrong in ([True, False], [4], [1.5]):
        with pytest.raises(InputError, match="below 4"):
            circuits.log_probability(wrap(wrong))


NAMES = ["zoë", "ışık", "हिन्दी", "தமிழ்", "한글", "東京", "مُحَمَّد", "שָׁלוֹם", "ελένη", "น้ำ", "việt"]
forms = st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"])


@given(st.sampled_from(NAMES), forms, forms)
def test_a_name_is_itself_in_any_script_and_form(name, first, second):
    written, asked = (unicodedata.normalize(form, name) for form in (first, second))
    for program in (
        Program.parse(f"{written}({written}, {written}(1))."),
        Program().add_facts(written, [(written, Compound(written, (1,)))]),
    ):
        assert program.query(f"{asked}('{asked}', {asked}(1))")
        assert program.query(f"{asked}(X, _)", X=asked)
        assert program.query(f"{asked}(X, _)")[0]["X"] == written


@given(st.text(max_size=5).filter(lambda name: name != "[]"), forms)
def test_text_comes_back_as_it_was_given_and_matches_its_canonical_forms(name, form):
    program = Program().add_facts("named", [(name,)])
    assert program.query("named(X)")[0]["X"] == name
    assert program.query("named(X)", X=unicodedata.normalize(form.replace("K", ""), name))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [("O’Neil", "O'Neil", True), ("ann\u200b", "ann", True), ("New\xa0York", "New York", True),
     ("ﬁsh", "fish", True), ("m²", "m2", False), ("①", "1", False), ("Ann", "ann", False)],
)  # fmt: skip
def test_names_are_the_same_when_they_look_the_same(one, other, same):
    assert bool(Program().add_facts("named", [(one,)]).query("named(X)", X=other)) == same


def test_variables_and_classes_may_be_written_in_any_form():
    predicate = Neural([Tensors(2), Symbols(["zoe\u0308"])], {1: None})
    predicate.fit(torch.ones(1, 2), ["zoë"], epochs=1)
    program = Program.parse("same(İç, I\u0307c\u0327).").bind("voice", predicate)
    assert program.query("voice(T, zoë), same(1, É)", T=torch.ones(2))[0]["E\u0301"] == 1
    assert program.probabilities("voice(T, zoë)", T=torch.ones(2))


@given(st.lists(st.sampled_from([1.0, 2.0, 2.5]), min_size=1, max_size=3, unique=True))
def test_a_float_finds_its_fact_whatever_else_is_in_its_column(sizes):
    written = Program.parse(" ".join(f"size({size})." for size in sizes))
    for program in (written, Program().add_facts("size", [(size,) for size in sizes])):
        assert all(program.query("size(X)", X=size) for size in sizes)
        assert all(program.query(f"size({size})") for size in sizes)
