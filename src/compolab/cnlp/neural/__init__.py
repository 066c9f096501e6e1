"""The networks behind predicates: their types, how they are run, and how they are trained."""

from compolab.cnlp.neural.predicates import CHUNK, Neural, Symbols, Tensors

__all__ = ["CHUNK", "Neural", "Symbols", "Tensors"]
