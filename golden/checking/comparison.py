"""Checking a dump, or arrays from a test bench, against the golden model."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..dumps import Dump, DumpOptions, pick_layers
from ..errors import Macc9Error, shorten
from ..files import StrPath
from ..network import Array, Inputs, Layer, Network, run_layers
from ..network.running import real_inputs
from .causes.from_files import dumped_inputs
from .causes.truncated import with_length_faults
from .coverage import doubts_on_dump, refusing_doubts, with_precision, with_skipped_layers
from .diagnosis.tracing import Step
from .dialects import followed_dialects, with_dialects
from .inner_values import with_inner_values
from .inquiry import Inquiry
from .measuring.reading import ABSENT, Observed, observe
from .measuring.tolerance import Tolerance
from .one_layout import read_in_one_layout
from .other_arithmetic import with_other_arithmetic
from .result import Label, Result
from .transfer_times import has_times, with_times
from .wording import notes_on

Outputs = Mapping[Any, ArrayLike] | StrPath


def check(
    network: Network,
    inputs: Inputs,
    actual: Outputs,
    *,
    atol: float = 0,
    rtol: float = 0,
    ulp: int = 0,
    layers: str | None = None,
) -> Result:
    """Compare the outputs of some or all layers with the golden model's, and name the fault.

    ``actual`` is the path of a dump, or maps a layer's number or name to its values, in CHW order (for a
    TFLite model, HWC) and of any shape.

    In a quantised network, integers are codes and floats are real values. The comparison
    is of bits, unless a tolerance is given: ``atol + rtol * |expected|``, or ``ulp`` steps. ``layers``
    is a list such as ``"0,2,4-8"``: each of these must be there, and no other is compared.
    """
    inquiry = Inquiry(Tolerance(atol, rtol, ulp))
    if isinstance(actual, str | os.PathLike):
        dump = read_in_one_layout(actual, network, DumpOptions(layers=layers), inputs)
        return check_dump(network, inputs, dump, inquiry)
    if not isinstance(actual, Mapping):
        raise Macc9Error(f"expected outputs by layer, such as {{0: values}}, found {type(actual).__name__}")
    return check_arrays(network, inputs, actual, inquiry, layers)


def check_arrays(
    network: Network,
    inputs: Inputs,
    actual: Mapping[Any, ArrayLike],
    inquiry: Inquiry,
    layers: str | None = None,
) -> Result:
    given = {find_layer(network, label): values for label, values in actual.items()}
    observed = {layer.name: Observed.given(values, layer) for layer, values in given.items()}
    if len(observed) < len(actual):
        raise Macc9Error("expected each layer once, found one both by number and by name")
    if layers is not None:
        observed = {layer.name: observed.get(layer.name, ABSENT) for layer in pick_layers(network, layers)}
    return with_skipped_layers(_check_layers(network, inputs, observed, inquiry), network)


def check_outputs(network: Network, inputs: Inputs, outputs: Mapping[str, Array]) -> Result:
    """As :func:`check`, for outputs by name that are laid out as ``run_layers`` gives them."""
    observed = {name: Observed(values) for name, values in outputs.items()}
    return with_skipped_layers(_check_layers(network, inputs, observed, Inquiry()), network)


def check_dump(network: Network, inputs: Inputs, dump: Dump, inquiry: Inquiry) -> Result:
    inquiry = replace(inquiry, more_faults=[*inquiry.more_faults, *dumped_inputs(network, dump)])
    if dump.options.signal and dump.layers and not has_times(dump):
        raise Macc9Error(f"{dump.source} is not a VCD or FST file, so --signal cannot be used")
    result = Result((), inquiry.tolerance)
    if not dump.layers and not dump.absent and dump.extras.keys() - network.tensors.keys():
        result = with_inner_values(result, network, inputs, dump)
    if not result.rows:
        result = _check_layers(network, inputs, observe(dump), inquiry, joined=dump.joined)
        result = with_length_faults(with_inner_values(result, network, inputs, dump), dump)
    if not result.match:
        _refuse_reals_as_codes(network, inputs, dump)
    if not result.match and has_times(dump):
        outputs = {
            layer.name: output for layer, output in run_layers(network, inputs) if layer.name in dump.layers
        }
        result = with_times(result, dump, outputs)
    result = replace(
        result, actual=dump.source, notes=(*notes_on(dump), *result.notes), unread=dump.scope.unread
    )
    return refusing_doubts(with_skipped_layers(result, network), doubts_on_dump(dump, network))


def _refuse_reals_as_codes(network: Network, inputs: Inputs, dump: Dump) -> None:
    """Whole numbers in a text are taken for codes, but ``%.0f`` prints real values in the same way."""
    first = next(iter(dump.layers.values()), None)
    if first is None or first.codes is None or first.length_fault or dump.options.names_a_type:
        return
    if first.contents.kind != "numbers" or first.contents.typed or not first.codes.any():
        return
    layer, codes = next(pair for pair in run_layers(network, inputs) if pair[0] is first.tensor)
    is_like_reals = np.allclose(first.codes, layer.decode(codes), rtol=0, atol=0.5)
    if (
        is_like_reals
        and np.mean(first.codes == codes) < 0.5
        and np.abs(first.codes - codes.astype(float)).max() > 1
    ):
        raise Macc9Error(
            f"{dump.source}: these are not the codes of layer {layer.label}, but they could be its real "
            "values, rounded to whole numbers. Give --type float32 if so, or --type int if they are codes"
        )


def find_layer(network: Network, label: Label) -> Layer:
    """The layer with this name or number."""
    layers, named = network.layers, network.tensors.get(str(label))
    if named is None and isinstance(label, str):
        named = next((layer for layer in layers if label in layer.aliases), None)
    if isinstance(named, Layer):
        return named
    if str(label).isdecimal() and int(label) < len(layers):
        return layers[int(label)]
    raise Macc9Error(
        f"expected a layer's number (0 to {len(layers) - 1}) or its name, such as {layers[0].name}, "
        f"found {shorten(str(label))}"
    )


def _layer_to_explain(network: Network, label: Label) -> Label:
    """It may be spelled as in ``--layers``."""
    with suppress(Macc9Error):
        layer, *others = pick_layers(network, str(label))
        return label if others else layer.label
    return label


def _check_layers(
    network: Network,
    inputs: Inputs,
    observed: Mapping[str, Observed],
    inquiry: Inquiry,
    *,
    joined: bool = False,
) -> Result:
    if not observed:
        raise Macc9Error("expected the output of at least one layer, found none")
    needed = max(layer.index for layer in network.layers if layer.name in observed) + 1
    steps = [
        with_precision(
            Step.measured(layer, expected, observed[layer.name], inquiry.tolerance), expected
        )._replace(expected=None)
        for layer, expected in islice(run_layers(network, inputs), needed)
        if layer.name in observed
    ]
    if inquiry.explain:
        inquiry = replace(
            inquiry, explain=(_layer_to_explain(network, inquiry.explain[0]), inquiry.explain[1])
        )
    rows = tuple(step.row for step in steps)
    followed = followed_dialects(network, inputs, observed, rows, inquiry.tolerance)
    if followed:
        # Later faults are best seen from the arithmetic that the design really has.
        theirs = _check_layers(followed.network, inputs, observed, inquiry, joined=joined)
        result = with_dialects(theirs, rows, followed, network.numerics.dialect)
    else:
        result = inquiry.answer(steps, network, real_inputs(network, inputs), joined=joined)
        result = with_other_arithmetic(result, network, inputs, steps, inquiry.infer_command)
    return replace(
        result,
        expected=f"{network.source} ({network.arithmetic})" if network.source else "the golden model",
    )
