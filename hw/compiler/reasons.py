"""Why a layer stays on the host."""

from ...golden.network import Action, Layer

FLOAT_LAYER = "a float32 layer, on a fixed-point engine"
FIXED_LAYER = "a fixed-point layer, on a float32 engine"
IN_FLOAT = "it is computed in float32, and this core in fixed point"
_BY_ACTION = {
    Action.DETECT: "a head decodes boxes",
    Action.ACTIVATE: "an activation that is not folded into a convolution",
    Action.ADD: "it combines tensors, and the engine reads one",
    Action.AVERAGE: "it needs a division",
    Action.SOFTMAX: "it needs exp",
}
_BY_KIND = {
    kind: reason
    for reason, kinds in {
        "it only repeats and scales values": ("upsample", "crop"),
        _BY_ACTION[Action.ADD]: ("eltwise", "sam", "scale_channels"),
        "it sums in another order than the engine": ("convolutional", "connected"),
        "it needs a root or a power": ("lrn", "normalize", "power"),
        "every pixel has its own weights": ("local",),
        "the engine has no transposed convolution": ("deconvolutional",),
        "it is not folded into a convolution": ("batchnorm", "scale", "bias", "absval"),
        "its values depend only on shapes": ("priorbox",),
        "it scores the network against labels": ("softmax_loss", "accuracy"),
    }.items()
    for kind in kinds
}


def wrapped_reason(layer: Layer) -> str:
    """For a layer with work around it that the hardware cannot leave to the host."""
    around = layer.operation.around
    if all(each.moves_values for each in around):
        return "it takes its tensors in another layout"
    return IN_FLOAT


def host_reason(layer: Layer) -> str:
    """For a layer that is neither a convolution nor a max pool."""
    if layer.operation.moves_values:
        return "it only moves values"
    by_action = _BY_ACTION.get(layer.operation.core.action, "not a convolution or a max pool")
    return _BY_KIND.get(layer.kind, by_action)
