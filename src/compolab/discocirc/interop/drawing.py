"""Drawing a diagram with lambeq, on matplotlib axes of the caller's choice."""

from typing import Any

from compolab.discocirc.diagram import Diagram
from compolab.discocirc.interop.lambeq_diagrams import to_lambeq


def draw(diagram: Any, axes: Any = None, *, fontsize: int = 9) -> Any:
    """Draw one of our diagrams, or a lambeq diagram or circuit; returns the axes.

    >>> from compolab import discocirc
    >>> axes = draw(discocirc.assertion("Ann", "shed", True))
    >>> "Ann" in [label.get_text() for label in axes.texts]
    True
    """
    from lambeq.backend.drawing.mat_backend import MatBackend
    from matplotlib import pyplot

    drawable = to_lambeq(diagram) if isinstance(diagram, Diagram) else diagram
    if axes is None:
        size = (0.5 + 1.6 * len(drawable.cod), 1.5 + 0.4 * len(drawable.boxes))
        axes = pyplot.subplots(figsize=size)[1]
    pyplot.sca(axes)
    drawable.draw(
        backend=MatBackend(axis=axes), show=False, fontsize=fontsize, draw_type_labels=False
    )
    # lambeq sizes a box by its wires, not its word, so stretch the drawing and back each label.
    axes.set_aspect("auto")
    for label in axes.texts if drawable.has_frames else ():
        label.set(va="center", bbox={"boxstyle": "square,pad=0.25", "fc": "white", "lw": 0.8})
    for label in axes.texts if isinstance(diagram, Diagram) else ():
        label.set_parse_math(False)
    return axes
