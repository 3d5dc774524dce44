"""The types and packings that a file's contents could have, the most likely first."""

import math
from dataclasses import replace

import numpy as np

from ...network import Array
from ..contents import Contents, Precision
from ..options import FLOAT_BITS, MAX_WIDTH, DumpOptions
from ..storage import container_bits

_SAMPLE = 4096
_USUAL_WIDTHS = (8, 16, 32)
_LIKELY, _CERTAIN, _ENOUGH = 0.9, 0.995, 64
_SMALLEST_FLOAT32_PATTERN = 1 << 23
_WHOLE_NUMBERS = Precision(places=0, digits=7)
_USUAL_NON_NUMBERS = (0x7F800000, 0x7FC00000, 0x7FFFFFFF)


def settle_numbers(contents: Contents, options: DumpOptions, bits: int | None, *, modelled: bool) -> Contents:
    """Text does not keep 3 and 3.0 apart: ``savetxt`` prints codes as reals, and ``%g`` reals as integers."""
    data = contents.data
    if contents.kind != "numbers" or not len(data):
        return contents
    if contents.holds_reals:
        says_codes = options.type == "int" and options.fraction_bits is None
        may_be_codes = (bits is not None or not modelled) and options.type is None and not contents.typed
        if (
            (says_codes or may_be_codes)
            and _whole(data[:_SAMPLE])
            and _whole(data)
            and np.nan_to_num(data).any()
        ):
            unknown = np.isnan(data) if contents.unknown is None else np.isnan(data) | contents.unknown
            codes = np.nan_to_num(data).astype(np.int64)
            return replace(contents, data=codes, unknown=unknown if unknown.any() else None, typed=False)
    elif not contents.typed and options.pack in (None, 1):
        small = max(int(data.max()), -int(data.min())) < _SMALLEST_FLOAT32_PATTERN
        if options.type in ("float32", "float64") and small:
            return replace(
                contents, data=data.astype(np.float32), precision=contents.precision or _WHOLE_NUMBERS
            )
        if bits is None and not data.any():
            return replace(contents, data=data.astype(np.float32))
    return contents


def _whole(values: Array) -> bool:
    return bool((np.isnan(values) | ((np.abs(values) < 2.0**53) & (values == np.rint(values)))).all())


def readings(
    contents: Contents, options: DumpOptions, bits: int | None, *, modelled: bool
) -> list[DumpOptions]:
    """``bits`` is the width of the network's codes, or ``None`` if it has none."""
    if contents.holds_reals:
        narrow = options.type in ("float16", "bfloat16")
        type = options.type if narrow else contents.data.dtype.name
        return [DumpOptions(type=type, layout=options.layout, deep=options.deep)]
    if contents.kind == "words" and options.word_bits is None:
        needed = (FLOAT_BITS.get(options.type or "") or options.width or bits or 1) * (options.pack or 1)
        options = replace(options, word_bits=max(contents.bits or 1, needed))
    if options.type in FLOAT_BITS:
        return [options]
    if contents.kind == "numbers":
        return _number_readings(contents, options, bits, modelled=modelled)
    flagged = options.names_a_type
    if flagged and bits is None:
        options = replace(options, type="int")
    if not modelled and contents.kind == "bytes" and not (options.width or options.word_bits):
        options = replace(options, width=_likely_width(contents.data, options.byte_order == "big"))
    integers = _integer_readings(options if bits else replace(options, type="int"), bits)
    if flagged or (options.word_bits or 32) % 32:
        return integers
    floats = [replace(options, type="float32", width=None)]
    share, samples = _float_share(contents.data, "<>")
    # A fault in a late layer must not change how the right layers before it are read.
    is_check_txt = contents.source.lower().endswith("check.txt")
    if share >= _LIKELY or (is_check_txt and _float_share(contents.data[:_SAMPLE], "<")[0] >= _CERTAIN):
        return floats if bits is None or (share >= _CERTAIN and samples >= _ENOUGH) else floats + integers
    if options.word_bits in (None, 64):
        floats.insert(options.word_bits is None, replace(options, type="float64", width=None))
    return floats + integers if modelled and bits is None else integers + floats


