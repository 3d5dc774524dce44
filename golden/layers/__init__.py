"""The operations that networks are made of. Each states its arithmetic in plain NumPy."""

from ..geometry import Window
from .activation import Activation
from .affine import Affine, Standardize
from .averaging import AveragePool
from .batch_norm import BatchNorm
from .convolution import Convolution, Order, as_float_convolution
from .deconvolution import Deconvolution
from .elementwise import Absolute, Eltwise, Power
from .folding import FoldedNorm
from .heads import GridDetection, Head, Region, Suppression, Yolo
from .joining import Route, ScaleChannels, Shortcut
from .local import Local
from .normalizing import LocalResponseNorm, Normalize
from .pooling import GlobalAveragePool, MaxPool
from .priors import PriorBox
from .rearranging import Crop, Dropout, Identity, Reorg, Upsample
from .reshaping import Permute, Reshape, Slice
from .scoring import Accuracy, SoftmaxLoss
from .softmax import Softmax
from .wrapping import Decode, Encode, Wrapped, in_float
from .xnor import Xnor

__all__ = [
    "Absolute",
    "Accuracy",
    "Activation",
    "Affine",
    "AveragePool",
    "BatchNorm",
    "Convolution",
    "Crop",
    "Decode",
    "Deconvolution",
    "Dropout",
    "Eltwise",
    "Encode",
    "FoldedNorm",
    "GlobalAveragePool",
    "GridDetection",
    "Head",
    "Identity",
    "Local",
    "LocalResponseNorm",
    "MaxPool",
    "Normalize",
    "Order",
    "Permute",
    "Power",
    "PriorBox",
    "Region",
    "Reorg",
    "Reshape",
    "Route",
    "ScaleChannels",
    "Shortcut",
    "Slice",
    "Softmax",
    "SoftmaxLoss",
    "Standardize",
    "Suppression",
    "Upsample",
    "Window",
    "Wrapped",
    "Xnor",
    "Yolo",
    "as_float_convolution",
    "in_float",
]
