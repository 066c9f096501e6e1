"""Diagrams and trained models in other libraries' terms. Each library is imported when used."""

from collections.abc import Sequence
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
from scipy.linalg import null_space

from compolab.aspects.values import flag
from compolab.babi import Example
from compolab.discocirc.channel import Channel
from compolab.discocirc.diagram import Box, Diagram, Frame, Wire
from compolab.discocirc.model import Model
from compolab.discocirc.process import Process
from compolab.discocirc.quantum import Quantum
from compolab.discocirc.tensors import TensorModel
from compolab.errors import InputError


def _diagrams(model: Model, example: Example, answer: bool) -> tuple[Diagram, Diagram]:
    question = model.diagram(example)
    return question.story, question.yes if flag(answer, "answer") else question.no


def _cannot(model: Model, target: str, able: str) -> InputError:
    return InputError(f"a {type(model).__name__} model has no {target}. Export {able} instead.")


def _lambeq_type(wires: Sequence[Wire]) -> Any:
    from lambeq.backend.grammar import Ty

    return reduce(matmul, (Ty(wire.type) for wire in wires), Ty())


def _lambeq_noun(wire: Wire) -> Any:
    from lambeq.backend import grammar

    return grammar.Box(wire.noun, grammar.Ty(), _lambeq_type([wire]))


def _lambeq_layer(layer: Box | Frame) -> Any:
    from lambeq.backend import grammar

    ends = _lambeq_type(layer.wires)
    if isinstance(layer, Box):
        return grammar.Box(layer.word, ends, ends)
    return grammar.Frame(layer.word, ends, ends, components=[_lambeq_layer(layer.inside)])


def to_lambeq(diagram: Diagram, last: Sequence[Wire] = ()) -> Any:
    """A lambeq diagram with the same boxes and frames, which ends with `last` side by side.

    lambeq's boxes act on neighbouring wires, so it swaps them where needed.

    >>> from compolab import discocirc
    >>> len(to_lambeq(discocirc.assertion("Ann", "shed", True)).cod)
    2
    """
    from lambeq.backend import grammar

    result = grammar.Id().tensor(*map(_lambeq_noun, diagram.wires))
    order = list(diagram.wires)

    def arrange(wanted: list[Wire]) -> Any:
        permutation = [order.index(wire) for wire in wanted]
        order[:] = wanted
        return result.permuted(permutation)

    for layer in diagram.layers:
        others = [wire for wire in order if wire not in layer.wires[1:]]
        at = others.index(layer.wires[0])
        result = arrange([*others[:at], *layer.wires, *others[at + 1 :]])
        left, right = (grammar.Id(_lambeq_type(w)) for w in (others[:at], others[at + 1 :]))
        result >>= left @ _lambeq_layer(layer) @ right
    return arrange([*(wire for wire in order if wire not in last), *last])


def lambeq_circuit(
    model: Model, example: Example, answer: bool = True
) -> tuple[Any, dict[Any, float]]:
    """The circuit that lambeq's own Sim4Ansatz builds, and the model's value for each symbol.

    Its value is the overlap with the assertion. Without `mixed`, lambeq may give an amplitude.

    >>> from compolab import babi, discocirc
    >>> example = babi.Example.parse("Bill went to the park.", "Is Bill in the park?")
    >>> model = discocirc.Quantum().initialise([example])
    >>> circuit, values = lambeq_circuit(model, example)
    >>> overlap = circuit.lambdify(*values)(*values.values()).eval(mixed=True)
    >>> bool(np.isclose(overlap, model.overlaps([example])[0, 0]))
    True
    """
    from lambeq import Sim4Ansatz
    from lambeq.backend import grammar, quantum

    if not isinstance(model, Quantum):
        raise _cannot(model, "Sim4 circuit", "a Quantum model")
    story, claim = (diagram.sandwich() for diagram in _diagrams(model, example, answer))
    ansatz = Sim4Ansatz({grammar.Ty(name): 1 for name in "PLO"}, n_layers=model.layers)
    discards = [quantum.Discard()] * (len(story.wires) - 2)
    circuit = ansatz(to_lambeq(story, last=claim.wires))
    circuit >>= quantum.Id().tensor(*discards, ansatz(to_lambeq(claim)).dagger())

    words = [(wire.word, _lambeq_noun(wire)) for wire in story.wires]
    words += [(box.word, _lambeq_layer(box)) for box in story.boxes + claim.boxes]
    weights, values = model.weights(), {}
    for word, box in dict.fromkeys(words):
        for symbol in ansatz(box).free_symbols:
            values[symbol] = weights[word][int(symbol.name.rpartition("_")[2])].item()
    return circuit, values


