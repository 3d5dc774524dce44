import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import FLOAT32, Encoding, parse_arithmetic, parse_format
from support.paths import DATA


def test_casts_equal_those_of_the_xilinx_headers():
    with (DATA / "fixed-point/casts.csv").open() as file:
        rows = list(csv.DictReader(file))
    modes = {(row["quantization"], row["overflow"]) for row in rows}
    assert len(modes) == 28
    source = parse_format("ap_fixed<24,8>")
    for rounding, overflow in modes:
        given, expected = np.array(
            [
                (r["input"], r["output"])
                for r in rows
                if (r["quantization"], r["overflow"]) == (rounding, overflow)
            ],
            float,
        ).T
        encoding = Encoding.of(parse_format(f"ap_fixed<6,4,{rounding},{overflow}>"))
        np.testing.assert_array_equal(encoding.decode(encoding.encode(given)), expected)
        from_codes = encoding.format.cast(Encoding.of(source).encode(given), source)
        np.testing.assert_array_equal(encoding.decode(from_codes), expected)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("INT8", "int8"),
        ("int8<ap_rnd,ap_sat>", "int8"),
        ("int12<AP_TRN>", "int12<AP_TRN,AP_SAT>"),
        (" ap_fixed< 16, 6 > ", "ap_fixed<16,6>"),
        ("ap_fixed<8,-2,AP_RND>", "ap_fixed<8,-2,AP_RND,AP_WRAP>"),
        ("ap_fixed<8,3,AP_RND,AP_SAT,0>", "ap_fixed<8,3,AP_RND,AP_SAT>"),
        ("Float32", "float32"),
    ],
)
def test_names_are_read_as_people_type_them(typed, name):
    assert str(parse_format(typed)) == name
    assert parse_format(name) == parse_format(typed)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["itn8"], "Did you mean int8"),
        (["uint8", "uint8"], "expected signed weights"),
        (["ap_fixed"], "Quote the name"),
        (["ap_fixed<16>"], "unknown format"),
        (["int8<8,3>"], "unknown format"),
        (["ap_fixed<8,3,AP_SAT>"], "expected the rounding mode"),
        (["ap_fixed<8,3,AP_RND,AP_WRAP_SM>"], "expected the overflow mode"),
        (["ap_fixed<8,3,AP_RND,AP_WRAP,1>"], "saturation bits"),
        (["ap_fixed<0,0>"], "1 to 64 bits"),
        (["ap_fixed<40,8>"], "at most 32 bits"),
        (["int3"], "int4 to int16"),
        (["int8", "int17"], "weights of int4 to int16"),
        (["int8", None, "int12"], "int16 to int48"),
        (["int8", "ap_fixed<8,2>"], "all intN or all ap_fixed"),
        (["float32", "int8"], "all float32 or all fixed point"),
    ],
)
def test_bad_names_say_what_is_wrong(names, message):
    with pytest.raises(Macc9Error, match=message):
        parse_arithmetic(*names)


@given(
    st.sampled_from(["int8", "ap_fixed<8,3,AP_RND,AP_SAT>"]),
    st.integers(0, 27),
    st.text("<>,-09_ ٣", max_size=3),
)
def test_any_name_is_refused_or_reads_back(name, place, noise):
    try:
        format = parse_format(name[:place] + noise + name[place + 1 :])
    except Macc9Error as error:
        assert "expected" in str(error)
    else:
        assert parse_format(str(format)) == format


def test_defaults():
    assert parse_arithmetic("float32") is FLOAT32
    assert str(parse_arithmetic("int8")) == "int8 data, int8 weights, int32 accumulator"
    assert str(parse_arithmetic("int16", "int8")) == "int16 data, int8 weights, int40 accumulator"
    assert parse_arithmetic("ap_fixed<16,6>").accumulator == parse_format("ap_fixed<16,6>")


@pytest.mark.parametrize(
    ("accumulator", "matters"),
    [
        ("ap_fixed<16,6>", False),
        ("ap_fixed<16,6,AP_RND>", False),
        ("ap_fixed<16,6,AP_RND_CONV>", True),
        ("ap_fixed<32,12,AP_RND_CONV>", False),
        ("ap_fixed<32,12,AP_TRN,AP_SAT>", True),
    ],
)
def test_order_of_the_sum(accumulator, matters):
    assert parse_arithmetic("ap_fixed<16,6>", None, accumulator).order_matters == matters
