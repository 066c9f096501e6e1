"""Comparing a trained model's words and story fragments, as in Duneau's Appendix G."""

import re

import numpy as np
import pandas as pd

from compolab.babi import PEOPLE, Sentence
from compolab.babi.stories import VERB_CLASS, quoted
from compolab.discocirc import plan
from compolab.discocirc.diagram import Diagram, Question, story_diagram
from compolab.discocirc.model import Model
from compolab.discocirc.quantum import Quantum
from compolab.discocirc.tensors import TensorModel
from compolab.errors import InputError
from compolab.spelling import plain

MAX_FRAGMENT_NOUNS = 10

# name: (one fragment, another, whether the question should see them as equal)
AXIOMS = {
    "Moving matters": ("Ap", "ID", False),
    "Distinguishable locations": ("Ap", "Ak", False),
    "Distinguishable people": ("Ap", "Cp", False),
    "Visit ordering": ("Ap-Ak", "Ak-Ap", False),
    "Forgets other locations": ("Ak-Ap", "Ap", True),
    "Arrival order": ("Cp-Ap", "Ap-Cp", True),
    "Forgets other people": ("Ap-Cp", "Ap", True),
    "Forgets objects": ("Ao-Ap", "Ap", True),
    "Teleporting objects": ("Ap-Ao", "Ao-Ap", True),
}
_PERSON = {person[0]: person for person in PEOPLE}
_PLACE = {place[0]: place for place in ("park", "kitchen", "garden", "hallway", "cinema")}
_STEP = f"[{''.join(_PERSON)}][o{''.join(_PLACE)}]"


def fragment(
    text: str, *, move: str = "moved to", handle: str = "grabbed", thing: str = "milk"
) -> Diagram:
    """A piece of a story, from its text or from the paper's shorthand.

    In "Ap-Ck-Ao", a capital is one of Table 2's people; p, k, g, h and c are the park, kitchen,
    garden, hallway and cinema, reached by `move`; o is `thing`, taken by `handle`. "ID" is empty.

    >>> fragment("Ap-Ao") == fragment("Andrew moved to the park. Andrew grabbed the milk.")
    True
    """
    text = plain(text).strip()
    if text == "ID":
        return Diagram()
    if re.fullmatch(f"{_STEP}(-{_STEP})*", text):
        return story_diagram(
            Sentence(_PERSON[who], handle, thing)
            if what == "o"
            else Sentence(_PERSON[who], move, _PLACE[what])
            for who, what in (tuple(step) for step in text.split("-"))
        )
    if " " not in text:
        raise InputError(
            f"{quoted(text)} is not a fragment. Write sentences, 'ID', or steps such as "
            f"'Ap-Ck-Ao', each one of {''.join(_PERSON)} and then one of o{''.join(_PLACE)}."
        )
    return story_diagram(Sentence.parse(part) for part in text.split(".") if part.strip())


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return float(abs(np.vdot(first, second)) / scale) if scale else float("nan")


def _asked(model: Model, person: str, place: str, *parts: str | Diagram) -> list[Diagram]:
    """The fragments on the same wires, the asked ones first, with all their words known."""
    diagrams = [fragment(part) if isinstance(part, str) else part for part in parts]
    wires = model.assertion(person, place, True).wires + sum((d.wires for d in diagrams), ())
    idle = Diagram(tuple(dict.fromkeys(wires)))
    plan.refuse_wide(np.array([len(idle.wires)]), MAX_FRAGMENT_NOUNS, "nouns")
    known = model.weights()
    for word in [w.word for w in wires] + [box.word for d in diagrams for box in d.boxes]:
        if word not in known:
            raise plan.unknown_word(word, model.words)
    return [idle >> diagram for diagram in diagrams]


def relative_overlaps(
    model: Model,
    first: str | Diagram,
    second: str | Diagram,
    *,
    person: str = "Andrew",
    place: str = "park",
) -> pd.Series:
    """How alike two fragments look to "Is `person` in the `place`?", for the yes and the no.

    A fragment, the daggered assertion and discards make an effect on the fragment's inputs
    (Figure 35b). The overlap is the cosine of two such effects: 1 if no earlier story could
    tell the fragments apart through that assertion.

    >>> from compolab import babi
    >>> model = Quantum().initialise(babi.generate([8], 50))
    >>> relative_overlaps(model, "Ap-Ck", "Ap").round(9).to_dict()
    {'yes': 1.0, 'no': 1.0}
    """
    pair = _asked(model, person, place, first, second)
    claims = {
        "yes": model.assertion(person, place, True),
        "no": model.assertion(person, place, False),
    }
    return pd.Series(
        {name: _cosine(*(model.effect(f, claim) for f in pair)) for name, claim in claims.items()}
    )


def fragment_overlaps(
    model: Model, part: str | Diagram, *, person: str = "Andrew", place: str = "park"
) -> pd.Series:
    """The overlaps with each assertion when a fragment is the whole story (Figure 39).

    >>> from compolab import babi, discocirc
    >>> model = discocirc.Quantum().initialise(babi.generate([8], 100))
    >>> list(fragment_overlaps(model, "Ap-Ck").index)
    ['yes', 'no']
    """
    (story,) = _asked(model, person, place, part)
    question = Question(
        story, model.assertion(person, place, True), model.assertion(person, place, False)
    )
    return pd.Series(model.definition(question, model.weights()).numpy(), ["yes", "no"])


def word_overlap(model: TensorModel, first: str, second: str) -> float:
    """How alike two nouns, boxes or verb phrases are, by map-state duality: 1 if equal.

    Name a noun ("Andrew"), a box ("went"), a phrase ("went back to") or "identity". For Quantum
    this is |tr(U†V)|² / d², and for the others the cosine of the two matrices.

    >>> from compolab import babi
    >>> model = Quantum().initialise(babi.generate([8], 100))
    >>> round(word_overlap(model, "went to", "went to"), 9)
    1.0
    """
    if not isinstance(model, TensorModel):
        raise InputError("word_overlap needs matrices. Use relative_overlaps for this model.")
    matrices = [_meaning(model, plain(word)) for word in (first, second) if word != "identity"]
    shape = matrices[0].shape if matrices else (1, 1)
    matrices += [np.eye(shape[0])] * (2 - len(matrices))
    if matrices[1].shape != shape:
        raise InputError(f"{first!r} and {second!r} differ in shape. Compare like with like.")
    return _cosine(*matrices) ** (2 if isinstance(model, Quantum) else 1)


def _meaning(model: TensorModel, word: str) -> np.ndarray:
    if word in VERB_CLASS:
        whole = model.process(story_diagram([Sentence("someone", word, "something")]))
        return whole.flatten(0, 1).numpy()
    typed = [known for known in model.words if known.partition("/")[0] == word]
    return model.matrix(typed[0] if typed else word).numpy()