def to_tensornetwork(model: Model, example: Example, answer: bool = True) -> list[Any]:
    """Connected tensornetwork nodes, one a word, that contract to the overlap with the assertion.

    A Quantum model's network is doubled, with a conjugate copy joined at the discarded wires.

    >>> import tensornetwork
    >>> from compolab import babi, discocirc
    >>> example = babi.Example.parse("Bill went to the park.", "Is Bill in the park?")
    >>> model = discocirc.Quantum().initialise([example])
    >>> overlap = tensornetwork.contractors.greedy(to_tensornetwork(model, example)).tensor
    >>> bool(np.isclose(overlap, model.overlaps([example])[0, 0]))
    True
    """
    import tensornetwork

    if not isinstance(model, TensorModel):
        raise _cannot(model, "tensor network", "a Quantum, Markov or Channel model")
    story, claim = _diagrams(model, example, answer)
    nodes: list[Any] = []

    def add(tensor: np.ndarray, name: str) -> Any:
        nodes.append(tensornetwork.Node(tensor, name=name, backend="numpy"))
        return nodes[-1]

    def build(diagram: Diagram, conjugate: bool) -> dict[Wire, Any]:
        ends: dict[Wire, Any] = {}
        states = [Box(wire.word, (wire,)) for wire in diagram.wires]
        for box in (*states, *diagram.boxes):
            inputs = [ends[wire] for wire in box.wires if wire in ends]
            matrix = model.matrix(box.word).numpy()
            legs = [len(model.matrix("in"))] * (len(box.wires) + len(inputs))
            node = add((matrix.conj() if conjugate else matrix).reshape(legs), box.word)
            for leg, edge in enumerate(inputs, len(box.wires)):
                tensornetwork.connect(edge, node[leg])
            ends.update({wire: node[leg] for leg, wire in enumerate(box.wires)})
        return ends

    def overlap(conjugate: bool) -> list[Any]:
        ends = build(story, conjugate)
        for wire, edge in build(claim, not conjugate).items():
            tensornetwork.connect(ends.pop(wire), edge)
        return list(ends.values())

    loose = overlap(False)
    if isinstance(model, Process):
        partners = [add(np.array(model.discard), "discard")[0] for _ in loose]
    else:
        partners = overlap(True)
    for edge, partner in zip(loose, partners, strict=True):
        tensornetwork.connect(edge, partner)
    return nodes


def to_pytket(model: Model, example: Example, answer: bool = True, *, measure: bool = True) -> Any:
    """A pytket circuit that estimates the overlap; qubits 0 and 1 are the asked person and place.

    For Quantum, the overlap is the chance that both read 0. For Channel, qubits 2 and 3 hold
    the assertion and the circuit ends in a swap test: the overlap is the mean of
    (-1) ** (c0 c2 + c1 c3). Its last qubit is the ancilla, reset after each box.

    >>> from compolab import babi, discocirc
    >>> example = babi.Example.parse("Bill went to the park.", "Is Bill in the park?")
    >>> model = discocirc.Quantum().initialise([example])
    >>> to_pytket(model, example).n_qubits
    2
    """
    from pytket import Circuit

    if not isinstance(model, Quantum | Channel):
        raise _cannot(model, "quantum circuit", "a Quantum or Channel model")
    story, claim = _diagrams(model, example, answer)
    read = 2 if isinstance(model, Quantum) else 4
    qubits = {wire: number for number, wire in enumerate(claim.wires)}
    others = [wire for wire in story.wires if wire not in qubits]
    qubits |= {wire: number for number, wire in enumerate(others, read)}
    width = read + len(others) + isinstance(model, Channel)
    circuit = Circuit(width)
    _append(circuit, model, story, qubits)
    if isinstance(model, Quantum):
        circuit.append(_append(Circuit(2), model, claim, qubits).dagger())
    else:
        _append(circuit, model, claim, {wire: qubits[wire] + 2 for wire in claim.wires})
        circuit.CX(0, 2).H(0).CX(1, 3).H(1)
    if measure:
        for qubit, bit in enumerate(circuit.add_c_register("c", read).to_list()):
            circuit.Measure(circuit.qubits[qubit], bit)
    return circuit


def _append(
    circuit: Any, model: Quantum | Channel, diagram: Diagram, qubits: dict[Wire, int]
) -> Any:
    for box in (*(Box(wire.word, (wire,)) for wire in diagram.wires), *diagram.boxes):
        targets = [qubits[wire] for wire in box.wires]
        if isinstance(model, Channel):
            _append_channel(circuit, model, box.word, targets)
            continue
        angles = 2 * model.weights()[box.word].numpy()  # pytket counts half-turns
        if len(targets) == 1:
            circuit.Rx(angles[0], *targets).Rz(angles[1], *targets).Rx(angles[2], *targets)
            continue
        a, b = targets
        for x0, x1, z0, z1, controlled in angles.reshape(-1, 5):
            circuit.Rx(x0, a).Rx(x1, b).Rz(z0, a).Rz(z1, b).CRx(controlled, a, b)
    return circuit


def _append_channel(circuit: Any, model: Channel, word: str, targets: list[int]) -> None:
    from pytket.circuit import Unitary1qBox, Unitary2qBox, Unitary3qBox

    if model.ancillas > 1:
        raise InputError("pytket's boxes take up to three qubits. Fit a Channel with ancillas=1.")
    isometry, ancilla = model.isometry(word), [circuit.n_qubits - 1] * model.ancillas
    box = (Unitary1qBox, Unitary2qBox, Unitary3qBox)[len(ancilla + targets) - 1]
    # Inputs other than the isometry's never occur, so any completion to a unitary will do.
    circuit.add_gate(box(np.hstack([isometry, null_space(isometry.conj().T)])), ancilla + targets)
    if ancilla:
        circuit.Reset(*ancilla)


def to_qasm(model: Model, example: Example, answer: bool = True) -> str:
    """The circuit of `to_pytket` as OpenQASM 2.0, in gates that every reader of it knows.

    >>> from compolab import babi, discocirc
    >>> example = babi.Example.parse("Bill went to the park.", "Is Bill in the park?")
    >>> model = discocirc.Quantum().initialise([example])
    >>> to_qasm(model, example).splitlines()[0]
    'OPENQASM 2.0;'
    """
    from pytket import OpType, passes, qasm

    circuit = to_pytket(model, example, answer)
    passes.DecomposeBoxes().apply(circuit)
    passes.AutoRebase({OpType.CX, OpType.Rx, OpType.Rz, OpType.H, OpType.Reset}).apply(circuit)
    return str(qasm.circuit_to_qasm_str(circuit))
