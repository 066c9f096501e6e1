"""Exact simulation of the quantum model, with gradients by the adjoint method.

Wire i is bit i of an amplitude's index, and joins the state at its first use. Every word is a
4x4 unitary on (person, noun), and a sentence's words are fused into one.

The backward pass carries *environments*. If a unitary's output changes by (1 + iH), the loss
changes by 2 Re tr(iH M), where M is its environment. Moving M to the input side of a unitary G
is G† M G, so one M a sentence gives the slope of every angle inside it.
"""

from typing import NamedTuple

import numpy as np

from compolab.compiling import compiled, inlined
from compolab.discocirc.kernels.adam import Adam, adam_step
from compolab.discocirc.kernels.loss import overlap_loss
from compolab.discocirc.kernels.signals import interrupted
from compolab.discocirc.plan import NO, YES, Lexicon, Plans

RX0, RX1, RZ0, RZ1, CRX = range(5)
_SLOW_WIDTH = 8  # qubits past which one story can take long enough for Ctrl-C to matter


class Tables(NamedTuple):
    """Unitaries at the current angles, and environments summed over the current batch."""

    cos: np.ndarray
    sin: np.ndarray
    word: np.ndarray
    word_environment: np.ndarray
    word_ready: np.ndarray
    phrase: np.ndarray
    phrase_environment: np.ndarray
    phrase_ready: np.ndarray
    scratch: np.ndarray


@compiled
def _tables(lexicon: Lexicon) -> Tables:
    words, phrases = len(lexicon.start) - 1, len(lexicon.phrase_length)
    return Tables(
        np.empty(lexicon.start[-1]),
        np.empty(lexicon.start[-1]),
        np.empty((words, 4, 4), np.complex128),
        np.zeros((words, 4, 4), np.complex128),
        np.zeros(words, np.bool_),
        np.empty((phrases, 4, 4), np.complex128),
        np.zeros((phrases, 4, 4), np.complex128),
        np.zeros(phrases, np.bool_),
        np.empty((4, 4), np.complex128),
    )


@inlined
def _pair(kind: int, which: int) -> tuple[int, int]:
    """The first or second pair of basis states that a rotation mixes; CRx has only the second."""
    return (which, which + 2) if kind in (RX0, RZ0) else (2 * which, 2 * which + 1)


@inlined
def _turn(kind: int, c: float, s: float, x: complex, y: complex) -> tuple[complex, complex]:
    if kind in (RZ0, RZ1):
        return x * complex(c, -s), y * complex(c, s)
    return (
        complex(c * x.real + s * y.imag, c * x.imag - s * y.real),
        complex(c * y.real + s * x.imag, c * y.imag - s * x.real),
    )


@compiled
def _build_word(
    word: int, angles: np.ndarray, kinds: np.ndarray, start: np.ndarray, tables: Tables
) -> None:
    u = tables.word
    for row in range(4):
        for k in range(4):
            u[word, row, k] = 1.0 if row == k else 0.0
    for at in range(start[word], start[word + 1]):
        kind, c, s = kinds[at], np.cos(np.pi * angles[at]), np.sin(np.pi * angles[at])
        tables.cos[at], tables.sin[at] = c, s
        for which in range(1 if kind == CRX else 0, 2):
            i, j = _pair(kind, which)
            for k in range(4):
                u[word, i, k], u[word, j, k] = _turn(kind, c, s, u[word, i, k], u[word, j, k])
    tables.word_ready[word] = True


@compiled
def _build_phrase(
    phrase: int, angles: np.ndarray, kinds: np.ndarray, lexicon: Lexicon, tables: Tables
) -> None:
    fused, u = tables.phrase, tables.word
    for position in range(lexicon.phrase_length[phrase]):
        word = lexicon.phrase_words[phrase, position]
        if not tables.word_ready[word]:
            _build_word(word, angles, kinds, lexicon.start, tables)
        for k in range(4):
            a, b = fused[phrase, 0, k], fused[phrase, 1, k]
            c, d = fused[phrase, 2, k], fused[phrase, 3, k]
            for i in range(4):
                fused[phrase, i, k] = (
                    u[word, i, 0] * a + u[word, i, 1] * b + u[word, i, 2] * c + u[word, i, 3] * d
                    if position
                    else u[word, i, k]
                )
    tables.phrase_ready[phrase] = True


@inlined
def _spread(rest: int, a: int, b: int) -> int:
    """`rest` with zero bits put in at positions a and b."""
    low, high = (1 << min(a, b)) - 1, (1 << max(a, b)) - 1
    index = ((rest & ~low) << 1) | (rest & low)
    return ((index & ~high) << 1) | (index & high)


