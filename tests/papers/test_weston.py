"""The twenty tasks' grammars, on our own stories and on the published files."""

import numpy as np
import pytest

from compolab import artifact, discocirc
from compolab.papers.weston.grammars import TASKS


@pytest.mark.parametrize(
    ("task", "story", "question", "answer", "candidates"),
    [
        (3, "Ann got the key. Ann went to the zoo. Ann went to the pub.",
         "Where was the key before the pub?", "zoo", {"zoo", "pub"}),
        (5, "Ann gave the key to Bo.", "Who received the key?", "Bo", {"Ann", "Bo"}),
        (8, "Ann got the key. Bo got the cup.", "What is Ann carrying?", {"key"}, {"key", "cup"}),
        (11, "Ann went to the zoo. Then she moved to the pub.",
         "Where is Ann?", "pub", {"zoo", "pub"}),
        (15, "Mice are afraid of wolves. Ann is a mouse.",
         "What is Ann afraid of?", "wolf", {"mouse", "wolf"}),
        (17, "The red square is above the triangle.",
         "Is the triangle below the red square?", "yes", {"yes", "no"}),
    ],
)  # fmt: skip
def test_a_grammar_finds_the_candidates(task, story, question, answer, candidates):
    one = TASKS[task].grammar.instance(story, question, answer)
    assert set(one.candidates) == candidates and one.answer == answer
    assert one.depth == story.count(".")


def test_a_pronoun_is_the_last_subjects_wire():
    story = TASKS[13].grammar.diagram("Ann and Bo went to the zoo. Then they moved to the pub.")
    assert {wire.noun for wire in story.wires} == {"ann", "bo", "zoo", "pub"}
    assert {wire.noun for layer in story.layers[1:] for wire in layer.wires} == {"ann", "bo", "pub"}


@pytest.mark.parametrize("task", TASKS)
def test_a_grammar_reads_its_published_file(task, monkeypatch):
    monkeypatch.setenv("COMPOLAB_OFFLINE", "1")
    try:
        path = artifact.data.babi("en", "train", task)
    except artifact.data.Missing:
        pytest.skip("the published files are not here")
    assert len(TASKS[task].grammar.read(path)) == 1000


def test_costs_grow_with_the_states_and_are_infinite_past_the_limit():
    grammar, names = TASKS[1].grammar, [f"p{n}" for n in range(30)]
    short = grammar.instance("Ann went to the zoo. Ann went to the pub.", "Where is Ann?", "pub")
    tangle = [f"{who} went to the l{place}." for who in names for place in range(30)]
    wide = grammar.instance(tangle, "Where is p29?", "l29")
    two, three = (
        discocirc.Factor(states=n, nouns="shared").initialise([short]).costs([short, wide])
        for n in (2, 3)
    )
    assert 0 < two[0] < three[0] < 1000 and np.isinf([two[1], three[1]]).all()
