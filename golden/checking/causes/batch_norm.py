"""``batch-norm``: each channel has another gain."""

from dataclasses import replace

import numpy as np

from ...network import Array
from ..cause import Cause
from ..datapath import FloatDatapath
from ..evidence import Evidence
from ..fitting import fit_line, span
from ..result import Finding

cause = Cause("batch-norm")

_EPSILONS = {
    (1e-5, True): "sqrt(variance + 1e-5), as in AlexeyAB's Darknet, Caffe and PyTorch (see --dialect)",
    (1e-6, False): "sqrt(variance) + 1e-6, as in yolo2_light and pjreddie's Darknet (see --dialect)",
    (1e-6, True): "sqrt(variance + 1e-6)",
    (1e-5, False): "sqrt(variance) + 1e-5",
    (1e-4, True): "sqrt(variance + 1e-4)",
    (1e-3, True): "sqrt(variance + 1e-3), as in Keras",
    (0.0, False): "sqrt(variance), with no epsilon",
}


@cause.in_convolution("Batch norm divides by {epsilon}.", FloatDatapath, epsilon=_EPSILONS)
def other_epsilon(datapath: FloatDatapath, epsilon: tuple[float, bool]) -> Array | None:
    norm = datapath.layer.norm
    if norm is None or (norm.epsilon, norm.inside_root) == epsilon:
        return None
    return datapath.run_layer(norm=replace(norm, epsilon=epsilon[0], inside_root=epsilon[1]))


@cause.in_convolution(
    "Batch norm is not fused into the {part}, nor applied afterwards.",
    FloatDatapath,
    part=("weights and bias", "weights", "bias"),
)
def left_out(datapath: FloatDatapath, part: str) -> Array | None:
    layer = datapath.layer
    if layer.norm is None:
        return None
    weights = layer.weights if "weights" in part else datapath.weights
    return datapath.run(weights=weights, bias=layer.bias if "bias" in part else datapath.bias)


@cause.in_convolution("Batch norm is applied to weights that already hold it.", FloatDatapath)
def twice(datapath: FloatDatapath) -> Array | None:
    return datapath.layer.norm and datapath.run_layer(weights=datapath.weights, bias=datapath.bias)


@cause.in_convolution(
    "Batch norm {slip}.",
    FloatDatapath,
    slip=("divides by the variance instead of its root", "leaves out its scale"),
)
def other_formula(datapath: FloatDatapath, slip: str) -> Array | None:
    if (norm := datapath.layer.norm) is None:
        return None
    if "root" in slip:
        return datapath.run_layer(norm=replace(norm, variance=np.square(norm.variance)))
    return datapath.run_layer(norm=replace(norm, scale=np.ones_like(norm.scale)))


@cause.mark
def one_gain_for_each_channel(evidence: Evidence) -> Finding | None:
    line, datapath = fit_line(evidence), evidence.site.datapath
    if line is None or line.kind not in ("gains", "sum gain"):
        return None
    if line.kind == "sum gain" and evidence.output.shape[1] > 1:
        return None
    text = f"Each channel has a gain of its own ({span(line.gain)})"
    if isinstance(datapath, FloatDatapath) and datapath.layer.norm is None:
        return Finding("scale", f"{text}.")
    return cause.finding(f"{text}, as when batch norm is not fused or has another epsilon.")
