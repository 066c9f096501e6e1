"""The neural model's forward and backward passes, for one story at a time.

A story's wires lie side by side in one array. Each layer copies its input to a tape, and the
backward pass reads the tape in reverse.
"""

from typing import NamedTuple

import numpy as np

from compolab.compiling import compiled
from compolab.discocirc.kernels.adam import Adam, adam_step
from compolab.discocirc.kernels.loss import overlap_loss
from compolab.discocirc.kernels.signals import interrupted
from compolab.discocirc.plan import NO, ON_NOUN, ON_PERSON, YES, Lexicon, Plans

IDENTITY, RELU, MISH = range(3)
_SMALL_LAYER = 150  # weights under which a plain loop beats a call of BLAS


class Shape(NamedTuple):
    """What all boxes share."""

    dimension: int
    hidden: np.ndarray  # the sizes of the hidden layers
    activation: int


@compiled
def _layer(
    weights: np.ndarray, inputs: np.ndarray, out: np.ndarray, slopes: np.ndarray, activation: int
) -> None:
    rows, columns = len(out), len(inputs)
    if rows * columns >= _SMALL_LAYER:
        np.dot(weights[: rows * columns].reshape(rows, columns), inputs, out)
    else:
        for i in range(rows):
            total = 0.0
            for j in range(columns):
                total += weights[np.uint64(i * columns + j)] * inputs[j]
            out[i] = total
    for i in range(rows):
        total = out[i]
        if activation == MISH and total < 20:
            # tanh(softplus(x)) needs just one exponential.
            e = np.exp(total)
            share = 1 / (e * (e + 2) + 2)
            gate = e * (e + 2) * share
            out[i], slopes[i] = total * gate, gate + 4 * total * e * (e + 1) * share * share
        elif activation == RELU and total <= 0:
            out[i], slopes[i] = 0.0, 0.0
        else:
            out[i], slopes[i] = total, 1.0


@compiled
def _layer_back(
    weights: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    slopes: np.ndarray,
    pull: np.ndarray,
    back: np.ndarray,
) -> None:
    back[:] = 0.0
    for i in range(len(slopes)):
        first, delta = i * len(inputs), pull[i] * slopes[i]
        row, row_gradient = weights[first:], gradient[first:]
        for j in range(len(inputs)):
            row_gradient[j] += delta * inputs[j]
        for j in range(len(inputs)):
            back[j] += delta * row[j]


@compiled
def _exchange(
    wires: np.ndarray, work: np.ndarray, person: int, noun: int, side: int, load: bool
) -> int:
    """Copy a box's wires into `work` or back from it, and return their total size."""
    size, dimension = 0, wires.shape[1]
    for wire, unused in ((person, ON_NOUN), (noun, ON_PERSON)):
        if side != unused:
            for i in range(dimension):
                if load:
                    work[size + i] = wires[wire, i]
                else:
                    wires[wire, i] = work[size + i]
            size += dimension
    return size


@compiled
def _forward(
    wires: np.ndarray,
    gates: np.ndarray,
    parameters: np.ndarray,
    shape: Shape,
    lexicon: Lexicon,
    tape: np.ndarray,
    work: np.ndarray,
    record: bool,
) -> int:
    top = 0
    for g in range(len(gates)):
        if interrupted():
            break
        phrase, person, noun = gates[g, 0], gates[g, 1], gates[g, 2]
        for position in range(lexicon.phrase_length[phrase]):
            at = lexicon.start[lexicon.phrase_words[phrase, position]]
            side = lexicon.phrase_sides[phrase, position]
            n = ends = _exchange(wires, work, person, noun, side, True)
            for layer in range(len(shape.hidden) + 1):
                m = shape.hidden[layer] if layer < len(shape.hidden) else ends
                inputs = tape[top, 0, :n]
                for j in range(len(inputs)):
                    inputs[j] = work[j]
                _layer(parameters[at:], inputs, work[:m], tape[top, 1], shape.activation)
                at, n, top = at + m * n, m, top + record
            _exchange(wires, work, person, noun, side, False)
    return top


