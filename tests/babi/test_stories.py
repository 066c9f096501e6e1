import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from compolab import InputError, babi
from compolab.babi import Example

WORDS = ["Ann", "Is", "in", "the", "shed", "went", "back", "to", "took", "there", ".", "?", "\n"]
phrases = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("story", "answer"),
    [
        ("Ann went to the shed. Bo went to the zoo.", True),
        ("Ann went to the shed. Ann moved back to the zoo.", False),
        ("Ann went to the shed\nAnn put down the key there", True),
        ("Bo went to the shed. Ann took the key.", False),
        ("Bo went to the shed.", False),
    ],
)
def test_the_answer_is_worked_out(story, answer):
    assert Example.parse(story, "is ann in the shed").answer is answer


def test_a_given_answer_is_kept_and_must_be_a_bool():
    story, question = "Ann went to the shed.", "Is Ann in the shed?"
    assert Example.parse(story, question, False).answer is False
    with pytest.raises(InputError, match="True or False"):
        Example.parse(story, question, "no")


def test_errors_name_the_sentence():
    with pytest.raises(InputError, match="sentence 2: 'Bo sang'"):
        Example.parse("Ann went to the shed. Bo sang.", "Is Ann in the shed?")
    with pytest.raises(InputError, match="over 10000 sentences"):
        Example.parse("Ann went to the shed. " * 20_000, "Is Ann in the shed?")


@given(st.sampled_from(["", "Ann went to the shed."]), phrases, phrases)
def test_any_text_parses_or_raises_input_error(opening, story, question):
    try:
        example = Example.parse(opening + story, question)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert Example.parse(example.story, example.question) == example


def test_shortcuts_differ_where_they_should():
    story = "Ann went to the shed. Ann went to the zoo. Bo went to the pub. Bo went to the zoo."
    asked = [("Ann", "shed"), ("Ann", "pub"), ("Cy", "zoo"), ("Ann", "moon")]
    examples = [Example.parse(story, f"Is {who} in the {where}?") for who, where in asked]
    answers = {name: rule.predict(examples).tolist() for name, rule in babi.SHORTCUTS.items()}
    assert answers == {
        "always yes": [True, True, True, True],
        "place is mentioned": [True, True, True, False],
        "somebody is there": [False, False, True, False],
        "person was ever there": [True, False, False, False],
    }


@pytest.mark.parametrize(
    ("told", "asked"),
    [
        ("O’Neil", "O'Neil"),
        ("İpek", "İPEK"),
        ("Ali", "ALİ"),
        ("Mary‑Jo", "mary-jo"),
        ("Ａｎｎ\u200b", "Ann"),
        ("प्रिया", "प्रिया"),
        ("Οδυσσέας", "ΟΔΥΣΣΈΑΣ"),
        ("\u200fدانا", "دانا"),
        ("小明", "小明"),
    ],
)
def test_names_mean_what_they_look_like(told, asked, tmp_path):
    example = Example.parse(f"{told} went to the café!", f"Is {asked} in the cafe\u0301?")
    assert example.answer is True
    babi.write(tmp_path / "story.txt", [example])
    assert babi.read(tmp_path / "story.txt") == [example]


LETTERS = "abéñøßİıΣσςжЖ한ǆﬁÅÅ"
names = st.text(LETTERS, min_size=1, max_size=6)
forms = st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"])


@given(names, names, forms, forms)
def test_the_unicode_form_of_a_name_never_matters(person, place, told, asked):
    story = unicodedata.normalize(told, f"{person} went to the {place}.")
    question = unicodedata.normalize(asked, f"Is {person} in the {place}?")
    example = Example.parse(story, question)
    assert example.answer is True
    assert example == Example.parse(f"{person} went to the {place}.", question)


def test_a_mark_that_is_no_letter_is_no_part_of_a_name():
    with pytest.raises(InputError, match="outside the grammar"):
        Example.parse("“Ann” went to the shed.", "Is Ann in the shed?")
    with pytest.raises(InputError, match="outside the grammar"):
        Example.parse("Ann went to the shed”.", "Is Ann in the shed?")


SENTENCES = (babi.Sentence("Ann", "went to", "park"),)


@pytest.mark.parametrize("answer", ["no", "", None, 2, 0.5, np.nan, pd.NA, np.array([1, 0])])
def test_an_answer_that_is_not_true_or_false_is_refused(answer):
    with pytest.raises(InputError, match="True or False"):
        Example(SENTENCES, "Ann", "park", answer)


@pytest.mark.parametrize("answer", [0, np.False_, np.int8(0), torch.tensor(False)])
def test_numpys_and_torchs_truths_are_taken(answer):
    example = Example(list(SENTENCES), np.str_("Ann"), "park", answer)
    assert example.answer is False and {example} == {Example(SENTENCES, "Ann", "park", False)}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Example("Ann went to the park.", "Ann", "park", True),
        lambda: Example(SENTENCES, None, "park", True),
        lambda: babi.Sentence("Ann", "took", "key", "no"),
        lambda: Example.parse(["Ann went to the park."], "Is Ann in the park?"),
        lambda: babi.generate([3], 2, people="Ann"),
        lambda: babi.generate([2.5], 2),
        lambda: babi.generate([3], -1),
        lambda: babi.generate([3], 2, moves=["took"]),
    ],
)
def test_values_of_the_wrong_kind_are_refused(mistake):
    with pytest.raises(InputError):
        mistake()
