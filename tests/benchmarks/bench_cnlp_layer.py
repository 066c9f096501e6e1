"""A training step through a layer, beside its peers: python tests/benchmarks/bench_cnlp_layer.py

Every step has a fresh batch of 32 sums and runs LeNet forward and back, with Adam. The bare network
gets the same images with their labels. Times are medians of CPU time, with the systems in turn.
klaycircuits and DeepProbLog join in if they are installed.
"""

import importlib.util
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from compolab import artifact, cnlp
from compolab.papers.tran import deepproblog_baseline, digits, networks

BATCH, PEER_LIMIT = 32, 10
PROGRAM = """
nn(reader, [X], Y, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) :: digit(X, Y).
value([], N, N).
value([X|Xs], Before, N) :- digit(X, D), Now is 10 * Before + D, value(Xs, Now, N).
total(Xs, Ys, Sum) :- value(Xs, 0, A), value(Ys, 0, B), Sum is A + B.
"""


def bare(network, _):
    return lambda images, labels, sums: F.cross_entropy(
        network(images.flatten(0, 2)), labels.ravel()
    )


def rows_of(images):
    return [[list(number) for number in side] for side in images.unbind(1)]


def whole_numbers(network, length):
    """The distribution over all sums, from numbers read whole as DeepProbLog's example does."""
    program = cnlp.Program.parse(
        PROGRAM, {"reader": torch.nn.Sequential(network, torch.nn.Softmax(1))}
    )
    names = [[f"{letter}{n}" for n in range(length)] for letter in "AB"]
    query = "total([{}], [{}], Sum)".format(*map(", ".join, names))
    layer = program.layer(query, inputs=[*names[0], *names[1]])
    return lambda images, _, sums: F.nll_loss(
        layer(*images.flatten(1, 2).unbind(1)), torch.tensor(sums)
    )


def with_carry(network, length):
    """The probability of each row's own sum, a column at a time."""
    program = cnlp.Program.read(artifact.data.shipped("programs/long_addition.pl"))
    program.bind("digit", cnlp.Neural(digits.DIGIT, {1: network}))
    layer = program.layer("add(Xs, Ys, Sum)", inputs=["Xs", "Ys", "Sum"]).train()

    def loss(images, _, sums):
        places = [digits.sum_places(total, length) for total in sums]
        return -layer(*[[row[::-1] for row in side] for side in rows_of(images)], places).mean()

    return loss


def klay(network, length):
    """A circuit written by hand for klaycircuits, since it compiles no programs."""
    from klay import Circuit

    circuit, counter = Circuit(), itertools.count(1)
    literals = [[circuit.literal_node(next(counter)) for _ in range(10)] for _ in range(3 * length)]
    xs, ys, seen = literals[:length], literals[length:-length], literals[-length:]
    carries = {0: circuit.true_node()}
    for x, y, s in zip(xs, ys, seen, strict=True):
        pairs = [
            [circuit.and_node([x[a], y[t - a]]) for a in range(10) if 0 <= t - a < 10]
            for t in range(19)
        ]
        columns, ways = [circuit.or_node(options) for options in pairs], {0: [], 1: []}
        for (carry, before), total in itertools.product(carries.items(), range(19)):
            ways[(total + carry) // 10].append(
                circuit.and_node([before, columns[total], s[(total + carry) % 10]])
            )
        carries = {carry: circuit.or_node(options) for carry, options in ways.items()}
    for node in carries.values():
        circuit.set_root(node)
    module = torch.vmap(circuit.to_torch_module("real", compile=False))

    def loss(images, _, sums):
        read = (
            network(images.flatten(0, 2)).double().softmax(1).reshape(BATCH, 2, length, 10).flip(2)
        )
        places = torch.tensor([digits.sum_places(total, length) for total in sums])
        weights = torch.cat([read.flatten(1), F.one_hot(places[:, :-1], 10).flatten(1)], dim=1)
        return F.nll_loss(module(weights).clamp_min(1e-300).log(), places[:, -1])

    return loss


def batches(length):
    pixels, labels = artifact.data.mnist("train")
    places, sums = digits.draw_sums(labels, length)
    for start in range(0, len(sums) - BATCH, BATCH):
        own = places[start : start + BATCH]
        yield (
            own,
            digits.digit_images(pixels[own]),
            torch.tensor(labels[own]),
            sums[start : start + BATCH],
        )


def deepproblog_steps(length):
    pixels, _ = artifact.data.mnist("train")
    model = deepproblog_baseline._model(networks.LeNet(), digits.digit_images(pixels))
    yield {}
    for places, _, _, sums in batches(length):
        start = time.process_time()
        queries = list(map(deepproblog_baseline._query, places, sums))
        model.optimizer.zero_grad()
        chances = [next(iter(result.result.values())) for result in model.solve(queries)]
        (-torch.stack(chances).log().mean()).backward()
        model.optimizer.step()
        yield {"seconds": time.process_time() - start}


def compare(length, systems, steps):
    trainers, times, results = {}, {system: [] for system in systems}, {}
    for system in systems:
        torch.manual_seed(0)
        network = networks.LeNet()
        trainers[system] = system(network, length), torch.optim.Adam(network.parameters())
    for _, *batch in itertools.islice(batches(length), steps):
        for system, (loss, descent) in trainers.items():
            start = time.process_time()
            descent.zero_grad()
            (value := loss(*batch)).backward()
            descent.step()
            times[system].append(time.process_time() - start)
            results.setdefault(system, value.item())
    assert np.ptp([value for system, value in results.items() if system is not bare]) < 1e-3
    for system, own in times.items():
        yield (
            length,
            system.__name__,
            own[0],
            1000 * np.median(own),
            np.median(own) / np.median(times[bare]),
        )
    if deepproblog_baseline.available() and length < 3:
        # Its circuits are cached by sum, so its fastest step is the fairest.
        own = [
            r["seconds"]
            for r in deepproblog_baseline.within(PEER_LIMIT, deepproblog_steps, length=length)[1:]
        ]
        best = min(own, default=PEER_LIMIT)
        name = "DeepProbLog" if own else "DeepProbLog, at least"
        yield length, name, own[0] if own else best, 1000 * best, best / np.median(times[bare])


def multi_addition(network, _):
    """DeepProbLog's own program, read from its package."""
    folder = Path(importlib.util.find_spec("deepproblog").origin).parent
    reader = torch.nn.Sequential(network, torch.nn.Softmax(1))
    program = cnlp.Program.read(folder / "examples/MNIST/models/addition.pl", {"mnist_net": reader})
    layer = program.layer("multi_addition(Xs, Ys, Sum)", inputs=["Xs", "Ys"])
    return lambda images, _, sums: F.nll_loss(layer(*rows_of(images)), torch.tensor(sums))


if __name__ == "__main__":
    torch.set_num_threads(1)
    cnlp.Program.parse("0.5::a.").layer("a")()  # loads the kernels
    peers = [klay] if importlib.util.find_spec("klay") else []
    rows = [*compare(1, [bare, whole_numbers, with_carry, *peers], 120)]
    rows += compare(2, [bare, whole_numbers, with_carry, *peers], 60)
    rows += compare(15, [bare, with_carry, *peers], 15)
    if deepproblog_baseline.available():
        rows += compare(3, [bare, multi_addition], 15)
    columns = ["digits", "system", "first step s", "step ms", "over bare"]
    print(pd.DataFrame(rows, columns=columns).round(2).to_string(index=False))
