import pytest
from hypothesis import given
from hypothesis import strategies as st

from compolab import InputError
from compolab.artifact.parameters import Typed, assignments

CELL = "FOLDER = ''\nRENEW: bool = False\nRATE = 0.1\nSIZES = [1, 2]\nOTHER = None\nA, B = 1, 2"


def received(name, value):
    names = {}
    exec(assignments("90_x.ipynb", [CELL], {name: value}), names)
    return names[name]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("FOLDER", "2024.10", "2024.10"),
        ("FOLDER", "None", "None"),
        ("FOLDER", r"C:\new\{data}", r"C:\new\{data}"),
        ("RENEW", "false", False),
        ("RENEW", "True", True),
        ("RATE", "1e-3", 0.001),
        ("RATE", "1e999", float("inf")),
        ("SIZES", "(2, 2)", (2, 2)),
        ("SIZES", "{1: {3}}", {1: {3}}),
        ("OTHER", "mish", "mish"),
        ("B", "7", 7),
    ],
)
def test_a_value_arrives_as_it_was_typed(name, text, value):
    assert repr(received(name, Typed(text))) == repr(value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("RENEW", Typed("no")), ("RATE", Typed("007")), ("RATE", Typed("1/3"))],
        *[("SIZES", Typed("[1, 2")), ("SIZES", Typed("3")), ("OTHER", range(3))],
    ],
)
def test_a_value_that_would_arrive_as_another_is_refused(name, value):
    with pytest.raises(InputError, match=f"90_x.ipynb, parameter {name}: "):
        received(name, value)


@given(st.text().filter(lambda text: not {"'", '"'} & set(text)))
def test_text_stays_text(text):
    assert received("FOLDER", Typed(text)) == text
