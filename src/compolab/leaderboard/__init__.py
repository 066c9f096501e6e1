"""Every model here, and two that read plain text, through the same tests on the same terms."""

from compolab.leaderboard.contest import (
    ENTRIES,
    TESTS,
    compete,
    enter,
    fixtures,
    shortcuts,
    trial,
    trials,
)
from compolab.leaderboard.readers import LSTM, Transformer
from compolab.leaderboard.standings import plot, standings
from compolab.leaderboard.verbs import VerbLearner

__all__ = [
    "ENTRIES",
    "LSTM",
    "TESTS",
    "Transformer",
    "VerbLearner",
    "compete",
    "enter",
    "fixtures",
    "plot",
    "shortcuts",
    "standings",
    "trial",
    "trials",
]