def _likely_width(data: Array, is_big_endian: bool) -> int:
    """Layers leave most of their range unused. In pieces that are too narrow, the low ones fill theirs."""
    rows = data[: len(data) // 4 * 4].reshape(-1, 4)
    sample = np.ascontiguousarray(rows[:: len(rows) // _SAMPLE | 1])
    if len(data) % 2 or not sample.any():
        return 8
    used = {
        width: np.abs(sample.view(f"{'>' if is_big_endian else '<'}i{width // 8}") / 2.0**width).mean()
        for width in _USUAL_WIDTHS
    }
    return min(width for width in used if used[width] <= 1.5 * min(used.values()))


def _are_float32_patterns(contents: Contents) -> bool:
    """As ``%d`` prints the bits of a float."""
    sample = contents.data[:: len(contents) // _SAMPLE | 1]
    if sample.itemsize < 4 or int(sample.max(initial=0)) >> 32:
        return False
    return _float_share(sample.astype("<u4").view(np.uint8), "<")[0] >= _LIKELY


def _integer_readings(options: DumpOptions, bits: int | None) -> list[DumpOptions]:
    word_bits, width = options.word_bits, options.width or bits
    if width is None:
        if word_bits is None:
            return [replace(options, width=usual) for usual in (16, 8, 32)]
        if options.pack:
            return [replace(options, width=min(word_bits // options.pack, MAX_WIDTH) or 1)]
        # Lanes fill their word, so that no bit goes unread.
        widths = [word_bits] * (word_bits <= MAX_WIDTH) + [math.gcd(w, word_bits) for w in _USUAL_WIDTHS]
        return [replace(options, width=usual) for usual in dict.fromkeys(widths)]
    if options.pack:
        return [options]
    if word_bits is None:
        packed = [replace(options, word_bits=8)] if width <= 4 else []
        return [options, *packed, *(replace(options, pack=1, word_bits=w) for w in (16, 32, 64) if w > width)]
    lanes = [] if options.width else [replace(options, width=container_bits(width))]
    return [options, replace(options, pack=1), *lanes]


def _number_readings(
    contents: Contents, options: DumpOptions, bits: int | None, *, modelled: bool
) -> list[DumpOptions]:
    may_be_floats = bits is None and not options.names_a_type
    if may_be_floats and (
        (modelled and (options.pack or options.word_bits)) or _are_float32_patterns(contents)
    ):
        return [replace(options, type="float32")]
    options = replace(options, type="int")
    if (options.pack or 1) > 1 or options.word_bits:
        return [options]
    data = contents.data
    high = int(data.max(initial=0))
    if options.width:
        plain = options
    elif contents.bits:
        plain = replace(options, width=min(contents.bits, MAX_WIDTH))
    elif contents.typed:
        plain = options.over(DumpOptions(width=8 * data.itemsize, signed=data.dtype.kind == "i"))
    elif bits:
        plain = replace(options, width=bits if high < 1 << bits else container_bits(high.bit_length()))
    else:
        # Small negatives of an unsigned signal lie just below a power of two. 8 bits prove too little.
        tops = [w for w in (16, 32, 64) if 15 << (w - 4) <= high < 1 << w]
        plain = replace(options, width=tops[0] if tops else MAX_WIDTH)
    word_bits = contents.bits or (8 * data.itemsize if contents.typed else container_bits(high.bit_length()))
    packs = options.pack is None and word_bits >= 2 * (options.width or bits or MAX_WIDTH)
    return [plain, replace(options, word_bits=word_bits)] if packs else [plain]


def _float_share(data: Array, byte_orders: str) -> tuple[float, int]:
    """The share of sampled 32-bit words that are floats of an everyday size, in the better byte order."""
    if data.ndim == 2:
        data = data[:: len(data) // _SAMPLE | 1, : data.shape[1] // 4 * 4].reshape(-1)
    quads = data[: len(data) // 4 * 4].reshape(-1, 4)
    sample = np.ascontiguousarray(quads[:: len(quads) // _SAMPLE | 1])
    shares = []
    for order in byte_orders:
        patterns = sample.view(f"{order}u4")
        # Small negative integers look like NaN too, and any NaN would match any other.
        telling = (patterns >> 23 & 0xFF)[~np.isin(patterns & 0x7FFFFFFF, (0, *_USUAL_NON_NUMBERS))]
        shares.append(
            (float(np.mean((telling > 96) & (telling < 158))) if len(telling) else 1.0, len(telling))
        )
    return max(shares)
