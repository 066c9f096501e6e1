"""The neural model's forward and backward passes, for one story at a time.

The wires of a story and of its assertions lie side by side in one array. Each layer copies its
input to a tape, and the backward pass reads the tape in reverse.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from compolab.compiling import inlined
from compolab.discocirc.kernels.adam import Adam, adam_step
from compolab.discocirc.kernels.calling import bare, counted, interrupted
from compolab.discocirc.kernels.layout import Circuits, Questions
from compolab.discocirc.kernels.loss import TINY, candidates_of, story_loss

ACTIVATIONS = (None, "relu", "mish", "sigmoid", "tanh")
IDENTITY, RELU, MISH, SIGMOID, TANH = range(5)
_SMALL_LAYER = 150  # weights under which a plain loop beats a call of BLAS


class Layout(NamedTuple):
    """Each phrase's boxes, and each word's layers."""

    box_start: np.ndarray  # by phrase
    box_word: np.ndarray
    position_start: np.ndarray  # by box
    positions: np.ndarray  # which of its phrase's wires a box acts on
    layer_start: np.ndarray  # by word; a word that opens wires has one layer, of one column
    layers: np.ndarray  # rows of (first parameter, rows, columns)
    wire_at: np.ndarray  # where a wire's numbers lie among those of its circuit
    circuit_size: np.ndarray
    activation: int


class Work(NamedTuple):
    """The memory of a run."""

    wires: np.ndarray
    pulls: np.ndarray
    tape: np.ndarray  # each layer's inputs, then the slopes of its activation
    signal: np.ndarray
    spare: np.ndarray
    slopes: np.ndarray


@counted
def _product(weights: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    np.dot(weights.reshape(len(out), len(inputs)), inputs, out)


@inlined
def _activated(total: float, activation: int) -> tuple[float, float]:
    """The activation's value and slope."""
    if activation == MISH and total < 20:
        # tanh(softplus(x)) needs just one exponential.
        e = np.exp(total)
        share = 1 / (e * (e + 2) + 2)
        gate = e * (e + 2) * share
        return total * gate, gate + 4 * total * e * (e + 1) * share * share
    if activation == RELU and total <= 0:
        return 0.0, 0.0
    if activation == SIGMOID:
        value = 1 / (1 + np.exp(-total))
        return value, value * (1 - value)
    if activation == TANH:
        value = np.tanh(total)
        return value, 1 - value * value
    return total, 1.0


@bare
def _layer(
    weights: np.ndarray, inputs: np.ndarray, out: np.ndarray, slopes: np.ndarray, activation: int
) -> None:
    if len(weights) >= _SMALL_LAYER:
        _product(weights, inputs, out)
    else:
        for i in range(len(out)):
            total = 0.0
            for j in range(len(inputs)):
                total += weights[uint64(i * len(inputs) + j)] * inputs[j]
            out[i] = total
    for i in range(len(out)):
        out[i], slopes[i] = _activated(out[i], activation)


@bare
def _layer_back(
    weights: np.ndarray,
    gradient: np.ndarray,
    inputs: np.ndarray,
    slopes: np.ndarray,
    pull: np.ndarray,
    back: np.ndarray,
) -> None:
    for j in range(len(inputs)):
        back[j] = 0.0
    for i in range(len(slopes)):
        first, delta = i * len(inputs), pull[i] * slopes[i]
        row, row_gradient = weights[first:], gradient[first:]
        for j in range(len(inputs)):
            row_gradient[j] += delta * inputs[j]
        for j in range(len(inputs)):
            back[j] += delta * row[j]


@inlined
def _exchange(
    wires: np.ndarray,
    signal: np.ndarray,
    op: int,
    box: int,
    load: bool,
    circuits: Circuits,
    layout: Layout,
) -> None:
    """Copy a box's wires into `signal`, or back from it."""
    size = 0
    for at in range(layout.position_start[box], layout.position_start[box + 1]):
        wire = circuits.leg_wire[circuits.leg_start[op] + layout.positions[at]]
        here, there = wires[layout.wire_at[wire] :], signal[size:]
        target, source = (there, here) if load else (here, there)
        for i in range(circuits.wire_size[wire]):
            target[i] = source[i]
        size += circuits.wire_size[wire]


