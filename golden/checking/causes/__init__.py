"""One module for each cause. To add one, declare its faults and marks as these do, and list it here."""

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
        bias,
        batch_norm,
        missing_channel,
        overflow,
        signedness,
        scale,
        kernel_order,
    )
]
FAULTS = [fault for cause in CAUSES for fault in cause.faults]
STYLES = [fault for fault in rounding.cause.faults if fault.kind == "style"]
SUBTLE_FAULTS = [*rounding.cause.faults, *batch_norm.cause.faults]
"""Those whose errors can be as small as float rounding."""
