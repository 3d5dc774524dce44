"""One module for each cause. To add one, declare its faults and patterns as these do, and list it here."""

from ..diagnosis.cause import Catalog
from . import (
    activation,
    batch_norm,
    bias,
    corrupt_input,
    kernel_order,
    layout,
    missing_channel,
    network_input,
    overflow,
    packed_multiplier,
    padding,
    pool,
    rounding,
    scale,
    shifted,
    signedness,
    stale,
    stream,
    stuck_bit,
    unwritten,
    weights,
    window,
    wiring,
)
from .observations import OBSERVERS, against_rounding
from .truncated import wrong_length

# Where two causes fit equally well, the earlier is named.
CAUSES = [
    module.cause
    for module in (
        rounding,
        unwritten,
        network_input,
        pool,
        padding,
        shifted,
        layout,
        activation,
        packed_multiplier,
        bias,
        batch_norm,
        missing_channel,
        overflow,
        signedness,
        scale,
        kernel_order,
        stuck_bit,
        wiring,
        weights,
        stream,
        window,
        corrupt_input,
        stale,
    )
]
CATALOG = Catalog(CAUSES, wrong_length, against_rounding, OBSERVERS)
