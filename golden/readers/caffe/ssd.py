"""The layer types that the SSD fork adds."""

import math

import numpy as np

from ...errors import Macc9Error
from ...layers import Normalize, Permute, PriorBox
from ...layers.detection_output import CodeType, DetectionOutput, limit
from ...layers.priors import Size
from ...network import Operation
from .context import Context
from .schema import Message, enum_name, given

SAME_RATIO = 1e-6
MAX_BOX_SETTINGS = 256


def normalize(context: Context) -> Operation:
    settings = context.layer.norm_param
    shape = () if settings.channel_shared else (context.shape[context.axis(1)],)
    scale = context.parameter("scale", shape, given(settings, "scale_filler"), 1, own_shape=shape or (1,))
    return Normalize(scale, settings.eps, settings.across_spatial)


def permute(context: Context) -> Operation:
    named = [context.axis(axis) for axis in context.layer.permute_param.order]
    if len(set(named)) < len(named):
        raise Macc9Error(f"expected each axis once in the order, found {named[:10]}")
    return Permute((*named, *(axis for axis in range(len(context.shape)) if axis not in named)))


def _check_positive(name: str, values: list[float]) -> None:
    if len(values) > MAX_BOX_SETTINGS:
        raise Macc9Error(f"expected at most {MAX_BOX_SETTINGS} values of {name}, found {len(values)}")
    for value in values:
        if not 0 < value < math.inf:
            raise Macc9Error(f"expected a positive {name}, found {value:g}")


def _box_sizes(settings: Message) -> tuple[Size, ...]:
    small, large = list(settings.min_size), list(settings.max_size)
    if not small:
        raise Macc9Error("it has no min_size. Add one")
    if large and (len(large) != len(small) or any(a >= b for a, b in zip(small, large, strict=True))):
        raise Macc9Error(f"expected a larger max_size for each min_size of {small}, or none, found {large}")
    ratios = [1.0]
    for ratio in settings.aspect_ratio:
        if all(abs(ratio - listed) >= SAME_RATIO for listed in ratios):
            ratios += [ratio, 1 / ratio] if settings.flip else [ratio]
    with np.errstate(over="ignore"):
        roots = np.sqrt(np.array(ratios[1:], np.float32)).tolist()
    sizes: list[Size] = []
    for index, side in enumerate(map(int, small)):
        squares = [side, math.sqrt(side * int(large[index]))] if large else [side]
        sizes += [(square, square) for square in squares]
        sizes += [(side * root, side / root) for root in roots]
    return tuple(sizes)


def _size(settings: Message, joint: str, stem: str) -> Size | None:
    names = (f"{stem}_w", f"{stem}_h")
    if not any(map(settings.HasField, names)):
        if not settings.HasField(joint):
            return None
        names = (joint, joint)
    elif settings.HasField(joint):
        raise Macc9Error(f"it has both {joint} and {stem}_h or {stem}_w. Use only one form")
    for name in names:
        _check_positive(name, [getattr(settings, name)])
    return getattr(settings, names[0]), getattr(settings, names[1])


def prior_box(context: Context) -> Operation:
    settings = context.layer.prior_box_param
    for name in ("min_size", "max_size", "aspect_ratio", "variance"):
        _check_positive(name, list(getattr(settings, name)))
    variances = tuple(settings.variance) or (0.1,)
    if len(variances) not in (1, 4):
        raise Macc9Error(f"expected one variance or four, found {len(variances)}")
    return PriorBox(
        _box_sizes(settings),
        variances * (4 // len(variances)),
        settings.offset,
        settings.clip,
        image_size=_size(settings, "img_size", "img"),
        step=_size(settings, "step", "step"),
    )


def detection_output(context: Context) -> Operation:
    settings = context.layer.detection_output_param
    code_type: CodeType = enum_name(settings, "code_type")  # type: ignore[assignment]
    return DetectionOutput(
        classes=settings.num_classes,
        share_location=settings.share_location,
        background=settings.background_label_id,
        code_type=code_type,
        variance_encoded_in_target=settings.variance_encoded_in_target,
        confidence_threshold=given(settings, "confidence_threshold"),
        nms_threshold=settings.nms_param.nms_threshold,
        top_k=limit(given(settings.nms_param, "top_k")),
        eta=settings.nms_param.eta,
        keep_top_k=limit(settings.keep_top_k),
    )
