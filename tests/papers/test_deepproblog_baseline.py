import pytest

from compolab import artifact, cnlp
from compolab.papers.tran import deepproblog_baseline, digits, timing


@pytest.mark.skipif(not deepproblog_baseline.available(), reason="DeepProbLog is optional")
def test_deepproblog_and_cnlp_get_as_many_sums_right_with_one_network():
    digit = digits.digit_predicate().load(artifact.data.shipped("models/digit.safetensors"))
    program = cnlp.Program.read(artifact.data.shipped("programs/addition.pl")).bind("digit", digit)
    program.add_facts("sum1", digits.sum_facts(1))
    pixels, labels = (part[:40].copy() for part in artifact.data.mnist("test"))
    labels[0] = 0  # it shows a 7, so both must miss one sum
    ours = timing.time_cnlp(program, digit, (pixels, labels), 1, queries=20, repeats=1)
    theirs = timing.time_deepproblog(digit, (pixels, labels), 1, best_class=True, limit=60)
    assert theirs["queries finished"] == 20
    assert 15 < theirs["right"] == round(20 * ours["accuracy"]) < 20
