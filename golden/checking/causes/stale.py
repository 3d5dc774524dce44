"""``stale``: old data is left in cache lines or buffers, or the whole layer is another frame's."""

from collections.abc import Iterator

import numpy as np

from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence, other_axes
from ..diagnosis.orders import StreamOrder
from ..diagnosis.shape import ErrorShape, shape_of, shapes_of
from ..replay.fault import Fault
from ..result import Finding
from ..solving.inputs import reading_convolution, solved_input
from ..solving.kernels import no_weights_fit
from . import network_input

cause = Cause("stale")

_SHORTEST = 8
_DENSE = 0.2
_MOST_OF_A_MAP = 0.85
_EVERYWHERE = 0.9
_AS_CHEAP = 12
_RELATED = 0.6
_ALIKE = 0.7
_LEAST_CHANNELS = 4


def _runs_among_exact_values(evidence: Evidence) -> ErrorShape | None:
    best, errors = shape_of(evidence), int(np.count_nonzero(evidence.faulty))
    for shape in shapes_of(evidence):
        if best is None or shape.cost(errors) > best.cost(errors) + _AS_CHEAP or shape.order is None:
            continue
        is_long = shape.kind in ("lines", "runs") and shape.values >= (
            _SHORTEST // 2 if shape.period else _SHORTEST
        ) * len(shape.parts)
        is_dense = _DENSE * shape.values <= errors and shape.values <= _MOST_OF_A_MAP * evidence.output.size
        # A run of whole pixels or channels in an order that is not the dump's has likelier causes.
        if is_long and is_dense and (shape.order.is_stored or shape is best):
            return shape
    return None


@cause.solver
def left_from_an_earlier_layer(evidence: Evidence) -> Iterator[Fault]:
    shape, output = _runs_among_exact_values(evidence), evidence.output
    if shape is None or shape.order is None:
        return
    for layer, values in evidence.surroundings.earlier_tensors(evidence.site.name):
        if values.ndim == output.ndim and (values.dtype.kind == "f") != evidence.in_codes:
            right, old = shape.order.flat(output), StreamOrder(shape.order.layout, values.shape).flat(values)
            old = shape.order.shaped(np.concatenate([old[: right.size], right[old.size :]]))
            text = f"Those places still hold the output of layer {layer.label}. Flush the caches."
            yield cause.solved_output(
                text, evidence.site, np.where(shape.region(), old, output), shape.size + 2
            )


def _is_an_offset(evidence: Evidence) -> bool:
    """Old values lie on both sides of the right ones, once there are enough of them."""
    return bool(evidence.sign_of_errors(0.99, least=64))


@cause.weak_mark
def runs_of_old_values(evidence: Evidence) -> Finding | None:
    shape, best = _runs_among_exact_values(evidence), shape_of(evidence)
    if shape is None or best is None or evidence.is_only_rounding or _is_an_offset(evidence):
        return None
    # Between two dumps, runs of a constant in the reference are a fault of the reference.
    if not evidence.site.sources and np.ptp(evidence.expected[evidence.faulty]) == 0:
        return None
    if best.kind == "channels" and not (
        no_weights_fit(evidence) and _is_like_another_frame(evidence, best.parts)
    ):
        return None
    where = "" if shape is best else f" They lie {shape.words}."
    return cause.finding(
        f"Whole runs of values are wrong among exact ones.{where} "
        "That is typical of old data in cache lines or in a buffer. "
        "Flush or invalidate the caches, and wait for the transfer to end."
    )


def _correlation(a: Array, b: Array) -> float:
    return float(np.nan_to_num(np.corrcoef(a.ravel(), b.ravel())[0, 1]))


def _is_like_another_frame(evidence: Evidence, channels: Array) -> bool:
    """Whether each channel has its usual mean and spread, and is not the right one plus noise."""
    right, found = evidence.expected[:, channels], evidence.actual[:, channels]
    axes = other_axes(right)
    spread = np.sqrt(right.var(axis=axes).mean())
    if not np.isfinite(found).all() or right[:, 0].size < 16 or not spread:
        return False
    is_as_wide = _ALIKE < np.sqrt(found.var(axis=axes).mean()) / spread < 1 / _ALIKE
    means = [values.mean(axis=axes, keepdims=True) for values in (right, found)]
    is_as_high = np.sqrt(np.square(means[0] - means[1]).mean()) < max(
        0.35 * means[0].std(), 0.15 * spread * (len(channels) < _LEAST_CHANNELS)
    )
    return bool(is_as_wide and is_as_high and _correlation(right - means[0], found - means[1]) < _RELATED)


@cause.weak_mark
def right_for_another_input(evidence: Evidence) -> Finding | None:
    faulty, channels = evidence.faulty, np.flatnonzero(evidence.faulty_channels)
    if (
        faulty.ndim != 4
        or faulty.any(axis=1).mean() < _EVERYWHERE
        or len(channels) < _ALIKE * faulty.shape[1]
    ):
        return None
    inversion, solved = reading_convolution(evidence), solved_input(evidence)
    is_first = any(site.is_input for site in evidence.segment.sites)
    advice = "Look for the previous frame in a buffer or a cache."
    advice += " Check that both sides have the same input." * is_first
    if inversion and solved:
        if (
            is_first
            and _correlation(inversion.datapath.x.ravel()[solved.addresses], solved.values) > _RELATED
        ):
            return network_input.cause.finding(
                "The layer is right for an input that is like ours, but not the same. Compare the resizing "
                "and the scaling: `macc9 export` writes our input, and -i takes a .npy."
            )
        text = f"The layer is right for another input, which was solved for. {advice}"
        return cause.finding(text, suspects=() if is_first else evidence.labels)
    is_possible = len(channels) >= _LEAST_CHANNELS and (is_first or no_weights_fit(evidence))
    if not (is_possible and _is_like_another_frame(evidence, channels)):
        return None
    text = f"Each channel has its usual mean and spread, but other values, as for another input. {advice}"
    return cause.finding(text, suspects=evidence.labels)
