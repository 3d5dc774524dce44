"""The operations that networks are made of. Each states its arithmetic in plain NumPy."""

from .activation import Activation
from .batch_norm import BatchNorm
from .convolution import Convolution, Order
from .heads import GridDetection, Head, Region, Suppression, Yolo
from .joining import Route, ScaleChannels, Shortcut
from .local import Local
from .pooling import GlobalAveragePool, MaxPool
from .rearranging import Crop, Dropout, Identity, Reorg, Upsample
from .softmax import Softmax
from .window import Window
from .xnor import Xnor

__all__ = [
    "Activation",
    "BatchNorm",
    "Convolution",
    "Crop",
    "Dropout",
    "GlobalAveragePool",
    "GridDetection",
    "Head",
    "Identity",
    "Local",
    "MaxPool",
    "Order",
    "Region",
    "Reorg",
    "Route",
    "ScaleChannels",
    "Shortcut",
    "Softmax",
    "Suppression",
    "Upsample",
    "Window",
    "Xnor",
    "Yolo",
]
