"""Substitutivity: the same story told with other verbs."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from random import Random

from compolab import babi
from compolab.aspects.splits import DEPTHS, MOVES, Split, assemble, deal, generated, sized
from compolab.babi import VERBS, Example
from compolab.babi.stories import VERB_CLASS
from compolab.errors import InputError

BASE_VERB = {name: verbs[0] for name, verbs in VERBS.items()}


def structure(example: Example) -> Hashable:
    """What is left without names, synonyms and the order of unrelated sentences (Figure 27).

    Each wire's history is written out in terms of verb classes. Examples with different values
    have different structures.

    >>> first = Example.parse("Bill went to the park.", "Is Bill in the park?")
    >>> structure(first) == structure(Example.parse("Jo moved to the gym.", "Is Jo in the gym?"))
    True
    """
    history: dict[str, tuple[object, ...]] = defaultdict(tuple)
    history[example.person], history[example.place] = ("asked person",), ("asked place",)
    for s in example.sentences:
        event = (VERB_CLASS[s.verb], history[s.person], history[s.noun])
        history[s.person], history[s.noun] = (*event, "subject"), (*event, "object")
    return tuple(sorted(map(repr, history.values())))


def synonym_distance(example: Example) -> tuple[int, int]:
    """How many verbs differ from the base entry: (movement verbs, all verbs).

    >>> story = "Bill journeyed to the park. Bill travelled to the office."
    >>> synonym_distance(Example.parse(story, "Is Bill in the park?"))
    (2, 2)
    """
    changed = [s.moves for s in example.sentences if s.verb not in BASE_VERB.values()]
    return sum(changed), len(changed)


def _tier(example: Example) -> int:
    moves, total = synonym_distance(example)
    return min(total, 2) if moves <= 1 else min(moves + 1, 5)


def _retell(
    rng: Random, example: Example, moves: int, object_share: float, verbs: tuple[str, ...] = MOVES
) -> Example:
    """The base entry with `moves` movement verbs, and about a share of the others, replaced."""
    changed = rng.sample([i for i, s in enumerate(example.sentences) if s.moves], moves)
    sentences = []
    for position, s in enumerate(example.sentences):
        base, *synonyms = verbs if s.moves else VERBS[VERB_CLASS[s.verb]]
        differs = position in changed if s.moves else rng.random() < object_share
        sentences.append(replace(s, verb=rng.choice(synonyms) if differs else base))
    return replace(example, sentences=tuple(sentences))


def _entries(rng: Random, example: Example, verbs: tuple[str, ...]) -> list[Example]:
    """The base entry, two with one movement verb replaced, and two with more."""
    moves = sum(s.moves for s in example.sentences)
    entries: list[Example] = []
    for low, high, share in [(0, 0, 0), (1, 1, 0), (1, 1, 0.75), (2, moves, 0.5), (2, moves, 1)]:
        while (entry := _retell(rng, example, rng.randint(low, high), share, verbs)) in entries:
            pass
        entries.append(entry)
    return entries


def _structures(count: int, hard: bool, seed: int) -> list[Example]:
    """Examples of distinct structures, as even by depth as the few short structures allow."""
    found: dict[tuple[int, bool], list[Example]] = defaultdict(list)
    seen: set[Hashable] = set()
    for example in babi.generate(DEPTHS, max(count, 100), seed=seed, hard=hard):
        # The base entries must differ too, since two questions can share a story.
        keys = {structure(example), _retell(Random(0), example, 0, 0).sentences}
        if sum(s.moves for s in example.sentences) >= 2 and not keys & seen:
            seen |= keys
            found[example.depth, example.answer].append(example)
    ranked = [
        (rank, pair)
        for depth in DEPTHS
        for rank, pair in enumerate(zip(found[depth, True], found[depth, False], strict=False))
    ]
    ranked.sort(key=lambda item: item[0])
    return [example for _, pair in ranked for example in pair][:count]


@generated
def substitutivity(
    *, hard: bool = False, scale: float = 1.0, seed: int = 0, moves: tuple[str, ...] = MOVES
) -> Split:
    """500 structures with five entries each: three for Train, and two for Test.

    Tiers 0 to 2 (Train) have no verb, one verb and more verbs replaced, at most one of them a
    movement verb. Tiers 3 to 5 (Test) have two, three and more movement verbs replaced. A fifth
    of the structures validate instead.

    >>> split = substitutivity()
    >>> max(synonym_distance(e)[0] for e in split.train)
    1
    """
    if moves[:1] != MOVES[:1] or len(set(moves)) < 4:
        raise InputError(f"moves must start with {MOVES[0]!r} and hold three more verbs.")
    rng = Random(seed)
    examples = _structures(sized(500, scale), hard, seed)
    hands = deal([example.answer for example in examples], 5, seed)
    parts: dict[str, list[tuple[Example, int]]] = defaultdict(list)
    for example, hand in zip(examples, hands, strict=True):
        lower, upper = ("train", "test") if hand else ("valid_v", "valid_c")
        for entry in _entries(rng, example, moves):
            parts[lower if _tier(entry) <= 2 else upper].append((entry, _tier(entry)))
    return assemble("substitutivity", parts, a_from=1, b_to=3)
