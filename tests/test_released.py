"""Every import path of an earlier release still leads to its object."""

import importlib
import subprocess
import sys

import pytest

from compolab import released


@pytest.mark.parametrize(("old", "new"), released.MOVED.items())
def test_a_moved_name_is_the_object_at_its_new_place(old, new):
    place, _, member = new.partition(":")
    module = importlib.import_module(f"compolab.{place}")
    parent, _, name = f"compolab.{old}".rpartition(".")
    found = getattr(importlib.import_module(parent), name)
    assert found is (getattr(module, member) if member else module)
    assert member or importlib.import_module(f"compolab.{old}") is module


def test_old_imports_work_as_the_first_thing_that_a_program_does():
    code = """
from compolab.cnlp.digits import sum_facts
from compolab.cnlp import *
from compolab.cnlp import scenes, networks
import compolab.discocirc.protocol
print(digit_predicate.__name__, len(scenes.TYPES), networks.LeNet.__name__)
print(compolab.discocirc.protocol.model("Linear").dimension, hasattr(networks, "other"))"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["digit_predicate", "11", "LeNet", "36", "False"]
