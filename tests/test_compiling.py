"""A kernel is compiled again when anything that it reaches changes, and only then."""

import os
import shutil
import subprocess
import sys

from compolab.source import PACKAGE

KERNEL = """
import numpy as np
from compolab.compiling import compiled
from compolab.trial_constants import SCALE

@compiled
def part(values):
    total = 0.0
    for value in values:
        total += SCALE * value * value
    return total

@compiled
def kernel(values):
    return part(values)
"""
CALL = """
import numpy as np
from compolab.trial_kernel import kernel
print(kernel(np.random.default_rng(0).random(999)).hex(), sum(kernel.stats.cache_hits.values()))
"""


def test_an_edit_to_an_imported_file_recompiles_and_every_process_rounds_alike(tmp_path):
    package = tmp_path / "compolab"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    (package / "trial_kernel.py").write_text(KERNEL)
    variables = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}

    def call(constants):
        (package / "trial_constants.py").write_text(constants)
        command = [sys.executable, "-B", "-c", CALL]
        value, loaded = subprocess.check_output(command, env=os.environ | variables).split()
        return float.fromhex(value.decode()), int(loaded)

    first, loaded = call("SCALE = 1.0")
    assert not loaded
    assert call("SCALE = 1.0  # a comment is no change") == (first, 1)
    assert call("SCALE = 2.0") == (2 * first, 0)
