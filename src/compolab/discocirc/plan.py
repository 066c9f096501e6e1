"""Stories as integer arrays, worked out once and then run by the compiled kernels."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from compolab.babi import Example, Sentence
from compolab.babi.stories import VERB_CLASS
from compolab.discocirc.diagram import Box, Wire, assertion, sentence_layer, wires_of
from compolab.errors import InputError

# A phrase is all the boxes of one sentence or assertion. The grammar has few, so we number them.
YES, NO = 0, 1
_SENTENCE_FORMS = [(verb, there) for verb in VERB_CLASS for there in (False, True)]
_PHRASE_OF = {form: number for number, form in enumerate(_SENTENCE_FORMS, 2)}
PHRASES: tuple[tuple[Box, ...], ...] = (
    assertion("", "", True).boxes,
    assertion("", "", False).boxes,
    *(sentence_layer(Sentence("", verb, "", there)).sandwich() for verb, there in _SENTENCE_FORMS),
)
ARITY = {box.word: len(box.wires) for phrase in PHRASES for box in phrase}

# Which of a phrase's two wires a box acts on.
ON_PERSON, ON_NOUN, ON_BOTH = 0, 1, 2
SIDE = {
    box.word: ON_BOTH if len(box.wires) == 2 else ON_PERSON if box.wires[0].type == "P" else ON_NOUN
    for phrase in PHRASES
    for box in phrase
}


class Plans(NamedTuple):
    """Stories cut down to their questions' light cones; story i owns rows start[i]:start[i+1]."""

    wire_start: np.ndarray
    wire_word: np.ndarray  # each wire's noun, with a story's wires in order of first use
    gate_start: np.ndarray
    gates: np.ndarray  # rows of (phrase, person's wire, other wire)
    asked: np.ndarray  # for each story, (person's wire, place's wire)
    answers: np.ndarray


class Lexicon(NamedTuple):
    """Where a kernel finds each word's parameters and each phrase's words."""

    start: np.ndarray  # word w owns parameters[start[w]:start[w + 1]]
    phrase_length: np.ndarray  # 0 for a phrase with a word that the model lacks
    phrase_words: np.ndarray
    phrase_sides: np.ndarray


def lexicon(sizes: Mapping[str, int], side: Mapping[str, int] = SIDE) -> Lexicon:
    """The tables for words with these numbers of parameters, in this order."""
    index = {word: number for number, word in enumerate(sizes)}
    length = np.zeros(len(PHRASES), np.int64)
    words, sides = np.zeros((2, len(PHRASES), max(map(len, PHRASES))), np.int64)
    for number, phrase in enumerate(PHRASES):
        if all(box.word in index for box in phrase):
            length[number] = len(phrase)
            words[number, : len(phrase)] = [index[box.word] for box in phrase]
            sides[number, : len(phrase)] = [side[box.word] for box in phrase]
    return Lexicon(np.array([0, *accumulate(sizes.values())]), length, words, sides)


def vocabulary(examples: Sequence[Example]) -> list[str]:
    """Every noun and box that these examples use, sorted."""
    words = {box.word for box in PHRASES[NO]}
    for sentence in {s for example in examples for s in example.sentences}:
        words.update(_words(sentence))
    for person, place in {(example.person, example.place) for example in examples}:
        words.update((Wire(person, "P").word, Wire(place, "L").word))
    return sorted(words)


def _words(sentence: Sentence) -> list[str]:
    boxes = PHRASES[_PHRASE_OF[sentence.verb, sentence.there]]
    return [wire.word for wire in wires_of(sentence)] + [box.word for box in boxes]


def unknown_word(word: str, known: Sequence[str]) -> InputError:
    """The error for a word that a model has no parameters for."""
    noun, _, kind = word.partition("/")
    if not kind:
        name = word.partition(".")[0]
        return InputError(f"the model never saw the word {name!r}. Fit it on stories that use it.")
    label = {"P": "person", "L": "place", "O": "object"}[kind]
    options = [other.partition("/")[0] for other in known if other.endswith(f"/{kind}")]
    return InputError(
        f"the model never saw the {label} {noun!r}. Fit it on stories that do, or use one of: "
        f"{', '.join(options[:20]) or '(none)'}."
    )


def plan(examples: Sequence[Example], words: Sequence[str]) -> Plans:
    """Plan each example for a model with these words.

    A sentence that no path of wires leads from to the question cannot change its answer,
    because the other wires are discarded, so it is dropped.
    """
    index = {word: number for number, word in enumerate(words)}
    # Keyed by identity: examples share their sentences, and hashing one costs more than the rest.
    coded: dict[int, tuple[int, int, int]] = {}
    wire_word: list[int] = []
    gates: list[tuple[int, int, int]] = []
    wire_start, gate_start, asked = [0], [0], []
    for number, example in enumerate(examples, 1):
        try:
            question = (index[f"{example.person}/P"], index[f"{example.place}/L"])
            live, kept = set(question), []
            for sentence in reversed(example.sentences):
                code = coded.get(id(sentence))
                if code is None:
                    person, noun, *_ = (index[word] for word in _words(sentence))
                    phrase = _PHRASE_OF[sentence.verb, sentence.there]
                    code = coded[id(sentence)] = (phrase, person, noun)
                if code[1] in live or code[2] in live:
                    live.update(code[1:])
                    kept.append(code)
        except KeyError as error:
            raise InputError(f"story {number}: {unknown_word(error.args[0], words)}") from None
        wires: dict[int, int] = {}
        for phrase, person, noun in reversed(kept):
            gates.append(
                (phrase, wires.setdefault(person, len(wires)), wires.setdefault(noun, len(wires)))
            )
        asked.append([wires.setdefault(word, len(wires)) for word in question])
        wire_word += wires
        wire_start.append(len(wire_word))
        gate_start.append(len(gates))
    return Plans(
        np.array(wire_start),
        np.array(wire_word, np.int64),
        np.array(gate_start),
        np.array(gates, np.int64).reshape(-1, 3),
        np.array(asked, np.int64).reshape(-1, 2),
        np.array([example.answer for example in examples], bool),
    )


def refuse_wide(widths: np.ndarray, limit: int, unit: str) -> None:
    """Refuse the widest story if it is over the limit, before any memory is taken for it."""
    if len(widths) and widths.max() > limit:
        raise InputError(
            f"story {widths.argmax() + 1} needs {widths.max()} {unit} at once, and the limit is "
            f"{limit}. Use fewer nouns or sentences in it."
        )
