"""CNLP's speed beside its peers, in one run: python tests/benchmarks/bench_cnlp.py [PART...]

The parts are addition, deepproblog (if installed) and symbolic. Times are CPU time on one core.
Each symbolic case runs in a fresh process, so that its peak memory is its own.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import clingo
import pandas as pd

from compolab import artifact, cnlp
from compolab.papers.tran import deepproblog_baseline, digits, timing

RIGHT = "path(X, Y) :- edge(X, Y). path(X, Y) :- edge(X, Z), path(Z, Y)."
LEFT = "path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), edge(Z, Y)."
# clingo grounds bottom up, so it gets the query rewritten by hand to start from the one node.
REACH = "answer(Y) :- edge(0, Y). answer(Y) :- answer(Z), edge(Z, Y)."
CASES = [
    ("chain, right recursion", 10_000),
    ("chain, right recursion", 100_000),
    ("chain, left recursion", 10_000),
    ("chain, left recursion", 100_000),
    ("lookup", 100_000),
    ("lookup", 1_000_000),
    ("lookup, facts as text", 10_000),
    ("lookup, facts as text", 100_000),
]


def addition(with_peer):
    digit = digits.digit_predicate().load(artifact.data.shipped("models/digit.safetensors"))
    program = cnlp.Program.read(artifact.data.shipped("programs/addition.pl")).bind("digit", digit)
    test, rows = artifact.data.mnist("test"), []
    for length in (1, 2, 3):
        program.add_facts(f"sum{length}", digits.sum_facts(length))
        row = timing.time_cnlp(program, digit, test, length, repeats=9)
        row["over CNN"] = row["CNLP seconds"] / row["CNN seconds"]
        for best_class in (False, True) if with_peer else ():
            # No three-digit query ends over all classes, so wait long enough for a useful bound.
            limit = 320 * row["CNLP seconds"] if length == 3 and not best_class else 15
            peer = timing.time_deepproblog(digit, test, length, best_class, limit)
            speedup = peer["DeepProbLog seconds"] / row["CNLP seconds"]
            row[f"speedup, {peer['classes']}"] = f"{'> ' * peer['lower bound']}{speedup:,.0f}"
        rows.append(row)
    return pd.DataFrame(rows)


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def peak_megabytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def facts_text(size):
    return "\n".join(f"edge({n}, {n + 1})." for n in range(size))


def with_cnlp(case, size):
    program = cnlp.Program.parse(LEFT if "left" in case else RIGHT)
    query, before = "edge(7, Y)" if "lookup" in case else "path(0, Y)", peak_megabytes()
    if "text" in case:
        load, _ = timed(lambda: program.add(facts_text(size)))
    else:
        load, _ = timed(lambda: program.add_facts("edge", ((n, n + 1) for n in range(size))))
    first, answers = timed(lambda: len(program.query(query)))
    memory = peak_megabytes() - before
    again = min(timed(lambda: program.query(query))[0] for _ in range(2))
    return {"load s": load, "first query s": first, "again s": again, "MB": memory}, answers


def with_clingo(case, size):
    control, before = clingo.Control(), peak_megabytes()
    rules = "answer(Y) :- edge(7, Y)." if "lookup" in case else REACH
    seconds, _ = timed(lambda: (control.add(facts_text(size) + rules), control.ground()))
    answers = sum(1 for _ in control.symbolic_atoms.by_signature("answer", 1))
    return {"clingo s": seconds, "clingo MB": peak_megabytes() - before}, answers


def symbolic():
    rows, context = [], multiprocessing.get_context("fork")
    for case, size in CASES:
        results = []
        for system in (with_cnlp, with_clingo):
            with ProcessPoolExecutor(1, context) as pool:
                results.append(pool.submit(system, case, size).result())
        (ours, answers), (theirs, expected) = results
        assert answers == expected
        ratio = (ours["load s"] + ours["first query s"]) / theirs["clingo s"]
        rows.append({"case": case, "facts": size, **ours, **theirs, "over clingo": ratio})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["addition", "deepproblog", "symbolic"]
    if "symbolic" in parts:
        print(symbolic().round(4).to_string(index=False), flush=True)
    if "addition" in parts or "deepproblog" in parts:
        with_peer = "deepproblog" in parts and deepproblog_baseline.available()
        print(addition(with_peer).round(3).to_string(index=False))
