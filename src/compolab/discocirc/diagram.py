"""Typed DisCoCirc diagrams: a wire a noun, a box or frame a word (Duneau's Figures 2, 3, 17)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from compolab.aspects.values import choice, flag
from compolab.babi import Example, Sentence
from compolab.errors import InputError
from compolab.spelling import plain


class Wire(NamedTuple):
    """A noun and its type: person, location or object. The wire starts in the noun's state."""

    noun: str
    type: Literal["P", "L", "O"]

    @property
    def word(self) -> str:
        """The name under which a model keeps this noun's parameters."""
        return f"{self.noun}/{self.type}"


@dataclass(frozen=True)
class Box:
    """A word that acts on one or two wires."""

    word: str
    wires: tuple[Wire, ...]

    def sandwich(self) -> tuple["Box", ...]:
        """A box is its own expansion."""
        return (self,)


@dataclass(frozen=True)
class Frame:
    """A word that acts on another word, which fills its hole."""

    word: str
    wires: tuple[Wire, ...]
    inside: "Box | Frame"

    def __post_init__(self) -> None:
        if not set(self.inside.wires) <= set(self.wires):
            raise InputError(
                f"{self.inside.word!r} acts on a wire outside its frame {self.word!r}. "
                "Give the frame that wire too."
            )

    def sandwich(self) -> tuple[Box, ...]:
        """The frame as a box before its inside and a box after it (Figure 17c)."""
        top, bottom = (Box(f"{self.word}.{side}", self.wires) for side in ("top", "bottom"))
        return (top, *self.inside.sandwich(), bottom)


@dataclass(frozen=True)
class Diagram:
    """Noun wires, and the boxes and frames that act on them from top to bottom.

    `>>` tells one diagram after another, joining the wires of equal nouns.

    >>> first = story_diagram([Sentence.parse("Ann went back to the shed.")])
    >>> second = story_diagram([Sentence.parse("Ann took the key.")])
    >>> [box.word for box in (first >> second).boxes]
    ['to.top', 'back.top', 'went', 'back.bottom', 'to.bottom', 'took']
    >>> (first >> second).sandwich() == first.sandwich() >> second.sandwich()
    True
    """

    wires: tuple[Wire, ...] = ()
    layers: tuple[Box | Frame, ...] = ()

    def __post_init__(self) -> None:
        loose = {wire for layer in self.layers for wire in layer.wires} - set(self.wires)
        if loose:
            raise InputError(f"a layer acts on {min(loose).noun!r}. Add that wire to the diagram.")

    def __rshift__(self, other: "Diagram") -> "Diagram":
        return Diagram(tuple(dict.fromkeys(self.wires + other.wires)), self.layers + other.layers)

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The boxes of the sandwich expansion, in order."""
        return tuple(box for layer in self.layers for box in layer.sandwich())

    def sandwich(self) -> "Diagram":
        """The same diagram with every frame expanded."""
        return Diagram(self.wires, self.boxes)


@dataclass(frozen=True)
class Question:
    """A story and the assertions for yes and no.

    A model daggers each assertion, joins it to the story's wires of the same nouns, discards
    the story's other wires, and answers with the assertion that overlaps more (Figure 6d).
    """

    story: Diagram
    yes: Diagram
    no: Diagram


def wires_of(sentence: Sentence) -> tuple[Wire, Wire]:
    """The wires that a sentence acts on, typed by their position in it."""
    return Wire(sentence.person, "P"), Wire(sentence.noun, "L" if sentence.moves else "O")


def sentence_layer(sentence: Sentence) -> Box | Frame:
    """One sentence as nested frames around its verb."""
    wires = wires_of(sentence)
    verb, *particles = sentence.verb.split()
    layer: Box | Frame = Box(verb, wires[:1] if sentence.moves else wires)
    for word in particles + ["there"] * sentence.there:
        layer = Frame(word, wires[:1] if word == "back" else wires, layer)
    return layer


def story_diagram(sentences: Iterable[Sentence]) -> Diagram:
    """The diagram of a story, with its wires in order of first mention.

    >>> [box.word for box in story_diagram([Sentence("Ann", "went to", "shed")]).boxes]
    ['to.top', 'went', 'to.bottom']
    """
    layers = tuple(map(sentence_layer, sentences))
    return Diagram(tuple(dict.fromkeys(wire for layer in layers for wire in layer.wires)), layers)


def assertion(person: str, place: str, answer: bool, in_wire: str = "place") -> Diagram:
    """The diagram of "`person` is in the `place`", or of "is not in". "in" acts on `in_wire`.

    >>> [box.word for box in assertion("Ann", "shed", False).boxes]
    ['not.top', 'is.top', 'in', 'is.bottom', 'not.bottom']
    """
    answer, in_wire = flag(answer, "answer"), choice(in_wire, "in_wire", ("place", "person"))
    wires = (Wire(plain(person), "P"), Wire(plain(place), "L"))
    is_in = Frame("is", wires, Box("in", wires[1:] if in_wire == "place" else wires[:1]))
    return Diagram(wires, (is_in if answer else Frame("not", wires, is_in),))


def question_diagram(example: Example, in_wire: str = "place") -> Question:
    """The diagrams of an example. A noun that only the question names gets an idle wire.

    >>> example = Example.parse("Ann went to the shed.", "Is Bo in the shed?")
    >>> [wire.word for wire in question_diagram(example).story.wires]
    ['Ann/P', 'shed/L', 'Bo/P']
    """
    yes, no = (assertion(example.person, example.place, a, in_wire) for a in (True, False))
    return Question(story_diagram(example.sentences) >> Diagram(yes.wires), yes, no)
