"""DisCoCirc on bAbI 6: story -> diagram -> plan -> number, under four semantics."""

from compolab import released
from compolab.discocirc.channel import Channel
from compolab.discocirc.diagram import (
    Box,
    Diagram,
    Frame,
    Question,
    Wire,
    assertion,
    question_diagram,
    story_diagram,
)
from compolab.discocirc.drawing import draw
from compolab.discocirc.export import (
    lambeq_circuit,
    to_lambeq,
    to_pytket,
    to_qasm,
    to_tensornetwork,
)
from compolab.discocirc.interpretation import (
    AXIOMS,
    fragment,
    fragment_overlaps,
    relative_overlaps,
    word_overlap,
)
from compolab.discocirc.markov import Markov
from compolab.discocirc.model import Model, load
from compolab.discocirc.neural import Neural
from compolab.discocirc.process import Process
from compolab.discocirc.quantum import Quantum
from compolab.discocirc.training import Curriculum, select_epoch

__all__ = [
    "AXIOMS",
    "Box",
    "Channel",
    "Curriculum",
    "Diagram",
    "Frame",
    "Markov",
    "Model",
    "Neural",
    "Process",
    "Quantum",
    "Question",
    "Wire",
    "assertion",
    "draw",
    "fragment",
    "fragment_overlaps",
    "lambeq_circuit",
    "load",
    "protocol",
    "question_diagram",
    "relative_overlaps",
    "select_epoch",
    "story_diagram",
    "to_lambeq",
    "to_pytket",
    "to_qasm",
    "to_tensornetwork",
    "word_overlap",
]
__getattr__ = released.names_of(__name__)
