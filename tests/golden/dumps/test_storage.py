import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macc9.golden import Macc9Error
from macc9.golden.dumps import DumpOptions
from macc9.golden.dumps.contents import Contents
from macc9.golden.dumps.storage import Storage


@given(st.data(), st.integers(1, 64), st.integers(1, 5), st.booleans(), st.booleans(), st.booleans())
def test_words_match_python_integers(data, width, pack, signed, big, msb):
    low = -(1 << width - 1) if signed else 0
    values = data.draw(
        st.lists(st.integers(low, low + (1 << width) - 1), min_size=2 * pack, max_size=2 * pack)
    )
    order = "big" if big else "little"
    options = DumpOptions(
        width=width, signed=signed, pack=pack, byte_order=order, lane_order="msb" if msb else "lsb"
    )
    storage = Storage.of(options, width, binary=True)
    expected = b""
    for lanes in (values[:pack], values[pack:]):
        word = sum(v % (1 << width) << width * i for i, v in enumerate(lanes[::-1] if msb else lanes))
        expected += (word if pack > 1 else lanes[0] % (1 << storage.word_bits)).to_bytes(
            storage.word_bytes, order
        )
    assert storage.to_words(np.array(values, storage.dtype)).tobytes() == expected
    contents = Contents(name="", source="", kind="bytes", data=np.frombuffer(expected, np.uint8))
    assert storage.from_contents(contents)[0].tolist() == values


def test_bfloat16_rounds_to_even():
    values = np.array([1.0, 1 + 2**-8, 1 + 3 * 2**-8, -np.inf, np.nan], np.float32)
    words = Storage(type="bfloat16", width=16, word_bits=16).to_unsigned(values)
    assert words.tolist() == [0x3F80, 0x3F80, 0x3F82, 0xFF80, 0x7FC0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("UInt8", DumpOptions(type="int", signed=False, width=8)),
        ("int16_t", DumpOptions(type="int", signed=True, width=16)),
        ("fp16", DumpOptions(type="float16")),
        ("ap_fixed<16, 6>", DumpOptions(type="int", signed=True, width=16, fraction_bits=10)),
        ("ap_ufixed<8,0,AP_RND>", DumpOptions(type="int", signed=False, width=8, fraction_bits=8)),
    ],
)
def test_type_names(name, expected):
    assert DumpOptions.parse(type=name) == expected


@pytest.mark.parametrize(
    "flags",
    [{"type": "int65"}, {"type": "quad"}, {"pack": 0}, {"radix": 3}, {"type": "float32", "fraction_bits": 3}],
)
def test_bad_options_are_refused(flags):
    with pytest.raises(Macc9Error, match="expected"):
        DumpOptions.parse(**flags)
