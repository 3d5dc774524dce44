"""The operations that networks are made of. Each states its arithmetic in plain NumPy."""

from ..geometry import Window
from .activation import Activation
from .affine import Affine, Standardize
from .attention import SpatialAttention
from .averaging import AveragePool
from .batch_norm import BatchNorm
from .blocked import BlockedConvolution
from .convolution import Convolution, Order, as_float_convolution
from .deconvolution import Deconvolution
from .elementwise import Absolute, Eltwise, Power
from .folding import FoldedNorm
from .gaussian_yolo import GaussianYolo
from .heads import GridDetection, Head, Region, Suppression, Yolo
from .joining import Route, ScaleChannels, Shortcut
from .local import Local
from .nonlinear import Nonlinear
from .normalizing import LocalResponseNorm, Normalize
from .pooling import GlobalAveragePool, MaxPool
from .priors import PriorBox
from .quantizing import Dequantize, Quantize
from .rearranging import Crop, Dropout, Identity, Reorg, Upsample
from .reducing import LayerNorm, LogSoftmax, MatMul, Reduce, TableSoftmax, TopK
from .reshaping import Permute, Reshape, Slice
from .resizing import Resize
from .scoring import Accuracy, SoftmaxLoss
from .selecting import Constant, DepthToSpace, Overwrite, Pad, Take, TakeAlong, Unfold
from .separate_norm import SeparateNorm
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
    "BlockedConvolution",
    "Constant",
    "Convolution",
    "Crop",
    "Decode",
    "Deconvolution",
    "DepthToSpace",
    "Dequantize",
    "Dropout",
    "Eltwise",
    "Encode",
    "FoldedNorm",
    "GaussianYolo",
    "GlobalAveragePool",
    "GridDetection",
    "Head",
    "Identity",
    "LayerNorm",
    "Local",
    "LocalResponseNorm",
    "LogSoftmax",
    "MatMul",
    "MaxPool",
    "Nonlinear",
    "Normalize",
    "Order",
    "Overwrite",
    "Pad",
    "Permute",
    "Power",
    "PriorBox",
    "Quantize",
    "Reduce",
    "Region",
    "Reorg",
    "Reshape",
    "Resize",
    "Route",
    "ScaleChannels",
    "SeparateNorm",
    "Shortcut",
    "Slice",
    "Softmax",
    "SoftmaxLoss",
    "SpatialAttention",
    "Standardize",
    "Suppression",
    "TableSoftmax",
    "Take",
    "TakeAlong",
    "TopK",
    "Unfold",
    "Upsample",
    "Window",
    "Wrapped",
    "Xnor",
    "Yolo",
    "as_float_convolution",
    "in_float",
]
