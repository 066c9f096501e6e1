"""One training step of the quantum model against lambeq and qulacs, on one core.

Run: python tests/benchmarks/bench_discocirc.py   (needs the "benchmark" extra)

Every peer gets the same stories and angles, builds its circuits and warms up before the clock
starts, and must reproduce our loss. Only our step includes the optimiser's update.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["QULACS_NUM_THREADS"] = "1"

import resource
import time
from dataclasses import replace

import numpy as np
import qulacs
import torch
from lambeq import PytorchQuantumModel

from compolab import aspects, babi, discocirc
from compolab.discocirc.kernels.adam import start_adam
from compolab.papers.duneau import protocol

STORIES = babi.generate(range(2, 9), 4, seed=1)
MODEL = discocirc.Quantum().initialise(STORIES)


def seconds(work, repeats=3):
    """The least processor time of a few calls, after one that warms up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def check(losses):
    np.testing.assert_allclose(np.mean(losses), MODEL.gradient(STORIES)[0], rtol=1e-3)


def kernel():
    model = discocirc.Quantum().initialise(STORIES)
    plans, adam = model._stories(STORIES), start_adam(model.n_parameters, 5e-4)
    order = np.tile(np.arange(len(STORIES)), 200)
    return seconds(lambda: model._run(plans, order, adam, 1)) / len(order)


def lambeq_step():
    built = [
        [discocirc.lambeq_circuit(MODEL, e, a) for a in (e.answer, not e.answer)] for e in STORIES
    ]
    values = {symbol: v for pair in built for _, found in pair for symbol, v in found.items()}
    peer = PytorchQuantumModel.from_diagrams([circuit for pair in built for circuit, _ in pair])
    peer.weights = torch.nn.Parameter(torch.tensor([values[s] for s in peer.symbols]))

    def steps():
        losses = []
        for pair in built:
            right, wrong = peer([circuit for circuit, _ in pair]).real
            losses.append(-torch.log(right / (right + wrong)))
            losses[-1].backward()
        return [loss.item() for loss in losses]

    check(steps())
    return seconds(steps, repeats=1) / len(STORIES)


def qulacs_circuit(example, answer):
    exported = discocirc.to_pytket(MODEL, example, answer, measure=False)
    circuit = qulacs.ParametricQuantumCircuit(exported.n_qubits)
    for command in exported.get_commands():
        qubits, angle = [q.index[0] for q in command.qubits], -np.pi * command.op.params[0]
        if command.op.type.name == "Rx":
            circuit.add_parametric_RX_gate(*qubits, angle)
        elif command.op.type.name == "Rz":
            circuit.add_parametric_RZ_gate(*qubits, angle)
        else:  # qulacs cannot differentiate CRx, but it is a rotation about X times one about ZX
            circuit.add_parametric_RX_gate(qubits[1], angle / 2)
            circuit.add_parametric_multi_Pauli_rotation_gate(qubits, [3, 1], -angle / 2)
    both_zero = qulacs.Observable(exported.n_qubits)
    for term in ("I 0", "Z 0", "Z 1", "Z 0 Z 1"):
        both_zero.add_operator(0.25, term)
    return circuit, both_zero, qulacs.QuantumState(exported.n_qubits)


def qulacs_step(examples):
    built = [[qulacs_circuit(e, a) for a in (e.answer, not e.answer)] for e in examples]

    def steps():
        losses = []
        for pair in built:
            overlaps = []
            for circuit, both_zero, state in pair:
                state.set_zero_state()
                circuit.update_quantum_state(state)
                overlaps.append(both_zero.get_expectation_value(state))
                circuit.backprop(both_zero)
            losses.append(-np.log(overlaps[0] / sum(overlaps)))
        return losses

    check(steps())
    return seconds(steps) / len(examples)


def pruned(example):
    live, kept = {example.person, example.place}, []
    for sentence in reversed(example.sentences):
        if live & {sentence.person, sentence.noun}:
            live |= {sentence.person, sentence.noun}
            kept.insert(0, sentence)
    return replace(example, sentences=tuple(kept))


def whole_runs():
    split = aspects.productivity()
    for name, epochs in [
        ("Quantum", 40),
        ("Linear", 50),
        ("Non-linear", 50),
        ("Markov", 30),
        ("Channel", 8),
    ]:
        model = protocol.model(name, epochs=epochs)
        took = seconds(lambda m=model: m.fit(split.train, split.valid, progress=False), 1)
        print(f"{name}: {epochs} epochs over {len(split.train)} stories in {took:.1f} s")
    larger = aspects.productivity(scale=10)
    start = time.process_time()
    discocirc.Quantum().fit(larger.train, larger.valid, progress=False).predict(larger.test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Quantum, ten times the data: {time.process_time() - start:.1f} s, peak {peak:.2f} GB")


if __name__ == "__main__":
    torch.set_num_threads(1)
    whole_runs()
    ours = kernel()
    print(f"compolab: {ours * 1e6:.1f} microseconds a step")
    peers = {
        "qulacs backprop": lambda: qulacs_step(STORIES),
        "qulacs backprop, our pruned circuits": lambda: qulacs_step(list(map(pruned, STORIES))),
        "lambeq PytorchQuantumModel": lambeq_step,
    }
    for name, measure in peers.items():
        took = measure()
        print(f"{name}: {took * 1e3:.2f} ms a step, {took / ours:,.0f}x ours", flush=True)
