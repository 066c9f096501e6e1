from compolab import aspects
from compolab.papers.duneau import protocol


def test_a_protocol_run_rebuilds_to_the_model_that_it_scored():
    result = protocol.run("Curriculum", "substitutivity", 3, scale=0.3, epochs=4)
    row = protocol.scores([result]).iloc[0]
    assert protocol.rebuild(result).accuracy(aspects.substitutivity(scale=0.3).test) == row["test"]