@compiled
def _backward(
    pulls: np.ndarray,
    gates: np.ndarray,
    parameters: np.ndarray,
    gradient: np.ndarray,
    shape: Shape,
    lexicon: Lexicon,
    tape: np.ndarray,
    top: int,
    work: np.ndarray,
) -> None:
    spare = np.empty_like(work)
    for g in range(len(gates) - 1, -1, -1):
        if interrupted():
            break
        phrase, person, noun = gates[g, 0], gates[g, 1], gates[g, 2]
        for position in range(lexicon.phrase_length[phrase] - 1, -1, -1):
            at = lexicon.start[lexicon.phrase_words[phrase, position] + 1]
            side = lexicon.phrase_sides[phrase, position]
            m = ends = _exchange(pulls, work, person, noun, side, True)
            for layer in range(len(shape.hidden), -1, -1):
                n = shape.hidden[layer - 1] if layer else ends
                at, top = at - m * n, top - 1
                inputs, slopes = tape[top, 0, :n], tape[top, 1, :m]
                _layer_back(parameters[at:], gradient[at:], inputs, slopes, work, spare[:n])
                work, spare, m = spare, work, n
            _exchange(pulls, work, person, noun, side, False)


@compiled
def run(
    parameters: np.ndarray,
    shape: Shape,
    lexicon: Lexicon,
    plans: Plans,
    order: np.ndarray,
    adam: Adam,
    batch: int,
    loss: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The overlaps (yes, no) and losses of the stories in `order`; trains unless `batch` is 0."""
    dimension, widest, longest = shape.dimension, 2 * shape.dimension, 0
    for size in shape.hidden:
        widest = max(widest, size)
    for story in order:
        longest = max(longest, plans.gate_start[story + 1] - plans.gate_start[story])
    layers = (longest + 2) * lexicon.phrase_words.shape[1] * (len(shape.hidden) + 1)
    tape, work = np.empty((layers if batch else 1, 2, widest)), np.empty(widest)
    gradient = np.zeros(len(parameters) if batch else 0)
    overlaps, losses = np.zeros((len(order), 2)), np.empty(len(order))

    for step, story in enumerate(order):
        told = plans.wire_word[plans.wire_start[story] : plans.wire_start[story + 1]]
        asked, width = plans.asked[story], len(told)
        # Each assertion is one more gate, on fresh copies of the two nouns.
        nouns = np.concatenate((told, told[asked], told[asked]))
        said = np.array([[YES, width, width + 1], [NO, width + 2, width + 3]])
        gates = plans.gates[plans.gate_start[story] : plans.gate_start[story + 1]]
        gates = np.concatenate((gates, said))
        wires = np.empty((len(nouns), dimension))
        for wire, noun in enumerate(nouns):
            for i in range(dimension):
                wires[wire, i] = parameters[lexicon.start[noun] + i]
        top = _forward(wires, gates, parameters, shape, lexicon, tape, work, batch > 0)
        if interrupted():
            break
        for k in range(4):
            for i in range(dimension):
                overlaps[step, k // 2] += wires[asked[k % 2], i] * wires[width + k, i]
        right, wrong = (0, 1) if plans.answers[story] else (1, 0)
        losses[step], up, down = overlap_loss(overlaps[step, right], overlaps[step, wrong], loss)
        if not batch:
            continue

        pulls = np.zeros_like(wires)
        for k in range(4):
            weight = up if k // 2 == right else down
            for i in range(dimension):
                pulls[asked[k % 2], i] += weight * wires[width + k, i]
                pulls[width + k, i] = weight * wires[asked[k % 2], i]
        _backward(pulls, gates, parameters, gradient, shape, lexicon, tape, top, work)
        for wire, noun in enumerate(nouns):
            for i in range(dimension):
                gradient[lexicon.start[noun] + i] += pulls[wire, i]
        if (step + 1) % batch == 0 or step + 1 == len(order):
            adam_step(adam, parameters, gradient, step % batch + 1)
    return overlaps, losses
