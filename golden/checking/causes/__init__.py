"""One module for each cause. To add one, declare its faults and marks as these do, and list it here."""

from ..diagnosis.cause import Catalog
from . import (
    activation,
    batch_norm,
    bias,
    kernel_order,
    layout,
    missing_channel,
    network_input,
    overflow,
    padding,
    pool,
    rounding,
    scale,
    shifted,
    signedness,
    unwritten,
)
from .truncated import wrong_length

_MODULES = (
    rounding,
    unwritten,
    network_input,
    pool,
    padding,
    shifted,
    layout,
    activation,
    bias,
    batch_norm,
    missing_channel,
    overflow,
    signedness,
    scale,
    kernel_order,
)
CAUSES = [module.cause for module in _MODULES]
CATALOG = Catalog(CAUSES, wrong_length, lambda evidence: None)
