"""The records of .m9 version 2: each type's name and keys, and the Python class that holds it.

The names here are the file format, and never change. If an attribute is renamed, write ``key=attribute``.
A new key needs a default in its class, so that older files still open.
"""

from typing import NamedTuple

from ... import integer, layers, network
from ...formats import Encoding, steps
from ...formats.accumulation import Accumulation
from ...integer.softmax import IntegerSoftmax
from ...layers.detection_output import DetectionOutput
from ...layers.transposing import Rearranged
from ...quantization import recipe, yolo2_light


class Record(NamedTuple):
    python: type
    attributes: dict[str, str]


def _record(python: type, keys: str = "") -> Record:
    return Record(python, {key.partition("=")[0]: key.rpartition("=")[2] for key in keys.split()})


RECORDS = {
    # The graph
    "network": _record(
        network.Network,
        "inputs layers source arithmetic batched has_weights class_names input_calibration numerics "
        "output_names output_layout",
    ),
    "input": _record(
        network.Input, "name shape encoding axes aliases preprocessing takes_codes file_options"
    ),
    "layer": _record(
        network.Layer,
        "name shape encoding axes aliases index operation inputs hidden parameter_count is_real_in_file",
    ),
    "numerics": _record(
        network.Numerics,
        "format weight_format acc_format notes framework dialect dialect_reason order misfits",
    ),
    "preprocessing": _record(
        network.Preprocessing, "resize divisor mean scale channel_order std filter pad_value crop_share"
    ),
    "encoding": _record(Encoding, "format scales zero_point"),
    "window": _record(layers.Window, "size stride pad_before pad_after dilation"),
    # Steps
    "table": _record(steps.Table, "name values format"),
    "add": _record(steps.Add, "value"),
    "multiply": _record(steps.Multiply, "factor"),
    "shift": _record(steps.Shift, "bits rounding"),
    "divide": _record(steps.Divide, "divisor rounding"),
    "wrap": _record(steps.Wrap, "bits signed"),
    "clamp": _record(steps.Clamp, "low high to_zero"),
    "if_negative": _record(steps.IfNegative, "steps otherwise"),
    "lookup": _record(steps.Lookup, "table first"),
    "multiply_real": _record(steps.MultiplyReal, "factors rounding offset"),
    "accumulation": _record(Accumulation, "start product window tile tile_channels running"),
    # Integer operations, and the casts around them
    "integer_convolution": _record(
        integer.IntegerConvolution,
        "steps output_format activation weights weight_format input_format accumulation input_zero_point "
        "window groups flatten_axis sum_scales linear_encoding",
    ),
    "stepped": _record(integer.Stepped, "steps output_format activation inner inputs name"),
    "total": _record(integer.Total),
    "product": _record(integer.Product),
    "window_total": _record(integer.WindowTotal, "window"),
    "integer_softmax": _record(IntegerSoftmax, "steps output_format activation axis powers input_format"),
    "wrapped": _record(layers.Wrapped, "inner before after note"),
    "rearranged": _record(Rearranged, "inner before after note"),
    "decode": _record(layers.Decode, "encoding"),
    "encode": _record(layers.Encode, "encoding"),
    "quantize": _record(
        layers.Quantize, "scale zero_point format rounding adds_first narrow divisor multiplies"
    ),
    "dequantize": _record(layers.Dequantize, "scale zero_point"),
    "table_softmax": _record(layers.TableSoftmax, "axis powers gain"),
    "unfold": _record(layers.Unfold, "window groups fill lift"),
    "code_activation": _record(recipe.CodeActivation, "activation source target channels"),
    "yolo2_light_input": _record(yolo2_light.LightInput, "multiplier"),
    "yolo2_light_output": _record(
        yolo2_light.LightOutput, "bias input_multiplier weight_multiplier activation"
    ),
    # Float operations
    "absolute": _record(layers.Absolute),
    "accuracy": _record(layers.Accuracy, "axis ignore_label top_k"),
    "activation": _record(layers.Activation, "name slope single_precision"),
    "affine": _record(layers.Affine, "scale bias axis second_input"),
    "average_pool": _record(layers.AveragePool, "window counted by_columns"),
    "batch_norm": _record(layers.BatchNorm, "scale mean variance epsilon inside_root"),
    "blocked_convolution": _record(layers.BlockedConvolution, "convolution is_transposed codes"),
    "constant": _record(layers.Constant, "values for_each_image"),
    "convolution": _record(
        layers.Convolution, "weights bias window groups activation norm fuse_norm order flatten_axis"
    ),
    "crop": _record(layers.Crop, "rows columns adjust"),
    "deconvolution": _record(layers.Deconvolution, "weights bias window groups"),
    "depth_to_space": _record(layers.DepthToSpace, "stride channels_first"),
    "detection_output": _record(
        DetectionOutput,
        "classes suppression share_location background code_type variance_encoded_in_target "
        "confidence_threshold nms_threshold top_k eta keep_top_k",
    ),
    "dropout": _record(layers.Dropout, "name probability"),
    "eltwise": _record(layers.Eltwise, "operation coefficients broadcasts constant constant_first"),
    "folded_norm": _record(layers.FoldedNorm, "scale mean variance epsilon inside_root own_bias"),
    "gaussian_yolo": _record(
        layers.GaussianYolo, "classes suppression anchors sigmoid input_size scale_x_y centre_offset"
    ),
    "global_average_pool": _record(layers.GlobalAveragePool),
    "grid_detection": _record(layers.GridDetection, "classes suppression side boxes_per_cell softmax sqrt"),
    "identity": _record(layers.Identity, "name"),
    "layer_norm": _record(layers.LayerNorm, "scale bias axis epsilon groups"),
    "local": _record(layers.Local, "weights bias window activation"),
    "local_response_norm": _record(layers.LocalResponseNorm, "size alpha beta k within_channel"),
    "log_softmax": _record(layers.LogSoftmax, "axis"),
    "mat_mul": _record(layers.MatMul),
    "max_pool": _record(layers.MaxPool, "window"),
    "nonlinear": _record(layers.Nonlinear, "name slope single_precision settings"),
    "normalize": _record(layers.Normalize, "scale epsilon across_spatial"),
    "overwrite": _record(layers.Overwrite, "places"),
    "pad": _record(layers.Pad, "widths value mode"),
    "permute": _record(layers.Permute, "order"),
    "power": _record(layers.Power, "power gain shift"),
    "prior_box": _record(layers.PriorBox, "sizes variances offset clip image_size step"),
    "reduce": _record(layers.Reduce, "function axes keeps_axes"),
    "region": _record(
        layers.Region, "classes suppression anchors sigmoid softmax cells_first least_objectness"
    ),
    "reorg": _record(layers.Reorg, "stride reinterpreted"),
    "reshape": _record(layers.Reshape, "sizes start stop name"),
    "resize": _record(
        layers.Resize, "axes sizes mode grid nearest scales cubic_coefficient excludes_outside"
    ),
    "route": _record(layers.Route, "axis groups group_id"),
    "scale_channels": _record(layers.ScaleChannels, "activation spatial"),
    "separate_norm": _record(layers.SeparateNorm, "norm bias"),
    "shortcut": _record(layers.Shortcut, "activation alpha beta by_flat_index"),
    "slice": _record(layers.Slice, "axis part parts points"),
    "softmax": _record(layers.Softmax, "axis groups temperature"),
    "softmax_loss": _record(layers.SoftmaxLoss, "axis ignore_label normalization"),
    "spatial_attention": _record(layers.SpatialAttention, "activation"),
    "standardize": _record(layers.Standardize, "mean variance factor epsilon memory use_batch"),
    "suppression": _record(layers.Suppression, "limit distance_power"),
    "take": _record(layers.Take, "axes indices name"),
    "take_along": _record(layers.TakeAlong, "axis takes_slices"),
    "top_k": _record(layers.TopK, "count axis largest gives_indices"),
    "upsample": _record(layers.Upsample, "stride scale"),
    "xnor": _record(layers.Xnor, "convolution packed fuses_first"),
    "yolo": _record(layers.Yolo, "classes suppression anchors sigmoid input_size scale_x_y new_coords"),
}
