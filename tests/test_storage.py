import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compolab import InputError, storage

ARRAYS, HEADER = {"a": np.arange(40.0), "b": np.ones((2, 3), "f4")}, {"words": ["Zoë", 0.1]}


@given(place=st.integers(0, 10**6), bit=st.integers(0, 7))
def test_a_file_with_a_flipped_bit_is_refused_or_reads_the_same(tmp_path_factory, place, bit):
    path = tmp_path_factory.getbasetemp() / "flipped.safetensors"
    storage.save_arrays(path, ARRAYS, kind="trial", version=2, header=HEADER)
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= 1 << bit
    path.write_bytes(content)
    try:
        arrays, header = storage.load_arrays(path, kind="trial", version=2)
    except InputError as error:
        assert "flipped.safetensors: " in str(error)
    else:
        assert header == HEADER and repr(sorted(arrays.items())) == repr(sorted(ARRAYS.items()))


def test_a_zeroed_tail_is_refused(tmp_path):
    storage.save_arrays(tmp_path / "m", ARRAYS, kind="trial", version=2, header=HEADER)
    (tmp_path / "m").write_bytes((tmp_path / "m").read_bytes()[:-100] + bytes(100))
    with pytest.raises(InputError, match="wrong checksum"):
        storage.load_arrays(tmp_path / "m", kind="trial", version=2)
