"""The flags that say how a dump stores its values. Importing this file must stay cheap."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import click

from .help_groups import LOGS, STORAGE, WAVEFORMS, Command, group

_OPTIONS = {
    "layers": click.option(
        "--layers",
        "--layer",
        metavar="LIST",
        help="The layers in the dump, such as 0,2,4-8, conv, last or all.",
    ),
    "form": click.option(
        "--form",
        type=str.lower,
        metavar="FORM",
        help="The kind of file, if its name does not say: bin, hex, text, coe, mif, c, npy or npz.",
    ),
    "type": click.option(
        "--type",
        "--dtype",
        metavar="TYPE",
        help="A value's type: float32, float16, int8, uint16, 'ap_fixed<W,I>'...",
    ),
    "width": click.option("--width", type=int, metavar="BITS", help="The width of an integer value."),
    "signed": click.option(
        "--signed/--unsigned", default=None, help="Whether integers are two's complement."
    ),
    "fraction_bits": click.option(
        "--fraction-bits",
        "--frac",
        type=int,
        metavar="BITS",
        help="Bits below the binary point. Without it, integers are a quantised model's codes.",
    ),
    "byte_order": click.option(
        "--byte-order",
        type=click.Choice(("little", "big"), case_sensitive=False),
        help="The order of bytes in a value.  [default: little]",
    ),
    "layout": click.option(
        "--layout",
        metavar="ORDER",
        help="chw, hwc, chw32 (channels in blocks of 32) or hwc8 (padded to 8).  [default: chw; TFLite: hwc]",
    ),
    "row_length": click.option(
        "--row-length",
        "--line-stride",
        type=int,
        metavar="PIXELS",
        help="Each row is padded to this length, or to a multiple of it.",
    ),
    "pack": click.option("--pack", type=int, metavar="N", help="The number of values in each memory word."),
    "word_bits": click.option("--word-bits", type=int, metavar="BITS", help="The width of a memory word."),
    "lane_order": click.option(
        "--lane-order",
        type=click.Choice(("lsb", "msb"), case_sensitive=False),
        help="The end of a packed word that holds its first value.  [default: lsb]",
    ),
    "radix": click.option(
        "--radix", type=click.Choice((2, 8, 10, 16)), help="The base of a text file's numbers."
    ),
    "line": click.option(
        "--line",
        metavar="PATTERN",
        help="What the lines with values look like, such as 't={} out[{index}]={value}'.",
    ),
    "column": click.option(
        "--column", metavar="NAME", help="The column of a table to read: its name, its number from 1, or all."
    ),
    "index_column": click.option(
        "--index-column", metavar="NAME", help="The column that holds each value's index or address."
    ),
    "where": click.option(
        "--where",
        metavar="NAME=VALUE",
        help="Read only the rows that have these values, such as valid=1,ready=1.",
    ),
    "signal": click.option(
        "--signal", metavar="NAME", help="The data signal in a VCD or FST file, or several: a,b,c."
    ),
    "clock": click.option("--clock", metavar="NAME", help="The clock signal.  [default: by its name]"),
    "valid": click.option(
        "--valid",
        metavar="NAME",
        help="The valid signal, '!NAME' if it is active low, or none.  [default: by its name]",
    ),
    "ready": click.option("--ready", metavar="NAME", help="The ready signal, written like --valid."),
    "reset": click.option(
        "--reset", metavar="NAME", help="The reset signal. Only the part after the last reset is read."
    ),
    "time": click.option("--time", metavar="FROM:TO", help="Read only this time span, such as 200ns:1.5us."),
    "deep": click.option(
        "--deep",
        is_flag=True,
        help="Ignore zeros and X after the last layer, for a memory that is larger than its contents.",
    ),
}
_HEADINGS = {
    **dict.fromkeys(("line", "column", "index_column", "where"), LOGS),
    **dict.fromkeys(("signal", "clock", "valid", "ready", "reset", "time"), WAVEFORMS),
}


def dump_options(*, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """The flags, passed as one ``dump_options: DumpOptions``. ``without`` names those to leave out.

    The other flags that choose what to read from a file are left out with ``column``.
    """
    left_out = {*without, *(_HEADINGS if "column" in without else ())}
    names = [name for name in _OPTIONS if name not in left_out]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**given: Any) -> Any:
            from ..golden.dumps import DumpOptions

            options = DumpOptions.parse(**{name: given.pop(name) for name in names})
            return command(dump_options=options, **given)

        for name in reversed(names):
            group(_HEADINGS.get(name, STORAGE), _OPTIONS[name])(collect)
        return collect

    return decorate