@compiled
def _apply(state: np.ndarray, width: int, u: np.ndarray, a: int, b: int, undo: bool) -> None:
    if undo:
        u0 = (u[0, 0].conjugate(), u[1, 0].conjugate(), u[2, 0].conjugate(), u[3, 0].conjugate())
        u1 = (u[0, 1].conjugate(), u[1, 1].conjugate(), u[2, 1].conjugate(), u[3, 1].conjugate())
        u2 = (u[0, 2].conjugate(), u[1, 2].conjugate(), u[2, 2].conjugate(), u[3, 2].conjugate())
        u3 = (u[0, 3].conjugate(), u[1, 3].conjugate(), u[2, 3].conjugate(), u[3, 3].conjugate())
    else:
        u0, u1 = (u[0, 0], u[0, 1], u[0, 2], u[0, 3]), (u[1, 0], u[1, 1], u[1, 2], u[1, 3])
        u2, u3 = (u[2, 0], u[2, 1], u[2, 2], u[2, 3]), (u[3, 0], u[3, 1], u[3, 2], u[3, 3])
    one, two = np.uint64(1 << b), np.uint64(1 << a)
    for rest in range(1 << (width - 2)):
        i = np.uint64(_spread(rest, a, b))
        w, x, y, z = state[i], state[i + one], state[i + two], state[i + one + two]
        state[i] = u0[0] * w + u0[1] * x + u0[2] * y + u0[3] * z
        state[i + one] = u1[0] * w + u1[1] * x + u1[2] * y + u1[3] * z
        state[i + two] = u2[0] * w + u2[1] * x + u2[2] * y + u2[3] * z
        state[i + one + two] = u3[0] * w + u3[1] * x + u3[2] * y + u3[3] * z


@compiled
def _add_outer(
    total: np.ndarray, ket: np.ndarray, bra: np.ndarray, width: int, a: int, b: int
) -> None:
    """Add |ket><bra|, traced over all wires but a and b."""
    offsets = (0, 1 << b, 1 << a, (1 << a) + (1 << b))
    for row in range(4):
        w = x = y = z = 0j
        for rest in range(1 << (width - 2)):
            i = _spread(rest, a, b)
            value = ket[i + offsets[row]]
            w += value * bra[i].conjugate()
            x += value * bra[i + offsets[1]].conjugate()
            y += value * bra[i + offsets[2]].conjugate()
            z += value * bra[i + offsets[3]].conjugate()
        total[row, 0] += w
        total[row, 1] += x
        total[row, 2] += y
        total[row, 3] += z


@compiled
def _forward(
    state: np.ndarray,
    nouns: np.ndarray,
    gates: np.ndarray,
    angles: np.ndarray,
    kinds: np.ndarray,
    lexicon: Lexicon,
    tables: Tables,
) -> None:
    state[0], width = 1.0, 0
    for g in range(len(gates) + 1):
        if width > _SLOW_WIDTH and interrupted():
            return
        needed = max(gates[g, 1], gates[g, 2]) + 1 if g < len(gates) else len(nouns)
        while width < needed:
            noun = nouns[width]
            if not tables.word_ready[noun]:
                _build_word(noun, angles, kinds, lexicon.start, tables)
            zero, one, half = tables.word[noun, 0, 0], tables.word[noun, 2, 0], 1 << width
            for i in range(half):
                state[half + i] = state[i] * one
                state[i] *= zero
            width += 1
        if g < len(gates):
            if not tables.phrase_ready[gates[g, 0]]:
                _build_phrase(gates[g, 0], angles, kinds, lexicon, tables)
            _apply(state, width, tables.phrase[gates[g, 0]], gates[g, 1], gates[g, 2], False)


@compiled
def _backward(
    state: np.ndarray, adjoint: np.ndarray, nouns: np.ndarray, gates: np.ndarray, tables: Tables
) -> None:
    """Undo `_forward`, adding to the environment of each phrase and noun on the way."""
    widths = np.zeros(len(gates) + 1, np.int64)
    for g in range(len(gates)):
        widths[g + 1] = max(widths[g], gates[g, 1] + 1, gates[g, 2] + 1)
    width = len(nouns)
    for g in range(len(gates) - 1, -2, -1):
        if width > _SLOW_WIDTH and interrupted():
            return
        while width > widths[g + 1]:
            width -= 1
            noun, half = nouns[width], 1 << width
            zero, one = tables.word[noun, 0, 0], tables.word[noun, 2, 0]
            low = high = 0j
            for i in range(half):
                state[i] = zero.conjugate() * state[i] + one.conjugate() * state[half + i]
                low += state[i] * adjoint[i].conjugate()
                high += state[i] * adjoint[half + i].conjugate()
                adjoint[i] = zero.conjugate() * adjoint[i] + one.conjugate() * adjoint[half + i]
            tables.word_environment[noun, 0, 0] += zero * low
            tables.word_environment[noun, 0, 2] += zero * high
            tables.word_environment[noun, 2, 0] += one * low
            tables.word_environment[noun, 2, 2] += one * high
        if g >= 0:
            phrase, a, b = gates[g, 0], gates[g, 1], gates[g, 2]
            _add_outer(tables.phrase_environment[phrase], state, adjoint, width, a, b)
            _apply(state, width, tables.phrase[phrase], a, b, True)
            _apply(adjoint, width, tables.phrase[phrase], a, b, True)


