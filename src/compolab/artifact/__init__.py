"""What a notebook needs around its experiment: cached jobs, data, figures and claims."""

from compolab import released
from compolab.artifact import data
from compolab.artifact.data import reported
from compolab.artifact.judge import Judge, share
from compolab.artifact.page import Page
from compolab.artifact.parallel import jobs
from compolab.artifact.style import COLOURS, colour
from compolab.artifact.verdicts import (
    verdict_above,
    verdict_below,
    verdict_near,
    verdict_share,
    weakest,
)
from compolab.intervals import difference, interval

__all__ = [
    "COLOURS",
    "Judge",
    "Page",
    "colour",
    "data",
    "difference",
    "interval",
    "jobs",
    "reported",
    "share",
    "verdict_above",
    "verdict_below",
    "verdict_near",
    "verdict_share",
    "weakest",
]
__getattr__ = released.names_of(__name__)
