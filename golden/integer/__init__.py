"""Operations on integer codes. Each is an exact sum, or another exact result, followed by steps."""

from .combining import Product, Stepped, Total, WindowTotal
from .convolution import IntegerConvolution, as_integer_convolution
from .operation import IntegerOperation, as_integer

__all__ = [
    "IntegerConvolution",
    "IntegerOperation",
    "Product",
    "Stepped",
    "Total",
    "WindowTotal",
    "as_integer",
    "as_integer_convolution",
]
