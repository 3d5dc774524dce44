"""Cfg keys that inference does not read: those that do not matter, and those that we must refuse."""

import difflib
from collections.abc import Sequence

from ...errors import Macc9Error, shorten, warn
from .cfg import Section


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ANY_LAYER = _words(
    "stopbackward learning_rate onlyforward dont_update burnin_update train_only_bn dontsave smooth clip "
    "truth"
)
_ANY_HEAD = _words(
    "jitter random resize max rescore bias_match absolute thresh log sqrt object_scale noobject_scale "
    "class_scale coord_scale mask_scale classfix forced reorg focal_loss label_smooth_eps"
)
_YOLO = _ANY_HEAD | _words(
    "ignore_thresh truth_thresh iou_thresh iou_thresh_kind iou_loss iou_normalizer cls_normalizer "
    "obj_normalizer delta_normalizer max_delta objectness_smooth counters_per_class show_details"
)
_CUDA_STREAMS = _words("stream wait_stream")
_TRACKING = _words(
    "embedding_layer track_history_size sim_thresh dets_for_track dets_for_show track_ciou_norm"
)
# These are for training, tracking, logs or the GPU. None changes a layer's output or a picture's boxes.
HARMLESS_KEYS = {
    "net": _words(
        "batch subdivisions learning_rate learning_rate_min momentum decay policy power gamma step steps "
        "scale scales seq_scales burn_in max_batches adam b1 b2 eps angle aspect saturation exposure hue "
        "min_crop max_crop min_ratio max_ratio center flip blur gaussian_noise mixup cutmix mosaic "
        "mosaic_bound random resize_step time_steps notruth clip sgdr_cycle sgdr_mult track augment_speed "
        "sequential_subdivisions init_sequential_subdivisions try_fix_nan loss_scale dynamic_minibatch "
        "optimized_memory workspace_size_limit_mb label_smooth_eps attention adversarial_lr max_chart_loss "
        "ema_alpha equidistant_point badlabels_rejection_percentage num_sigmas_reject_badlabels "
        "use_cuda_graph weights_reject_freq contrastive contrastive_jit_flip contrastive_color unsupervised "
        "inputs show_receptive_field"
    ),
    "convolutional": _words("binary bin_output dot assisted_excitation grad_centr angle reverse")
    | _CUDA_STREAMS,
    "maxpool": _words("out_channels"),
    "route": _CUDA_STREAMS,
    "crop": _words("flip angle saturation exposure shift"),
    "dropout": _words("dropblock dropblock_size dropblock_size_rel dropblock_size_abs"),
    "cost": _words("type scale ratio noobj thresh"),
    "softmax": _words("noloss"),
    "detection": _ANY_HEAD,
    "region": _ANY_HEAD,
    "yolo": _YOLO | _TRACKING,
    "gaussian_yolo": _YOLO | _words("uc_normalizer"),
}

# These change the result in some Darknet, so passing over them would give wrong numbers.
_UNSUPPORTED_ANYWHERE = _words("dontload dontloadscales numload")
UNSUPPORTED_KEYS = {
    "convolutional": _words("antialiasing share_index flipped sway rotate stretch stretch_sway coordconv"),
    "maxpool": _words("antialiasing maxpool_depth maxpool_zero_nonmax"),
    "shortcut": _words("weights_type weights_normalization weights_normalizion"),
    "reorg": _words("reverse flatten extra"),
    "reorg3d": _words("reverse"),
    "softmax": _words("tree spatial"),
    "region": _words("tree map background"),
    "yolo": _words("map"),
    "gaussian_yolo": _words("map"),
}
# These name a layer or a file, so 0 does not switch them off.
_REFERENCES = _words("share_index tree map")


def refuse_unsupported_keys(section: Section) -> None:
    for key in sorted(UNSUPPORTED_KEYS.get(section.kind, frozenset()) | _UNSUPPORTED_ANYWHERE):
        is_off = section.text(key, "0") in ("0", "none") and key not in _REFERENCES
        if key in section.options and not is_off:
            raise Macc9Error(
                f"{section.place(key)} {shorten(section.options[key].written)} can change the result, "
                "and macc9 does not implement it. Use a model without this key"
            )


def warn_of_unknown_keys(section: Section) -> None:
    known = section.asked | HARMLESS_KEYS.get(section.kind, frozenset()) | _ANY_LAYER
    for key in section.options:
        if key not in known:
            near = difflib.get_close_matches(key[:40], sorted(known), n=1, cutoff=0.75)
            hint = f" (did you mean {near[0]}?)" if near else ""
            warn(f"{section.place(key)} ignoring the unknown key {shorten(key)}{hint}")


def warn_of_capitals(sections: Sequence[Section]) -> None:
    """Of the first line that Darknet, which minds letter case, would read otherwise."""
    for section in sections:
        for key, option in section.options.items():
            name = f"{key}={option.text}" if key == "activation" else key
            if key in section.asked and not option.written.startswith(name):
                warn(
                    f"{section.place(key)} reading {shorten(option.written)} and its like in lower case. "
                    "Darknet would not know them, and so would compute something else"
                )
                return
