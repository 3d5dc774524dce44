"""``batch-norm``: each channel has another gain."""

from dataclasses import replace

import numpy as np

from ...layers import Convolution
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import FloatDatapath
from ..result import Finding
from ..solving.lines import fit_line
from ..wording import format_span

cause = Cause("batch-norm", is_subtle=True)

_EPSILONS = {
    (1e-5, True): "sqrt(variance + 1e-5), as in AlexeyAB's Darknet, Caffe and PyTorch (see --dialect)",
    (1e-6, False): "sqrt(variance) + 1e-6, as in yolo2_light and pjreddie's Darknet (see --dialect)",
    (1e-6, True): "sqrt(variance + 1e-6)",
    (1e-5, False): "sqrt(variance) + 1e-5",
    (1e-4, True): "sqrt(variance + 1e-4)",
    (1e-3, True): "sqrt(variance + 1e-3), as in Keras",
    (0.0, False): "sqrt(variance), with no epsilon",
}


@cause.in_model("Batch norm divides by {epsilon}.", epsilon=_EPSILONS)
def other_epsilon(layer: Convolution, epsilon: tuple[float, bool]) -> Convolution | None:
    norm = layer.norm
    if norm is None or (norm.epsilon, norm.inside_root) == epsilon:
        return None
    return replace(layer, norm=replace(norm, epsilon=epsilon[0], inside_root=epsilon[1]))


@cause.in_model(
    "Batch norm is not fused into the {part}, nor applied afterwards.",
    part=("weights and bias", "weights", "bias"),
)
def left_out(layer: Convolution, part: str) -> Convolution | None:
    if layer.norm is None:
        return None
    weights, bias = layer.fused
    weights, bias = layer.weights if "weights" in part else weights, layer.bias if "bias" in part else bias
    return replace(layer, weights=weights, bias=bias, norm=None)


@cause.in_model("Batch norm is applied to weights that already hold it.")
def twice(layer: Convolution) -> Convolution | None:
    return replace(layer, weights=layer.fused[0], bias=layer.fused[1]) if layer.norm else None


@cause.in_model("Batch norm divides by the variance instead of its root.")
def without_the_root(layer: Convolution) -> Convolution | None:
    return (
        replace(layer, norm=replace(layer.norm, variance=np.square(layer.norm.variance)))
        if layer.norm
        else None
    )


@cause.in_model("Batch norm leaves out its {part}.", part=("scale", "variance"))
def without_a_factor(layer: Convolution, part: str) -> Convolution | None:
    if (norm := layer.norm) is None:
        return None
    ones = np.ones_like(norm.scale)
    return replace(layer, norm=replace(norm, scale=ones) if part == "scale" else replace(norm, variance=ones))


@cause.mark
def one_gain_for_each_channel(evidence: Evidence) -> Finding | None:
    line, datapath = fit_line(evidence), evidence.site.datapath
    if line is None or line.kind != "gains":
        return None
    text = f"Each channel has a gain of its own ({format_span(line.gain)})"
    if isinstance(datapath, FloatDatapath) and datapath.layer.norm is None:
        return Finding("scale", f"{text}.")
    return cause.finding(f"{text}, as when batch norm is not fused or has another epsilon.")
