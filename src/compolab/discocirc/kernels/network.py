"""Contraction of a story as a network of real tensors, with gradients.

A sentence is a tensor with four legs: (person out, noun out, person in, noun in). A leg joins
another sentence or is *capped*: by the noun's state where a wire starts, and by the discard
where it ends. Contraction starts from the question and absorbs one sentence at a time, so its
cost depends on the *width*: the most legs that are open at once. The open legs are fields of
`bits` bits in an index, above one bit that tells the yes assertion from the no.
"""

from typing import NamedTuple

import numpy as np

from compolab.compiling import compiled
from compolab.discocirc.kernels.loss import overlap_loss
from compolab.discocirc.kernels.signals import interrupted
from compolab.discocirc.plan import Plans

CAPPED, OPENS = -1, -2  # any other leg is closed against the open leg at that position
IDLE = -1  # the last tensor, an identity, which joins the question to its two wires
_ORDERS_TRIED = 24
_LONGEST_SEARCHED = 200
_CHEAP = 300.0  # numbers a sentence under which a better order is not worth the search


class Schedule(NamedTuple):
    """For each story, its sentences in the order of absorption; story i owns start[i:i+2]."""

    start: np.ndarray
    phrase: np.ndarray
    legs: np.ndarray
    nouns: np.ndarray  # the words whose states cap a sentence's two inputs
    width: np.ndarray
    asked: np.ndarray  # the words of the question's person and place
    answers: np.ndarray


