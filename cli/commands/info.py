"""``macc9 info``"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...golden.errors import brief_names
from ..help_groups import GroupedCommand
from ..model_choice import ModelChoice
from ..options import (
    clock_option,
    fuse_option,
    json_option,
    memory_rate_option,
    model_options,
    pes_option,
    plot_option,
    preset_option,
    units_option,
)
from ..output import print_json, print_table, say

if TYPE_CHECKING:
    from ...golden.network import Layer, Network, Tensor
    from ...hw.compiler import Placement, Prediction
    from ...hw.spec import EngineConfig


def _size(network: Network, tensor: Tensor) -> str:
    """Width x height x channels, as Darknet prints them; a Caffe blob in its own order."""
    from ...golden.network import Layer

    # Some dialects store a region's cells first, but it is the same map as its input.
    if isinstance(tensor, Layer) and tensor.kind == "region":
        tensor = network.tensors[tensor.inputs[0]]
    return " x ".join(map(str, network.dump_shape(tensor) if network.batched else tensor.shape[:0:-1]))


def _input(network: Network, layer: Layer) -> str:
    sources = [network.tensors[name] for name in layer.inputs]
    previous = network.layers[layer.index - 1] if layer.index else network.inputs[0]
    if sources == [previous] and layer.kind != "route":
        return _size(network, previous)
    names = ", ".join(str(getattr(source, "label", source.name)) for source in sources)
    if len(names := brief_names(names)) < 40:
        return f"from {names}"
    return (
        f"from # {', '.join(str(getattr(one, 'index', 'input')) for one in sources)}"
        if layer.aliases
        else f"from {len(sources)} layers"
    )


def _runs_on(placement: Placement) -> tuple[str, str]:
    host_part = placement.host_part and f"; on the host: {placement.host_part}"
    return "rtl" if placement.in_rtl else "host", placement.reason + host_part


def _print_prediction(
    network: Network,
    prediction: Prediction,
    name: str,
    clock: float,
    memory_rate: float | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    if plot:
        from ...hw.compiler.chart import draw_utilization

        draw_utilization(
            network, prediction.layer_cycles, prediction.utilization(), f"{name}, predicted", plot
        )
        say(f"Drew {plot}.")
    totals = prediction.to_json()
    rate = clock * 1e6 / prediction.cycles if prediction.cycles else 0
    if as_json:
        assumed = {
            "assumed_megahertz": int(clock) if clock.is_integer() else clock,
            "memory_rate": memory_rate,
        }
        print_json({**totals, **assumed, "frames_per_second": rate})
        return
    print_table(
        (">layer", "type", ">MACs", ">cycles", ">busy", ">read kB", ">written kB", "runs on"),
        (
            (
                cost.layer.label,
                cost.layer.kind.replace("convolutional", "conv"),
                f"{cost.macs:,}" if cost.macs else "",
                f"{cost.cycles:,}" if cost.cycles else "",
                f"{prediction.utilization(cost):.1%}" if cost.macs and cost.cycles else "",
                *(f"{size / 1e3:,.1f}" if size else "" for size in (cost.read_bytes, cost.written_bytes)),
                ": ".join(_runs_on(cost.placement)).replace("rtl", "RTL", 1),
            )
            for cost in prediction.layers
        ),
    )
    memory = f" and {memory_rate:g} MB/s" if memory_rate else ""
    click.echo(
        f"\nPredicted for {name}, {prediction.config.describe()}: {prediction.cycles:,} cycles an image, "
        f"{prediction.utilization():.1%} utilisation, {totals['read_bytes'] / 1e6:,.1f} MB read, "
        f"{totals['written_bytes'] / 1e6:,.1f} MB written.\n"
        f"At an assumed {clock:g} MHz{memory} that is {rate:.1f} frames a second, without the host's layers."
    )


def _engine(network: Network, pes: int | None) -> EngineConfig | None:
    """None, with a warning, if the hardware refuses the network's formats: the table is still of use."""
    from ...golden import Macc9Error
    from ...hw.compiler import choose_config

    try:
        return choose_config(network, pes)
    except Macc9Error as error:
        if pes is not None:
            raise
        say(f"warning: {error}")
        return None


