"""A picture is legible: each label lies in its box, and none touches another."""

from itertools import combinations

import pytest
from matplotlib import pyplot

from compolab import babi, discocirc


@pytest.mark.parametrize("depth", [2, 8, 20])
@pytest.mark.parametrize("size", [None, (4, 3)])
def test_labels_fit_their_boxes_and_never_touch(depth, size):
    question = discocirc.question_diagram(babi.generate([depth], 1, seed=depth)[0])
    given = pyplot.subplots(figsize=size, dpi=400)[1] if size else None
    axes = discocirc.draw(question.story, given, assertion=question.no)
    axes.figure.canvas.draw()
    nouns = {wire.noun for wire in question.story.wires}
    labels = [(text.get_text(), text.get_window_extent()) for text in axes.texts]
    boxes = [patch.get_window_extent() for patch in axes.patches]
    assert nouns < {text for text, _ in labels}
    assert not any(a.overlaps(b) for (_, a), (_, b) in combinations(labels, 2))
    for text, place in labels:
        if text.removesuffix(" †") not in nouns:
            assert any(all(box.contains(*corner) for corner in place.corners()) for box in boxes)
    if not size:
        assert min(text.get_fontsize() for text in axes.texts) == pytest.approx(9, abs=0.1)
    pyplot.close(axes.figure)


def test_a_noun_is_drawn_as_typed():
    wire = discocirc.Wire(r"$\foo$", "thing")
    axes = discocirc.draw(discocirc.Diagram.of(discocirc.Box("_costs $", [wire])))
    axes.figure.canvas.draw()
    assert [text.get_text() for text in axes.texts] == [r"$\foo$", "_costs $"]
    pyplot.close(axes.figure)
