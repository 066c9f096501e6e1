"""Random stories with true answers, balanced as in Duneau's Appendix C."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from random import Random

from compolab.babi.stories import (
    MAX_SENTENCES,
    OBJECTS,
    PEOPLE,
    PLACES,
    VERB_CLASS,
    VERBS,
    Example,
    Sentence,
    whereabouts,
)
from compolab.errors import InputError, whole

MOVE_SHARE = 0.7  # as in published bAbI 6
_PATIENCE = 2000

Cast = tuple[Sequence[str], Sequence[str], Sequence[str]]

# Equal sentences share one object, which keeps large sets small and quick to send to a worker.
_sentence = cache(Sentence)


def generate(
    depths: Iterable[int],
    count: int,
    *,
    seed: int = 0,
    hard: bool = False,
    people: Sequence[str] = PEOPLE,
    places: Sequence[str] = PLACES,
    objects: Sequence[str] = OBJECTS,
    nouns: int | None = None,
    avoid: Iterable[Example] = (),
    moves: Sequence[str] = VERBS["move"],
) -> list[Example]:
    """`count` different stories at each depth, none of them told in `avoid`.

    Answers alternate, the number of nouns is spread evenly from 3 to the most that fit (or
    fixed by `nouns`), and the supporting sentence is equally likely to be any move. A "no"
    question asks about any other place or, if `hard`, about one that the story mentions.
    `moves` are the movement verbs to draw from.

    >>> [(e.depth, e.answer) for e in generate([2, 30], 2)]
    [(2, True), (2, False), (30, True), (30, False)]
    """
    cast = _checked_cast(people, places, objects)
    if isinstance(moves, str) or {VERB_CLASS.get(verb) for verb in moves} != {"move"}:
        raise InputError(f"moves is {moves!r:.60}. Give a list such as {list(VERBS['move'])}.")
    rng, count = Random(whole(seed, "seed")), whole(count, "count", 0)
    told = {example.sentences for example in avoid}
    examples = []
    for depth in depths:
        depth = whole(depth, "depth", 2, MAX_SENTENCES)
        most = min(depth, len(cast[0])) + min(depth, len(cast[1]) + len(cast[2]))
        if nouns is not None and nouns not in range(3, most + 1):
            raise InputError(
                f"nouns is {nouns}, but {depth} sentences hold 3 to {most}. Choose within."
            )
        sizes = _rounds(rng, list(range(3, most + 1)) if nouns is None else [int(nouns)])
        for index in range(count):
            answer = index % 2 == 0
            if answer:  # a yes and a no share each size, so that size says nothing of the answer
                size = next(sizes)
            for _ in range(_PATIENCE):
                shape = _shape(rng, size, depth, (len(cast[0]), len(cast[1]), len(cast[2])), hard)
                example = _example(rng, depth, cast, shape, answer, hard, moves)
                if example and example.sentences not in told:
                    break
            else:
                raise InputError(
                    f"these nouns do not give {count} different stories of {depth} sentences. "
                    "Ask for fewer, or give more nouns."
                )
            told.add(example.sentences)
            examples.append(example)
    return examples


def _checked_cast(people: Sequence[str], places: Sequence[str], objects: Sequence[str]) -> Cast:
    """The nouns as the reader would spell them, so that generated and read stories agree."""
    if any(isinstance(nouns, str) for nouns in (people, places, objects)):
        raise InputError("people, places and objects are lists. Put a single noun in brackets.")
    names = [Sentence.parse(f"{person} took the key").person for person in people]
    things = [Sentence.parse(f"Ann took the {noun}").noun for noun in (*places, *objects)]
    if not names or len(places) < 2 or len({*names, *things}) < len(names) + len(things):
        raise InputError("the nouns repeat or are too few. Give a person and two places, or more.")
    return names, things[: len(places)], things[len(places) :]


def _rounds(rng: Random, values: list[int]) -> Iterator[int]:
    while True:
        yield from rng.sample(values, len(values))


@cache
def _binomials(n: int) -> list[int]:
    return list(accumulate(range(n), lambda ways, k: ways * (n - k) // (k + 1), initial=1))


def _shape(
    rng: Random, nouns: int, depth: int, available: tuple[int, int, int], hard: bool
) -> tuple[int, int, int]:
    """How many of the nouns are (people, places, objects), with every cast equally likely."""
    people, places, objects = map(_binomials, available)

    def with_places(count: int, others: int) -> int:
        fits = 0 <= others - count < len(objects)
        return places[count] * objects[others - count] if fits else 0

    def casts(others: int) -> int:
        too_few_places = sum(with_places(count, others) for count in range(1 + hard))
        return _binomials(available[1] + available[2])[others] - too_few_places

    most_others = min(depth, available[1] + available[2])
    counts = range(max(1, nouns - most_others), min(available[0], depth, nouns) + 1)
    ends = [0, *accumulate(people[count] * casts(nouns - count) for count in counts)]
    # Whole numbers throughout: the number of casts can be past the largest float.
    cast = int(rng.random() * 2**53) * ends[-1] >> 53
    position = bisect(ends, cast) - 1
    others, cast = nouns - counts[position], (cast - ends[position]) // people[counts[position]]
    ways = accumulate(with_places(count, others) for count in range(1 + hard, len(places)))
    count = 1 + hard + bisect(list(ways), cast)
    return counts[position], count, others - count


def _example(
    rng: Random,
    depth: int,
    cast: Cast,
    shape: tuple[int, int, int],
    answer: bool,
    hard: bool,
    verbs: Sequence[str],
) -> Example | None:
    people, places, objects = (rng.sample(pool, n) for pool, n in zip(cast, shape, strict=True))
    subjects = people + rng.choices(people, k=depth - len(people))
    targets = places + objects
    while len(targets) < depth:
        targets.append(rng.choice(objects if objects and rng.random() > MOVE_SHARE else places))
    rng.shuffle(subjects)
    rng.shuffle(targets)

    is_place = set(places)
    moves = [index for index, target in enumerate(targets) if target in is_place]
    support = rng.choice(moves)
    person = subjects[support]
    others = [other for other in people if other != person]
    for index in moves:
        if index > support and subjects[index] == person and others:
            subjects[index] = rng.choice(others)
    sentences = tell(rng, zip(subjects, targets, strict=True), places, verbs)

    anyone = rng.choice(people)
    if not answer and anyone not in whereabouts(sentences):
        person = anyone
    return ask(rng, sentences, person, answer, places if hard else cast[1])


def tell(
    rng: Random,
    pairs: Iterable[tuple[str, str]],
    places: Sequence[str],
    moves: Sequence[str] = VERBS["move"],
) -> tuple[Sentence, ...]:
    """Give each (person, noun) a verb: people go to places, and drop only what they hold."""
    holder: dict[str, str] = {}
    verbs, is_place = {**VERBS, "move": moves}, set(places)
    sentences = []
    for person, noun in pairs:
        if noun in is_place:
            action = "move"
        elif holder.pop(noun, None) == person:
            action = "drop"
        else:
            action, holder[noun] = "grab", person
        sentences.append(_sentence(person, rng.choice(verbs[action]), noun))
    return tuple(sentences)


def ask(
    rng: Random, sentences: tuple[Sentence, ...], person: str, answer: bool, places: Sequence[str]
) -> Example | None:
    """A question about `person` and one of `places` that has this answer, if there is one."""
    here = whereabouts(sentences).get(person)
    options = [place for place in places if (place == here) == answer]
    return Example(sentences, person, rng.choice(options), answer) if options else None
