"""DeepProbLog on MNIST addition, with its authors' own program and circuit cache.

It needs the optional packages named in `INSTALL`. Some of its steps never end, so each
measurement runs in a process of its own, which is stopped at a deadline.
"""

import contextlib
import importlib.util
import io
import itertools
import multiprocessing
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from compolab.errors import InputError
from compolab.papers.tran.digits import digit_images, digit_predicate, draw_sums

INSTALL = "pip install problog==2.3.0 pysdd && pip install --no-deps deepproblog==2.1.0"


def available() -> bool:
    """Whether DeepProbLog is installed."""
    return all(importlib.util.find_spec(name) for name in ("deepproblog", "problog", "pysdd"))


def require() -> None:
    """Say how to install DeepProbLog if it is missing."""
    if not available():
        raise InputError(f"DeepProbLog is not installed. Run: {INSTALL}")


def _model(network: torch.nn.Module, images: torch.Tensor, best_class: bool = False) -> Any:
    import deepproblog
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network

    module = torch.nn.Sequential(network, torch.nn.Softmax(dim=1))
    wrapped = Network(module, "mnist_net", batching=True, k=1 if best_class else None)
    wrapped.optimizer = torch.optim.Adam(module.parameters(), lr=1e-3)
    # Read as a file, because importing its examples starts a download.
    program = Path(deepproblog.__file__).parent / "examples/MNIST/models/addition.pl"
    model = Model(program, [wrapped])
    # With best classes only, the ground program depends on the images and cannot be cached.
    model.set_engine(ExactEngine(model), cache=not best_class)

    class Source:
        def __getitem__(self, key: Any) -> torch.Tensor:
            return images[int(key[0])]

    model.add_tensor_source("images", Source())
    return model


def _query(places: np.ndarray, total: int | None) -> Any:
    from deepproblog.query import Query
    from problog.logic import Constant, Term, Var, list2term

    names = [[Term(f"p{n}_{d}") for d in range(places.shape[1])] for n in range(2)]
    tensors = [Term("tensor", Term("images", Constant(int(place)))) for place in places.flat]
    result = Var("Sum") if total is None else Constant(total)
    if places.shape[1] == 1:
        goal = Term("addition", names[0][0], names[1][0], result)
    else:
        goal = Term("multi_addition", list2term(names[0]), list2term(names[1]), result)
    return Query(goal, dict(zip(itertools.chain(*names), tensors, strict=True)))


def answer_queries(
    weights: dict[str, np.ndarray], data: tuple, digits: int, best_class: bool
) -> Iterator[dict]:
    """Answer up to 1,000 addition(*, *, ?) queries with a trained `digit_predicate`."""
    network = digit_predicate().with_weights(weights).networks["1"]
    model = _model(network, digit_images(data[0]), best_class)
    model.eval()
    places, sums = draw_sums(data[1], digits)
    yield {"queries": 0, "right": 0, "seconds": 0.0}
    start, right, done = time.thread_time(), 0, 0
    while done < min(1000, len(sums)):
        # Batches help its network, but only whole ones count, so they start small.
        batch = places[done : min(1000, done + min(50, 1 + done // 4))]
        with torch.no_grad():
            results = model.solve([_query(query, None) for query in batch])
        for result in results:
            likeliest = max(result.result, key=lambda term: float(result.result[term]))
            right += int(likeliest.args[2]) == sums[done]
            done += 1
        yield {"queries": done, "right": right, "seconds": time.thread_time() - start}


def learn_from_sums(train: tuple, test: tuple, digits: int, seed: int = 0) -> Iterator[dict]:
    """Train the digit CNN on sums with Adam and batches of 64, scoring it now and then."""
    torch.manual_seed(seed)
    digit = digit_predicate(seed)
    model = _model(digit.networks["1"], digit_images(train[0]))
    places, sums = draw_sums(train[1], digits, seed)
    test_places, test_sums = draw_sums(test[1], digits)
    test_places, test_sums = test_places[:500], test_sums[:500]
    test_images = digit_images(test[0][test_places.ravel()])

    def accuracy() -> float:
        read = np.reshape(digit.classify(1, test_images), test_places.shape)
        return float(np.mean(read.sum(axis=1) @ 10 ** np.arange(digits)[::-1] == test_sums))

    yield {"step": 0, "seconds": 0.0, "accuracy": accuracy()}
    model.train()
    digit.train()
    seconds = 0.0
    for step, first in enumerate(itertools.cycle(range(0, len(sums) - 63, 64)), 1):
        start = time.thread_time()
        batch = [_query(places[n], sums[n]) for n in range(first, first + 64)]
        model.optimizer.zero_grad()
        chances = [next(iter(result.result.values())) for result in model.solve(batch)]
        (-torch.stack(chances).clamp_min(1e-12).log().mean()).backward()
        model.optimizer.step()
        seconds += time.thread_time() - start
        if step < 8 or step % 8 == 0:
            yield {"step": step, "seconds": seconds, "accuracy": accuracy()}


def _report(pipe: Any, work: Callable[..., Iterator[dict]], limit: float, settings: dict) -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    sys.stdout = io.StringIO()
    reports = work(**settings)
    pipe.send(next(reports))
    signal.setitimer(signal.ITIMER_PROF, limit)  # its signal ends the process, even inside C code
    for report in reports:
        pipe.send(report)


def within(seconds: float, work: Callable[..., Iterator[dict]], **settings: Any) -> list[dict]:
    """All that `work(**settings)` yields within `seconds` of CPU time after its first report."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_report, args=(sender, work, seconds, settings), daemon=True)
    process.start()
    sender.close()
    reports = []
    with contextlib.suppress(EOFError):
        while True:
            reports.append(receiver.recv())
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"DeepProbLog's process failed with status {process.exitcode}.")
    return reports
