"""CPU time of DetectionOutput with SSD300's 8,732 priors, 21 classes and settings."""

import time
import timeit

import numpy as np

from macc9.golden.layers import PriorBox
from macc9.golden.layers.detection_output import detection_output
from macc9.golden.layers.softmax import softmax

CLASSES, REPEATS = 21, 15
# For each head: the map's side, the small and the large square, and the aspect ratios.
HEADS = [
    (38, 30, 60, [2]),
    (19, 60, 111, [2, 3]),
    (10, 111, 162, [2, 3]),
    (5, 162, 213, [2, 3]),
    (3, 213, 264, [2]),
    (1, 264, 315, [2]),
]
SETTINGS = {"code_type": "CENTER_SIZE", "confidence_threshold": 0.01, "nms_threshold": 0.45, "top_k": 400}


def ssd300_priors():
    parts = []
    for side, small, large, ratios in HEADS:
        roots = [ratio**power for ratio in ratios for power in (0.5, -0.5)]
        sizes = [(small, small), ((small * large) ** 0.5,) * 2, *((small * r, small / r) for r in roots)]
        head = PriorBox(tuple(sizes), (0.1, 0.1, 0.2, 0.2), image_size=(300, 300))
        parts.append(head.forward(np.empty((1, 1, side, side))))
    return np.concatenate(parts, axis=2)


def milliseconds(loc, conf, priors, keep_top_k):
    def once():
        detection_output(loc, conf, priors, num_classes=CLASSES, keep_top_k=keep_top_k, **SETTINGS)

    return min(timeit.repeat(once, timer=time.thread_time, number=1, repeat=REPEATS)) * 1e3


def rows():
    """(work, beside, measured, target), on seeded offsets and scores."""
    random, priors = np.random.default_rng(1), ssd300_priors()
    count = priors.shape[2] // 4
    loc = random.normal(0, 1, (1, count, 4)).astype(np.float32)
    logits = random.normal(0, 1.5, (1, count, CLASSES)).astype(np.float32)
    busy, quiet = softmax(logits), softmax(logits + np.float32(9) * (np.arange(CLASSES) == 0))
    scenes = [
        ("mostly background", quiet, 200),
        ("every class fills top_k", busy, 200),
        ("every class fills top_k, 8-bit scores", np.round(busy * 255) / 255, 200),
        ("every class fills top_k, no keep_top_k", busy, None),
    ]
    return [
        (
            f"DetectionOutput, {count:,} priors and {CLASSES} classes: {name}",
            f"{(conf[..., 1:] > SETTINGS['confidence_threshold']).sum():,} scores pass the threshold",
            f"{milliseconds(loc, conf, priors, keep_top_k):.1f} ms",
            "about 20 ms",
        )
        for name, conf, keep_top_k in scenes
    ]
