"""Compositional models, reproduced and put to the test: DisCoCirc on bAbI 6, and CNLP."""

import sys

from compolab import released
from compolab.errors import InputError

sys.meta_path.append(released.Finder())

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]
