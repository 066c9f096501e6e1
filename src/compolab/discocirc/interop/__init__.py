"""Diagrams and trained models in other libraries' terms. Each library is imported when used."""

from compolab.discocirc.interop.lambeq_diagrams import from_lambeq, to_lambeq
from compolab.discocirc.interop.to_circuits import lambeq_circuit, to_pytket, to_qasm
from compolab.discocirc.interop.to_network import to_tensornetwork

__all__ = ["from_lambeq", "lambeq_circuit", "to_lambeq", "to_pytket", "to_qasm", "to_tensornetwork"]