def _facts(network: Network, layer: Layer, engine: EngineConfig | None) -> dict[str, Any]:
    from ...golden import Macc9Error
    from ...hw.compiler import place

    runs_on, why = "host", "no engine has these formats"
    try:
        if engine:
            runs_on, why = _runs_on(place(layer, network.input_shapes(layer)[0], engine))
    except Macc9Error as error:
        runs_on, why = "refused", str(error).removeprefix(f"{layer.origin}: ")
    return {
        "index": layer.index,
        "name": layer.name,
        "aliases": layer.aliases,
        "inner_tensors": layer.inner_names,
        "type": layer.kind,
        "inputs": layer.inputs,
        "shape": network.dump_shape(layer),
        "format": str(layer.encoding.format) if layer.encoding else "float32",
        "macs": network.macs(layer),
        "parameters": layer.parameter_count,
        "runs_on": runs_on,
        "why": why,
    }


@click.command("info", cls=GroupedCommand)
@model_options()
@preset_option
@pes_option
@fuse_option
@units_option
@memory_rate_option
@clock_option
@plot_option
@json_option
def command(
    model: ModelChoice,
    preset: str | None,
    pes: int | None,
    fuse: bool,
    units: str | None,
    memory_rate: float | None,
    clock: float,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Print the layer table, and where each layer will run. It needs no weights.

    With --preset, --fuse, --units or --memory-rate, it predicts the accelerator's cycles and traffic.

    \b
    Examples:
      macc9 info net.cfg
      macc9 info net.tflite --preset ecp5-85f --fuse --memory-rate 600 --clock 75
    """
    network = model.for_preset(preset).outline()
    if preset is not None and pes is not None:
        raise click.UsageError(f"The preset {preset} has a fixed number of PEs. Leave out --pes or --preset")
    if fuse or (preset, units, memory_rate) != (None, None, None):
        from ...hw.compiler import choose_accelerator, predict
        from ..units import mention_units

        config = choose_accelerator(network, preset, pes, fuse=fuse, units=units)
        mention_units(network, preset, pes, fuse, units)
        prediction = predict(network, config, fuse=fuse, memory_rate=memory_rate, clock=clock)
        _print_prediction(network, prediction, preset or "the accelerator", clock, memory_rate, plot, as_json)
        return
    if plot:
        raise click.UsageError("--plot draws the prediction for a preset. Add --preset NAME")
    if click.get_current_context().get_parameter_source("clock") is not click.core.ParameterSource.DEFAULT:
        raise click.UsageError("--clock is for the accelerator's prediction. Add --preset NAME")
    engine = _engine(network, pes)
    facts = [_facts(network, layer, engine) for layer in network.layers]
    macs, count = (sum(row[key] for row in facts) for key in ("macs", "parameters"))
    if as_json:
        inputs = {tensor.name: network.dump_shape(tensor) for tensor in network.inputs}
        totals = {"macs": macs, "parameters": count, "engine": engine and engine.describe()}
        print_json({"arithmetic": network.arithmetic, "inputs": inputs, **totals, "layers": facts})
        return
    axes = "" if network.batched else " (w x h x c)"
    # Where the model's file numbers its tensors, users need both that number and the layer's.
    has_indices = all(layer.aliases and layer.aliases[0].isdecimal() for layer in network.layers)
    numbers = (">#", ">tensor")[: any(layer.aliases for layer in network.layers) + has_indices]
    formats = ("format",) * any(layer.encoding for layer in network.layers)
    print_table(
        (
            *numbers,
            "layer" if network.batched else ">layer",
            "type",
            "filters size",
            f">input{axes}",
            ">output",
            *formats,
            ">MACs",
            "runs on",
        ),
        (
            (
                *(layer.index, *layer.aliases)[: len(numbers)],
                layer.label,
                layer.kind.replace("convolutional", "conv"),
                layer.operation.describe(),
                _input(network, layer),
                _size(network, layer),
                *(row[name] for name in formats),
                f"{row['macs']:,}" if row["macs"] else "",
                f"{row['runs_on'].replace('rtl', 'RTL')}: {row['why']}",
            )
            for layer, row in zip(network.layers, facts, strict=True)
        ),
    )
    in_rtl = sum(row["runs_on"] == "rtl" for row in facts)
    click.echo(f"\n{macs:,} MACs ({2 * macs / 1e9:.3f} BFLOPs), {count:,} parameters.")
    if engine:
        click.echo(f"{in_rtl} of {len(facts)} layers run on an engine of {engine.describe()}.")