@compiled
def _links(gates: np.ndarray, wires: int) -> np.ndarray:
    """For each leg, the leg that it joins as 4 * sentence + leg, or CAPPED."""
    links, last = np.full((len(gates), 4), CAPPED), np.full(wires, CAPPED)
    for g in range(len(gates)):
        for side in range(2):
            before = last[gates[g, 1 + side]]
            if before != CAPPED:
                links[g, 2 + side], links[before // 4, before % 4] = before, 4 * g + 2 + side
            last[gates[g, 1 + side]] = 4 * g + side
    return links


@compiled
def _order(links: np.ndarray, bits: int, attempt: int) -> tuple[np.ndarray, float]:
    """An order of absorption and its cost: backwards in time, or greedy after attempt 0."""
    count = len(links)
    growth, done = (links != CAPPED).sum(axis=1), np.zeros(count, np.bool_)
    order, width, cost, noise = np.empty(count, np.int64), 0, 0.0, attempt
    for step in range(count):
        chosen, best = count - 1 - step, np.inf
        for g in range(count if attempt and step else 0):
            noise = (noise * 1103515245 + 12345) & 0x7FFFFFFF
            score = growth[g] + noise / 2**31 * (1 + attempt % 3)
            if not done[g] and score < best:
                chosen, best = g, score
        order[step], done[chosen] = chosen, True
        width += growth[chosen]
        cost += 2.0 ** (bits * width)
        for leg in range(4):
            if links[chosen, leg] != CAPPED:
                growth[links[chosen, leg] // 4] -= 2
    return order, cost


@compiled
def schedule(plans: Plans, bits: int) -> Schedule:
    """Choose each story's order. Backwards in time is always tried, so width <= nouns."""
    stories = len(plans.answers)
    start = plans.gate_start + np.arange(stories + 1)
    phrase, legs = np.empty(start[-1], np.int64), np.empty((start[-1], 4), np.int64)
    nouns, widths = np.empty((start[-1], 2), np.int64), np.full(stories, 2)
    for story in range(stories):
        if interrupted():
            break
        words = plans.wire_word[plans.wire_start[story] : plans.wire_start[story + 1]]
        idle = np.array([[IDLE, plans.asked[story, 0], plans.asked[story, 1]]])
        gates = plans.gates[plans.gate_start[story] : plans.gate_start[story + 1]]
        gates = np.concatenate((gates, idle))
        links = _links(gates, len(words))
        order, cost = _order(links, bits, 0)
        for attempt in range(1, _ORDERS_TRIED if len(gates) <= _LONGEST_SEARCHED else 0):
            if cost > _CHEAP * len(gates):
                other, other_cost = _order(links, bits, attempt)
                if other_cost < cost:
                    order, cost = other, other_cost
        # Each open leg is named by the leg that will close it; a first leg sits highest.
        waiting = [4 * len(gates) - 3, 4 * len(gates) - 4]
        for step, g in enumerate(order):
            row = start[story] + step
            phrase[row], nouns[row] = gates[g, 0], words[gates[g, 1:]]
            for leg in range(4):
                if 4 * g + leg in waiting:
                    legs[row, leg] = waiting.index(4 * g + leg)
                else:
                    legs[row, leg] = CAPPED if links[g, leg] == CAPPED else OPENS
            waiting = [name for name in waiting if name // 4 != g]
            for leg in range(3, -1, -1):
                if legs[row, leg] == OPENS:
                    waiting.append(links[g, leg])
            widths[story] = max(widths[story], len(waiting))
    return Schedule(start, phrase, legs, nouns, widths, nouns[start[:-1]], plans.answers)


class Step(NamedTuple):
    """One absorption, as the matrix product out[opened, rest] = matrix.T @ gathered."""

    cell: np.ndarray  # the cell of `matrix` that each entry of the sentence's tensor adds to
    caps: np.ndarray
    offsets: np.ndarray  # gathered[closed, rest] = state[offsets[closed] + bases[rest]]
    bases: np.ndarray
    matrix: np.ndarray
    gathered: np.ndarray


@compiled
def _absorb(
    state: np.ndarray,
    tensor: np.ndarray,
    legs: np.ndarray,
    person: np.ndarray,
    noun: np.ndarray,
    discard: np.ndarray,
) -> tuple[np.ndarray, Step]:
    d = len(discard)
    bits = int(np.log2(d) + 0.5)
    caps, strides, opened, closed, mask = np.ones((4, d)), np.zeros(4, np.int64), 1, 1, 0
    for leg in range(3, -1, -1):
        if legs[leg] == OPENS:
            strides[leg], opened = opened, opened * d
        elif legs[leg] == CAPPED:
            cap = discard if leg < 2 else person if leg == 2 else noun
            for i in range(d):
                caps[leg, i] = cap[i]
    offsets = np.zeros(d ** (legs >= 0).sum(), np.int64)
    for leg in range(4):
        if legs[leg] >= 0:
            shift = 1 + bits * legs[leg]
            for i in range(closed, closed * d):
                offsets[i] = offsets[i - closed] + (1 << shift)
            strides[leg], closed, mask = closed * opened, closed * d, mask | (d - 1) << shift

    cell, flat, entry = np.empty(d**4, np.int64), np.zeros(closed * opened), 0
    for i in range(d):
        for j in range(d):
            for k in range(d):
                first = i * strides[0] + j * strides[1] + k * strides[2]
                weight = caps[0, i] * caps[1, j] * caps[2, k]
                for m in range(d):
                    cell[entry] = first + m * strides[3]
                    flat[cell[entry]] += tensor[entry] * weight * caps[3, m]
                    entry += 1
    matrix = flat.reshape(closed, opened)

    rest, base = len(state) // closed, 0
    bases, gathered = np.empty(rest, np.int64), np.empty((closed, rest))
    for r in range(rest):
        bases[r], base = base, ((base | mask) + 1) & ~mask  # counts through the other bits
    for c in range(closed):
        for r in range(rest):
            gathered[c, r] = state[np.uint64(offsets[c] + bases[r])]
    out = np.dot(matrix.T, gathered).ravel()
    return out, Step(cell, caps, offsets, bases, matrix, gathered)


@compiled
def _release(
    pull: np.ndarray, step: Step, tensor: np.ndarray, tensor_gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Undo `_absorb` for gradients: (that of its input state, those of its two input caps)."""
    closed, opened = step.matrix.shape
    out = pull.reshape(opened, len(step.bases))
    cells, spread = np.dot(step.gathered, out.T).ravel(), np.dot(step.matrix, out)
    back = np.empty(spread.size)
    for c in range(closed):
        for r in range(len(step.bases)):
            back[step.offsets[c] + step.bases[r]] = spread[c, r]
    caps, d, entry = step.caps, step.caps.shape[1], 0
    cap_gradient = np.zeros((2, d))
    for i in range(d):
        for j in range(d):
            for k in range(d):
                for m in range(d):
                    slope = cells[step.cell[entry]] * caps[0, i] * caps[1, j]
                    tensor_gradient[entry] += slope * caps[2, k] * caps[3, m]
                    cap_gradient[0, k] += slope * tensor[entry] * caps[3, m]
                    cap_gradient[1, m] += slope * tensor[entry] * caps[2, k]
                    entry += 1
    return back, cap_gradient


@compiled
def run(
    tensors: np.ndarray,
    states: np.ndarray,
    discard: np.ndarray,
    effects: np.ndarray,
    stories: Schedule,
    order: np.ndarray,
    loss: int,
    train: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The overlaps of the stories in `order` with their effects[story, (person, place), answer].

    Then come their losses and, to `train`, the summed gradients in `tensors`, `states` and
    `effects`.
    """
    overlaps, losses = np.empty((len(order), 2)), np.empty(len(order))
    tensor_gradient, state_gradient = np.zeros_like(tensors), np.zeros_like(states)
    effect_gradient = np.zeros_like(effects)
    for number, story in enumerate(order):
        state, steps = effects[number].ravel(), []
        for row in range(stories.start[story], stories.start[story + 1]):
            person, noun = states[stories.nouns[row, 0]], states[stories.nouns[row, 1]]
            tensor = tensors[stories.phrase[row]]
            state, step = _absorb(state, tensor, stories.legs[row], person, noun, discard)
            if train:
                steps.append(step)
            if interrupted():
                return overlaps, losses, tensor_gradient, state_gradient, effect_gradient
        overlaps[number] = state
        right, wrong = (0, 1) if stories.answers[story] else (1, 0)
        pull = np.empty(2)
        losses[number], pull[right], pull[wrong] = overlap_loss(
            max(state[right], 0.0), max(state[wrong], 0.0), loss
        )
        if not train:
            continue
        for row in range(stories.start[story + 1] - 1, stories.start[story] - 1, -1):
            if interrupted():
                return overlaps, losses, tensor_gradient, state_gradient, effect_gradient
            phrase = stories.phrase[row]
            pull, caps = _release(pull, steps.pop(), tensors[phrase], tensor_gradient[phrase])
            for side in range(2):
                if stories.legs[row, 2 + side] == CAPPED:
                    state_gradient[stories.nouns[row, side]] += caps[side]
        effect_gradient[number] = pull.reshape(-1, 2)
    return overlaps, losses, tensor_gradient, state_gradient, effect_gradient
