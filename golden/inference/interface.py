"""The one call: it reads the files, finds the arithmetic, writes the description and checks that."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..dumps import DumpOptions
from ..errors import Macc9Error
from ..files import StrPath, atomic_path
from ..geometry import Shape
from ..readers.description import read_description
from ..readers.description.kernel_order import KernelOrder
from .bare import infer_layer
from .completing import Completion
from .files import Given, Numbers
from .result import Inference, checked
from .shapes import Told


def infer(
    description: StrPath | None = None,
    *,
    input: Any,
    dump: Any,
    output: StrPath,
    weights: Given | None = None,
    bias: Given | None = None,
    multipliers: Given | None = None,
    shifts: Given | None = None,
    input_type: str | None = None,
    weight_type: str | None = None,
    bias_type: str | None = None,
    multiplier_type: str | None = None,
    input_shape: Shape | None = None,
    weight_shape: Shape | None = None,
    weight_layout: str | None = None,
    stride: int | Shape | None = None,
    padding: int | Shape | None = None,
    dump_options: DumpOptions | None = None,
    redo: bool = False,
    on_progress: Callable[[int, int, str], None] = lambda done, total, note: None,
) -> Inference:
    """Find the arithmetic that gives ``dump``, and write it to ``output`` as a description.

    Give either a ``description`` whose arithmetic is open, or the ``weights`` and other tables of one layer.
    Each array is a file in any dump form, or an array of codes. The arguments are the flags of
    ``macc9 infer``. If nothing fits, ``output`` has the nearest arithmetic and the result does not ``match``.
    """
    output, options = Path(output), dump_options or DumpOptions()
    if output.suffix.lower() != ".toml":
        raise Macc9Error(f"{output}: the output is a description, so its name must end in .toml")
    tables = {"weights": weights, "bias": bias, "multipliers": multipliers, "shifts": shifts}
    types = {"input": input_type, "weights": weight_type, "bias": bias_type, "multipliers": multiplier_type}
    if description is not None:
        others = (
            *tables.values(),
            *types.values(),
            input_shape,
            weight_shape,
            weight_layout,
            stride,
            padding,
        )
        if any(one is not None for one in others):
            raise Macc9Error(
                f"{description} names its own tables, types and shapes. Give either it, or --weights"
            )
        return Completion(Path(description), input, dump, options, redo).write(output, on_progress)
    if weights is None or redo:
        raise Macc9Error(
            "give a description to complete, or one layer's --weights" + " without --redo" * redo
        )
    if options.layout and str(options.layout) not in ("chw", "hwc"):
        raise Macc9Error(f"bare arrays must be chw or hwc. For {options.layout}, write a description")
    if weight_layout and (KernelOrder.parse(weight_layout).has_tiles and not weight_shape):
        raise Macc9Error("weights in tiles need --weight-shape")
    if weight_shape and len(weight_shape) not in (2, 4):
        raise Macc9Error("--weight-shape: expected filters, channels, rows and columns")
    if input_shape and len(input_shape) not in (1, 3, 4):
        raise Macc9Error("--input-shape: expected channels, rows and columns")
    told = Told(
        input_shape=input_shape if len(input_shape or ()) > 1 else None,
        weight_shape=weight_shape if len(weight_shape or ()) > 2 else None,
        layout=options.layout.order if options.layout else None,
        weight_layout=weight_layout and weight_layout.strip().lower(),
        stride=_repeated("--stride", stride, 2),  # type: ignore[arg-type]
        padding=_repeated("--padding", padding, 4),
    )
    shared = DumpOptions(radix=options.radix, byte_order=options.byte_order)
    # Another input may need more bits than this one does.
    given = {"input": Numbers("input", input, input_type, shared, 16)}
    given |= {
        role: Numbers(role, one, types.get(role), shared, 8)
        for role, one in tables.items()
        if one is not None
    }
    given["dump"] = Numbers("dump", dump, None, replace(options, layout=None), 8)
    tables_path = output.with_name(f"{output.stem}.tables.npz")
    written = infer_layer(given, told, output.parent, tables_path.name)
    with atomic_path(output) as scratch:
        scratch.write_text(written.text, encoding="utf-8")
        if written.arrays:
            with atomic_path(tables_path) as tables_scratch:
                np.savez(tables_scratch, **written.arrays)  # type: ignore[arg-type]
    network = read_description(output)
    result = replace(checked(network, written.x, written.outputs, [written.layer]), skipped_layers=())
    return Inference(output, (written.layer,), network, result)


def _repeated(flag: str, value: int | Shape | None, count: int) -> Shape | None:
    if value is None:
        return None
    numbers = (value,) if isinstance(value, int) else tuple(value)
    if not numbers or count % len(numbers) or min(numbers) < (count == 2):
        raise Macc9Error(f"{flag}: expected 1 to {count} numbers from {int(count == 2)} up, found {numbers}")
    return numbers * (count // len(numbers))
