"""Compositional neural logic programming (Tran, 2021), as an engine for your own programs.

Text becomes clauses (`syntax`), a vote orders their goals into plans (`voting`), and the `solver`
runs those on facts and networks. `circuits` makes the same search differentiable.

>>> program = Program.parse("edge(a, b). path(X, Y) :- edge(X, Y).")
>>> [answer["Y"] for answer in program.query("path(a, Y)")]
['b']
"""

from compolab import released
from compolab.cnlp.answers import Answer, Answers, Proof
from compolab.cnlp.circuits import Circuits
from compolab.cnlp.facts import Facts
from compolab.cnlp.neural import Neural, Symbols, Tensors
from compolab.cnlp.program import Program
from compolab.cnlp.terms import Compound

__all__ = [
    "Answer",
    "Answers",
    "Circuits",
    "Compound",
    "Facts",
    "Neural",
    "Program",
    "Proof",
    "Symbols",
    "Tensors",
    "VerbLearner",
    "digit_images",
    "digit_predicate",
]
__getattr__ = released.names_of(__name__)