@compiled
def _collect(gradient: np.ndarray, kinds: np.ndarray, lexicon: Lexicon, tables: Tables) -> None:
    """Turn the environments into slopes of angles, and leave the tables empty."""
    half, u = tables.scratch, tables.word
    m = tables.phrase_environment
    for phrase in range(len(tables.phrase_ready)):
        if not tables.phrase_ready[phrase]:
            continue
        for position in range(lexicon.phrase_length[phrase] - 1, -1, -1):
            word = lexicon.phrase_words[phrase, position]
            for i in range(4):
                for j in range(4):
                    tables.word_environment[word, i, j] += m[phrase, i, j]
                    total = 0j
                    for k in range(4):
                        total += m[phrase, i, k] * u[word, k, j]
                    half[i, j] = total
            for i in range(4):
                for j in range(4):
                    total = 0j
                    for k in range(4 if position else 0):
                        total += u[word, k, i].conjugate() * half[k, j]
                    m[phrase, i, j] = total
        tables.phrase_ready[phrase] = False
    m = tables.word_environment
    for word in range(len(tables.word_ready)):
        if not tables.word_ready[word]:
            continue
        for at in range(lexicon.start[word + 1] - 1, lexicon.start[word] - 1, -1):
            kind, c, s = kinds[at], tables.cos[at], tables.sin[at]
            for which in range(1 if kind == CRX else 0, 2):
                i, j = _pair(kind, which)
                if kind in (RZ0, RZ1):
                    gradient[at] += 2 * np.pi * (m[word, i, i].imag - m[word, j, j].imag)
                else:
                    gradient[at] += 2 * np.pi * (m[word, i, j].imag + m[word, j, i].imag)
                for k in range(4):
                    m[word, i, k], m[word, j, k] = _turn(kind, c, -s, m[word, i, k], m[word, j, k])
                for k in range(4):
                    m[word, k, i], m[word, k, j] = _turn(kind, c, s, m[word, k, i], m[word, k, j])
        m[word] = 0.0
        tables.word_ready[word] = False


@compiled
def run(
    angles: np.ndarray,
    kinds: np.ndarray,
    lexicon: Lexicon,
    plans: Plans,
    order: np.ndarray,
    adam: Adam,
    batch: int,
    loss: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The overlaps (yes, no) and losses of the stories in `order`; trains unless `batch` is 0."""
    tables, gradient = _tables(lexicon), np.zeros(len(angles))
    widest = 2
    for story in order:
        widest = max(widest, plans.wire_start[story + 1] - plans.wire_start[story])
    state = np.empty(1 << widest, np.complex128)
    adjoint = np.empty(1 << widest if batch else 0, np.complex128)
    overlaps, losses = np.empty((len(order), 2)), np.empty(len(order))
    # An assertion is a story of one gate, with the place as wire 0 and the person as wire 1.
    said, pair = np.array([[[YES, 1, 0]], [[NO, 1, 0]]]), np.empty(2, np.int64)
    claims, pulls = np.empty((2, 4), np.complex128), np.empty((2, 4), np.complex128)
    reduced = np.empty((4, 4), np.complex128)

    for step, story in enumerate(order):
        nouns = plans.wire_word[plans.wire_start[story] : plans.wire_start[story + 1]]
        gates = plans.gates[plans.gate_start[story] : plans.gate_start[story + 1]]
        person, place, width = plans.asked[story, 0], plans.asked[story, 1], len(nouns)
        _forward(state, nouns, gates, angles, kinds, lexicon, tables)
        if interrupted():
            break
        reduced[:] = 0.0
        _add_outer(reduced, state, state, width, person, place)
        pair[0], pair[1] = nouns[place], nouns[person]
        for k in range(2):
            _forward(claims[k], pair, said[k], angles, kinds, lexicon, tables)
            overlap = 0.0
            for i in range(4):
                pulls[k, i] = 0.0
                for j in range(4):
                    pulls[k, i] += reduced[i, j] * claims[k, j]
                overlap += (claims[k, i].conjugate() * pulls[k, i]).real
            overlaps[step, k] = max(overlap, 0.0)
        right, wrong = (0, 1) if plans.answers[story] else (1, 0)
        losses[step], up, down = overlap_loss(overlaps[step, right], overlaps[step, wrong], loss)
        if not batch:
            continue

        for i in range(4):
            pulls[right, i] *= up
            pulls[wrong, i] *= down
            for j in range(4):
                reduced[i, j] = up * claims[right, i] * claims[right, j].conjugate()
                reduced[i, j] += down * claims[wrong, i] * claims[wrong, j].conjugate()
        for i in range(1 << width):
            adjoint[i] = state[i]
        _apply(adjoint, width, reduced, person, place, False)
        _backward(state, adjoint, nouns, gates, tables)
        for k in range(2):
            _backward(claims[k], pulls[k], pair, said[k], tables)
        if (step + 1) % batch == 0 or step + 1 == len(order):
            _collect(gradient, kinds, lexicon, tables)
            adam_step(adam, angles, gradient, step % batch + 1)
    return overlaps, losses
