"""The one network description that every reader builds and every tool consumes."""

from ..formats import Encoding
from .builder import NetworkBuilder
from .graph import Input, Layer, Network, Tensor
from .numerics import Numerics
from .operation import Action, Array, Operation, Shape, format_shape, placeholder
from .preprocessing import Preprocessing
from .running import Compute, Inputs, run_layers

__all__ = [
    "Action",
    "Array",
    "Compute",
    "Encoding",
    "Input",
    "Inputs",
    "Layer",
    "Network",
    "NetworkBuilder",
    "Numerics",
    "Operation",
    "Preprocessing",
    "Shape",
    "Tensor",
    "format_shape",
    "placeholder",
    "run_layers",
]
