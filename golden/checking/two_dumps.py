"""Comparing two dumps, with as much of the model as the user has."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..dumps import Dump, DumpLayer, DumpOptions, read_pair
from ..dumps.naming import is_named_like_a_layer
from ..dumps.reading.reader import options_beside
from ..errors import Macc9Error
from ..files import StrPath
from ..network import Array, Inputs, Network, Tensor, placeholder
from ..network.running import real_inputs, with_batch
from .causes.truncated import with_length_faults
from .coverage import refusing_doubts, with_precision, with_skipped_layers
from .diagnosis.tracing import Step
from .inquiry import Inquiry
from .measuring.precision import AS_FLOAT32
from .measuring.reading import Observed, Reading, observe
from .measuring.tolerance import Tolerance
from .one_layout import read_in_one_layout
from .pairing import doubts_on_pairs, notes_on_pairs, pair_layers, refuse_codes_beside_reals, unpaired
from .result import Label, Result
from .transfer_times import has_times, with_times
from .wording import notes_on


def compare(
    expected: StrPath,
    actual: StrPath,
    network: Network | None = None,
    inputs: Inputs | None = None,
    *,
    atol: float = 0,
    rtol: float = 0,
    ulp: int = 0,
    layers: str | None = None,
) -> Result:
    """Compare the dumps at two paths. Tolerances and ``layers`` are those of :func:`check`.

    With a ``network`` that has weights, each layer is recomputed from the one before to name its
    fault, and with ``inputs`` the first one too.
    """
    return compare_files(
        expected, actual, network, inputs, DumpOptions(layers=layers), Inquiry(Tolerance(atol, rtol, ulp))
    )


def compare_files(
    expected: StrPath,
    actual: StrPath,
    network: Network | None,
    inputs: Inputs | None,
    options: DumpOptions,
    inquiry: Inquiry,
) -> Result:
    def read(network: Network | None) -> tuple[Dump, Dump]:
        if network is None:
            return read_pair(expected, actual, options=options, on_progress=inquiry.on_progress)
        first, second = (
            read_in_one_layout(path, network, options_beside(path, options), inputs, inquiry.on_progress)
            for path in (expected, actual)
        )
        return first, second

    dumps = read(network)
    if network and inputs is None and (batch := _other_batch(network, dumps)):
        network = with_batch(
            network, {one.name: placeholder((batch, *one.shape[1:])) for one in network.inputs}
        )
        dumps = read(network)
    result = _either_way(*dumps, inquiry, network, inputs)
    return with_times(result, next(filter(has_times, reversed(dumps)), dumps[1]), {})


def _other_batch(network: Network, dumps: Sequence[Dump]) -> int | None:
    """The number of images in the longer dump, if neither has as many as the model declares."""
    if not all(dump.length_fault and dump.layers for dump in dumps):
        return None
    batches = (
        sum(layer.found for layer in dump.layers.values())
        / sum(math.prod(network.tensors[name].shape[1:]) for name in (*dump.layers, *dump.absent))
        for dump in dumps
    )
    batch = max(batches)
    return int(batch) if batch.is_integer() else None


def _either_way(
    first: Dump, second: Dump, inquiry: Inquiry, network: Network | None, inputs: Inputs | None
) -> Result:
    """``first`` is the reference, unless it is cut short or a fault shows only the other way round."""
    notes = [*notes_on(first), *notes_on(second)]
    known = real_inputs(network, inputs) if network and inputs is not None else {}

    def against(reference: Dump, other: Dump) -> Result:
        result = _one_way(reference, other, inquiry, network, known)
        is_sure = (
            first.length_fault
            or _has_unwritten(first)
            or any(row.confidence == "confirmed" for row in result.rows)
        )
        blame = f"the fault {'is' if is_sure else 'seems to be'} in {first.source}"
        swap = [f"Took {second.source} for the reference: {blame}."] * (other is first)
        return replace(result, notes=tuple(dict.fromkeys([*notes, *result.notes, *swap])))

    if (first.length_fault or _has_unwritten(first)) and not (second.length_fault or _has_unwritten(second)):
        return against(second, first)
    result = against(first, second)
    can_recompute = network is not None and network.has_weights
    if result.match or second.length_fault or (_blame(result)[-1] and not can_recompute):
        return result
    return max(result, against(second, first), key=_blame)


def _has_unwritten(dump: Dump) -> bool:
    return any(layer.unwritten is not None for layer in dump.layers.values())


def _blame(result: Result) -> tuple[bool, int, bool]:
    """Higher for a real fault than for rounding, then for an earlier one, then for one with a name."""
    row = result.first_fault or next((row for row in result.rows if row.finding), None)
    if row is None:
        return False, -len(result.rows), False
    return row is result.first_fault, -result.rows.index(row), row.cause != "unknown"


def _one_way(
    first: Dump, second: Dump, inquiry: Inquiry, network: Network | None, known: Mapping[str, Array]
) -> Result:
    if first.length_fault and first.length_fault.kind == "empty":
        raise Macc9Error(f"{first.source}: expected values to compare with, found that the dump is empty")
    theirs, tolerance = observe(second), inquiry.tolerance
    pairs = pair_layers(first, second, theirs)
    steps = [
        _step(first.layers[name], second.layers.get(other), theirs[other], tolerance)
        for name, other in pairs.items()
    ]
    if all(step.row.match for step in steps):
        shared = [
            (first.extras[name], other) for name, other in second.extras.items() if name in first.extras
        ]
        extras = (_step(ours, other, Observed.of(other), tolerance) for ours, other in shared)
        steps += [step for step in extras if not step.row.match]
    result = with_length_faults(inquiry.answer(steps, network, known, joined=second.joined), first, second)
    if not network:
        refuse_codes_beside_reals(result, first, second)
        if first.options.layout and result.first_mismatch and result.first_mismatch.cause == "layout":
            raise Macc9Error(
                "the dumps differ in their layout, and --layout can be applied only with --model"
            )
    ours, others = unpaired(first, second, pairs)
    if network:
        result = with_skipped_layers(result, network)
        alone = [name for name in (*ours, *others) if name not in first.layers and name not in second.layers]
    else:
        # With no model, the names have to tell which of the arrays that were not compared are layers.
        left_out = first.scope.left_out or second.scope.left_out
        unused = dict.fromkeys([*ours, *others, *left_out])
        skipped = [name for name in unused if is_named_like_a_layer(name) or name in left_out]
        result = replace(result, skipped_layers=tuple(map(_label, skipped)))
        alone = [name for name in unused if name not in skipped]
    result = replace(
        result,
        expected=first.source,
        actual=second.source,
        notes=(*notes_on_pairs(pairs), *result.notes),
        unread=tuple(dict.fromkeys(first.scope.unread + second.scope.unread)),
        unpaired=tuple(alone),
    )
    return refusing_doubts(result, doubts_on_pairs(first, second, pairs, network))


def _label(name: str) -> Label:
    number = re.fullmatch(r"layer_([0-9]{2,9})", name)
    return int(number[1]) if number else name


def _step(layer: DumpLayer, other: DumpLayer | None, observed: Observed, tolerance: Tolerance) -> Step:
    own, tensor = Observed.of(layer), layer.tensor or Tensor(name=layer.name, shape=layer.shape)
    expected = _as_output(layer, tensor, own) if layer.tensor else _as_tensor(layer, other or layer, own)
    if own.unknown is not None and own.values.size == observed.values.size:
        # An X is no value, so nothing matches it: not a NaN, and not another X.
        theirs = False if observed.unknown is None else observed.unknown.ravel()
        observed = replace(observed, unknown=own.unknown.ravel() | theirs)
    # Equal values print alike, so the same precision allows nothing, except against a recomputed layer.
    print_alike = own.precisions == observed.precisions
    if not print_alike:
        observed = replace(observed, precisions=observed.precisions + own.precisions)
    compared = replace(observed, precisions=()) if print_alike and not tensor.encoding else observed
    step = Step.measured(tensor, expected, compared, tolerance)
    step = step._replace(reading=Reading(observed, expected, tensor.encoding))
    step = with_precision(step, expected, is_reference_exact=not own.precisions)
    is_narrowed = expected.dtype == np.float32 != own.values.dtype and own.values.dtype.kind == "f"
    if (
        step.row.match
        and is_narrowed
        and not np.array_equal(own.values.ravel(), expected.ravel(), equal_nan=True)
    ):
        step = step._replace(row=replace(step.row, precision=step.row.precision or AS_FLOAT32))
    return step if layer.tensor else step._replace(row=replace(step.row, layer=_label(layer.name)))


def _as_output(layer: DumpLayer, tensor: Tensor, own: Observed) -> Array:
    """The layer as the golden model would give it."""
    shape = layer.shape if own.values.size == np.prod(layer.shape) else (1, own.values.size)
    like = np.broadcast_to(np.float32(0), shape)
    values = Reading(own, like, tensor.encoding).values.reshape(shape)
    return _whole(values) if tensor.encoding else values


@np.errstate(over="ignore")
def _as_tensor(layer: DumpLayer, other: DumpLayer, own: Observed) -> Array:
    """With a batch axis, in the shape and the type of whichever dump records more."""
    values = own.values
    if math.prod(other.shape) == values.size and values.ndim < len(other.shape):
        values = values.reshape(other.shape)
    values = values if values.ndim == 4 else np.atleast_1d(values)[None]
    if all(one.storage.is_integer and not one.storage.fraction_bits for one in (layer, other)):
        return _whole(values)
    return values.astype(np.float32, copy=False) if other.values.dtype == np.float32 else values


def _whole(values: Array) -> Array:
    return values if values.dtype.kind != "f" or np.any(values % 1) else values.astype(np.int64)
