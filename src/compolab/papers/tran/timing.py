"""The timings of Tran's Table 1, shared by its notebook and the benchmark. All on one core."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from compolab.cnlp.neural import CHUNK, Neural
from compolab.cnlp.program import Program
from compolab.papers.tran import deepproblog_baseline
from compolab.papers.tran.digits import addition_query, digit_images, draw_sums


def time_cnlp(
    program: Program, digit: Neural, data: tuple, digits: int, queries: int = 1000, repeats: int = 5
) -> dict[str, Any]:
    """The best CPU time of a batch of addition queries, and of the bare CNN on their images."""
    query, names = addition_query(digits)
    places, sums = (part[:queries] for part in draw_sums(data[1], digits))
    images = digit_images(data[0][np.reshape(places, (queries, -1)).T.ravel()])
    columns: dict[str, Any] = dict(zip(names, images.split(queries), strict=True))

    def whole_query() -> list[int]:
        return [answers[0]["Sum"] for answers in program.query_batch(query, **columns)]

    @torch.no_grad()
    def bare_network() -> list[torch.Tensor]:
        return [digit.networks["1"](chunk).argmax(dim=1) for chunk in images.split(CHUNK)]

    work: dict[str, Callable] = {"CNLP seconds": whole_query, "CNN seconds": bare_network}
    best, threads = dict.fromkeys(work, math.inf), torch.get_num_threads()
    torch.set_num_threads(1)
    for name, run in list(work.items()) * repeats:  # in turns, so that noise meets both alike
        start = time.thread_time()
        run()
        best[name] = min(best[name], time.thread_time() - start)
    torch.set_num_threads(threads)
    return {"digits": digits, "accuracy": np.mean(np.equal(whole_query(), sums)), **best}


def time_deepproblog(
    digit: Neural, data: tuple, digits: int, best_class: bool, limit: float
) -> dict[str, Any]:
    """DeepProbLog's CPU time for 1,000 queries, scaled from those that end within `limit`.

    The first query builds the cached circuit and is counted once. If fewer than two end, the time
    is `limit`, marked as a lower bound.
    """
    settings = {
        "weights": digit.weights(),
        "data": data,
        "digits": digits,
        "best_class": best_class,
    }
    reports = deepproblog_baseline.within(limit, deepproblog_baseline.answer_queries, **settings)
    last, seconds = reports[-1], limit
    if last["queries"] > 1:
        first = reports[1]["seconds"]
        seconds = first + (last["seconds"] - first) * 999 / (last["queries"] - 1)
    return {
        "digits": digits,
        "classes": "best only" if best_class else "all",
        "queries finished": last["queries"],
        "right": last["right"],
        "lower bound": last["queries"] < 2,
        "DeepProbLog seconds": seconds,
    }
