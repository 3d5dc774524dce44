import pytest
from amaranth import signed
from amaranth.lib import data

from macc9.hw.spec.command import pack

LAYOUT = data.StructLayout({"count": 3, "flag": 1, "offset": signed(4)})


def test_fields_are_packed_from_bit_0_and_one_left_out_is_zero():
    assert pack(LAYOUT, {"count": 7, "offset": -8}) == 0b1000_0_111


@pytest.mark.parametrize("values", [{"count": 8}, {"count": -1}, {"offset": 8}, {"offset": -9}, {"cuont": 1}])
def test_a_value_that_does_not_fit_or_a_misspelt_name_is_an_error(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        pack(LAYOUT, values)