@bare
def _forward(
    circuit: int,
    wires: np.ndarray,
    top: int,
    record: bool,
    parameters: np.ndarray,
    circuits: Circuits,
    layout: Layout,
    work: Work,
) -> int:
    """Run a circuit, and return the new top of the tape."""
    signal = work.signal
    for op in range(circuits.op_start[circuit], circuits.op_start[circuit + 1]):
        phrase = circuits.op_phrase[op]
        if circuits.op_opens[op]:
            box = layout.box_start[phrase]
            first = layout.layers[layout.layer_start[layout.box_word[box]], 0]
            _exchange(wires, parameters[first:], op, box, False, circuits, layout)
            continue
        if interrupted():
            break
        for box in range(layout.box_start[phrase], layout.box_start[phrase + 1]):
            word = layout.box_word[box]
            _exchange(wires, signal, op, box, True, circuits, layout)
            for layer in range(layout.layer_start[word], layout.layer_start[word + 1]):
                at, m, n = layout.layers[layer, 0], layout.layers[layer, 1], layout.layers[layer, 2]
                inputs, slopes = work.tape[top : top + n], work.tape[top + n :]
                for j in range(n):
                    inputs[j] = signal[j]
                _layer(parameters[at : at + m * n], inputs, signal[:m], slopes, layout.activation)
                top += m + n if record else 0
            _exchange(wires, signal, op, box, False, circuits, layout)
    return top


@bare
def _backward(
    circuit: int,
    pulls: np.ndarray,
    top: int,
    parameters: np.ndarray,
    gradient: np.ndarray,
    circuits: Circuits,
    layout: Layout,
    work: Work,
) -> int:
    signal, spare = work.signal, work.spare
    for op in range(circuits.op_start[circuit + 1] - 1, circuits.op_start[circuit] - 1, -1):
        phrase = circuits.op_phrase[op]
        if interrupted():
            break
        for box in range(layout.box_start[phrase + 1] - 1, layout.box_start[phrase] - 1, -1):
            word = layout.box_word[box]
            _exchange(pulls, signal, op, box, True, circuits, layout)
            for layer in range(layout.layer_start[word + 1] - 1, layout.layer_start[word] - 1, -1):
                at, m, n = layout.layers[layer, 0], layout.layers[layer, 1], layout.layers[layer, 2]
                if circuits.op_opens[op]:
                    for i in range(m):
                        gradient[uint64(at + i)] += signal[i]
                    continue
                top -= m + n
                inputs, slopes = work.tape[top : top + n], work.tape[top + n : top + n + m]
                _layer_back(parameters[at:], gradient[at:], inputs, slopes, signal, spare)
                signal, spare = spare, signal
            _exchange(pulls, signal, op, box, False, circuits, layout)
    return top


@bare
def _overlap(
    k: int,
    at: int,
    slope: float,
    circuits: Circuits,
    questions: Questions,
    layout: Layout,
    work: Work,
) -> float:
    """The dot product of the story with candidate k, which lies `at`; a `slope` pulls on both."""
    total, wires = 0.0, work.wires
    for wire in questions.join_wire[questions.join_start[k] : questions.join_start[k + 1]]:
        for told in range(layout.wire_at[wire], layout.wire_at[wire] + circuits.wire_size[wire]):
            total += wires[told] * wires[at]
            if slope:
                work.pulls[told] += slope * wires[at]
                work.pulls[at] = slope * wires[told]
            at += 1
    return total


@bare
def run(
    parameters: np.ndarray,
    layout: Layout,
    work: Work,
    circuits: Circuits,
    questions: Questions,
    order: np.ndarray,
    adam: Adam,
    batch: int,
    loss: int,
    scores: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Fill in the scores of the stories in `order`. Unless `batch` is 0, train on them too."""
    gradient, record = adam.gradient, batch > 0
    for step, story in enumerate(order):
        told, (first, end) = questions.story[story], candidates_of(questions, story)
        top = _forward(told, work.wires, 0, record, parameters, circuits, layout, work)
        at = layout.circuit_size[told]
        for k in range(first, end):
            claim = questions.assertion[k]
            top = _forward(claim, work.wires[at:], top, record, parameters, circuits, layout, work)
            scores[k] = _overlap(k, at, 0.0, circuits, questions, layout, work)
            at += layout.circuit_size[claim]
        if interrupted():
            return
        if not batch:
            continue
        losses[step] = story_loss(questions, story, scores, loss, TINY, work.slopes)
        for i in range(at):
            work.pulls[i] = 0.0
        for k in range(end - 1, first - 1, -1):
            claim = questions.assertion[k]
            at -= layout.circuit_size[claim]
            _overlap(k, at, work.slopes[k], circuits, questions, layout, work)
            top = _backward(
                claim, work.pulls[at:], top, parameters, gradient, circuits, layout, work
            )
        _backward(told, work.pulls, top, parameters, gradient, circuits, layout, work)
        if (step + 1) % batch == 0 or step + 1 == len(order):
            adam_step(adam, parameters, step % batch + 1)
