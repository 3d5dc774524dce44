import re

import pytest

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import parse_arithmetic
from macc9.hw.spec import EngineConfig, command_fields
from support.paths import ROOT

INT8, INT16 = parse_arithmetic("int8"), parse_arithmetic("int16")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pes": 0}, "1 to 256 PEs, found 0"),
        ({"pes": 257}, "1 to 256 PEs, found 257"),
        ({"pes": 4, "lanes": 2}, "expected 1 lane, found 2"),
        ({"arithmetic": INT8, "pes": 8, "lanes": 3}, "lanes that divide the 8 PEs"),
        ({"tile": 100}, "tile to be a power of two"),
        ({"line": 1 << 17}, "to 65536, found 131072"),
        ({"beat_bits": 48}, "beat_bits to be a power of two"),
        ({"finishers": 4}, "from 1 to 2, found 4"),
        ({"arithmetic": INT8, "ways": 3}, "ways to be a power of two from 1 to 8, found 3"),
        ({"arithmetic": INT8, "pes": 12, "lanes": 3, "ways": 2}, "3 lanes times 2 ways, found 4 filters"),
        ({"arithmetic": INT8, "paired": True, "ways": 2}, "2 ways need more than 1 lane"),
        ({"float_stages": 0}, "1 to 3 float stages"),
        ({"arithmetic": INT16, "paired": True}, "at most 8 bits"),
        ({"arithmetic": INT8, "pes": 3, "paired": True}, "an even number of filters"),
        ({"arithmetic": parse_arithmetic("int8", None, "int20<AP_TRN,AP_SAT>")}, "order of the sum"),
    ],
)
def test_an_impossible_engine_is_refused(options, message):
    with pytest.raises(Macc9Error, match=message):
        EngineConfig(**options)


@pytest.mark.parametrize(
    "config",
    [EngineConfig(), EngineConfig(INT8, ways=4, keeps_input=True, output_pool=True)],
    ids=["float", "int8"],
)
def test_the_manual_lists_the_fields_of_a_command_in_order(config):
    section = (ROOT / "docs/hardware.md").read_text(encoding="utf-8").split("### Commands")[1].split("###")[0]
    optional = (ROOT / "docs/units.md").read_text(encoding="utf-8").split("## Fields of the commands")[1]
    first_cells = " ".join(
        line.split("|")[column]
        for text, column in ((section, 1), (optional, 2))
        for line in text.splitlines()
        if line.startswith("| `")
    )
    fields = list(command_fields(config))
    assert [name for name in re.findall(r"\w+", first_cells) if name in fields] == fields
