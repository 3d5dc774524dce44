"""Graphs from TensorFlow transpose to NHWC and back around their convolutions.

We hold such tensors with their channels first throughout, so that the operators in between can be fused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ... import layers
from ...integer import Stepped, Total
from ...network import Array, Operation
from ..pointwise import Reach, reach
from .file import Node

CHANNELS_LAST, CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
ANY_LAYOUT = """Add Cast Clip Concat DequantizeLinear Div Elu Erf Exp Gelu HardSigmoid HardSwish
Identity LeakyRelu Max Min Mul Neg Pad Pow PRelu QuantizeLinear Relu Sigmoid Softplus Sqrt Sub Tanh""".split()  # noqa: SIM905


def wanted_channels_first(nodes: Sequence[Node]) -> set[str]:
    """The tensors from which operators that suit any layout lead to a transpose back, or to a mean."""
    wanted: set[str] = set()
    for node in reversed(nodes):
        goes_back = node.operator == "Transpose" and node.attributes.get("perm") == CHANNELS_FIRST
        if (
            goes_back
            or node.operator == "ReduceMean"
            or (node.operator in ANY_LAYOUT and node.output in wanted)
        ):
            wanted.update(node.inputs)
    return wanted


def channels_first(constant: Array) -> Array:
    """A constant that broadcasts against NHWC, for NCHW."""
    return constant.reshape((1,) * (4 - constant.ndim) + constant.shape).transpose(CHANNELS_FIRST)


def for_channels_first(operation: Operation) -> Operation | None:
    """What does to NCHW tensors what ``operation`` does to NHWC ones, if there is such an operation."""
    match operation:
        case layers.Wrapped() if all(reach(step, (1,) * 4) is Reach.NOTHING for step in operation.around):
            return (inner := for_channels_first(operation.inner)) and replace(operation, inner=inner)
        case Stepped(inner=layers.Pad() | Total()):
            return (inner := for_channels_first(operation.inner)) and replace(operation, inner=inner)
        case layers.Eltwise(constant=np.ndarray() as constant):
            return replace(operation, constant=channels_first(constant)) if constant.ndim <= 4 else None
        case layers.Pad(widths=widths) if len(widths) == 4:
            return replace(operation, widths=tuple(widths[axis] for axis in CHANNELS_FIRST))
        case layers.Route(groups=1):
            return replace(operation, axis=CHANNELS_LAST[operation.axis])
        case layers.Reduce(keeps_axes=True) if not operation.function.startswith("arg"):
            return replace(operation, axes=tuple(sorted(CHANNELS_LAST[axis] for axis in operation.axes)))
        case Total():
            return operation
    return operation if reach(operation, (1,) * 4) is Reach.NOTHING else None
