"""SSD's DetectionOutput: from locations, confidences and priors to rows of detections."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..errors import Macc9Error
from ..network import Array, Shape, format_shape
from .boxes import ranked_above, suppress, to_centres
from .heads import Head, Suppression

__all__ = ["detection_output"]

CodeType = Literal["CORNER", "CENTER_SIZE", "CORNER_SIZE"]
IMAGE, CLASS, SCORE = range(3)
BOX = slice(3, 7)
ROW_LENGTH = 7


def decode(offsets: Array, priors: Array, code_type: CodeType) -> Array:
    """Corner boxes from (n, 4) ``offsets``, already multiplied by their variances, and corner ``priors``."""
    if code_type == "CORNER":
        return priors + offsets
    low, high = priors[:, :2], priors[:, 2:]
    sizes = high - low
    if code_type == "CORNER_SIZE":
        return priors + offsets * np.tile(sizes, 2)
    centres = offsets[:, :2] * sizes + (low + high) / 2
    halves = np.exp(offsets[:, 2:].astype(np.float64)).astype(np.float32) * sizes / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionOutput(Head):
    """The layer behind :func:`detection_output`. Its shape has one row; its output has one for each box."""

    suppression: Suppression | None = None
    share_location: bool = True
    background: int = 0
    code_type: CodeType = "CORNER"
    variance_encoded_in_target: bool = False
    confidence_threshold: float | None = None
    nms_threshold: float = 0.3
    top_k: int | None = None
    eta: float = 1.0
    keep_top_k: int | None = None
    has_fixed_shape = False

    def __post_init__(self) -> None:
        if self.classes < 1:
            raise Macc9Error(f"expected num_classes of at least 1, found {self.classes}")
        if self.code_type not in get_args(CodeType):
            raise Macc9Error(
                f"expected a code_type among {', '.join(get_args(CodeType))}, found {self.code_type!r}"
            )
        if not self.nms_threshold >= 0:
            raise Macc9Error(f"expected an nms_threshold of at least 0, found {self.nms_threshold:g}")
        if not 0 < self.eta <= 1:
            raise Macc9Error(f"expected an eta above 0 and at most 1, found {self.eta:g}")

    @property
    def kind(self) -> str:
        return "detection_output"

    @property
    def background_class(self) -> int | None:
        return self.background if 0 <= self.background < self.classes else None

    @property
    def fixed_shape(self) -> bool:
        return False

    def output_shape(self, *shapes: Shape) -> Shape:
        locations, confidences, priors = shapes
        if len(priors) < 3 or priors[1] != 2 or math.prod(priors[2:]) % 4 or 0 in priors:
            raise Macc9Error(f"expected priors of shape 1x2x(4 for each prior), found {format_shape(priors)}")
        count, boxes = math.prod(priors[2:]) // 4, 1 if self.share_location else self.classes
        for what, shape, each in (
            ("locations", locations, 4 * boxes),
            ("confidences", confidences, self.classes),
        ):
            if math.prod(shape[1:]) != count * each:
                raise Macc9Error(
                    f"expected {count * each} {what} in each image, for {count} priors x {each}, "
                    f"found {format_shape(shape[1:])}"
                )
        if locations[0] != confidences[0] or not locations[0]:
            raise Macc9Error(
                f"expected locations and confidences of the same images, "
                f"found {locations[0]} and {confidences[0]}"
            )
        return 1, 1, 1, ROW_LENGTH

    def reference(self, *inputs: Array) -> Array:
        return self._rows(*inputs, shortcut=False)

    def forward(self, *inputs: Array) -> Array:
        return self._rows(*inputs, shortcut=True)

    def _rows(self, locations: Array, confidences: Array, priors: Array, *, shortcut: bool) -> Array:
        self.output_shape(locations.shape, confidences.shape, priors.shape)
        images = []
        for image, (offsets, scores) in enumerate(zip(locations, confidences, strict=True)):
            with np.errstate(all="ignore"):
                rows = self._ranked(offsets, scores, priors[0].reshape(2, -1, 4))
            rows[:, IMAGE] = image
            images.append(self._best(self._quick_survivors(rows) if shortcut else self._survivors(rows)))
        rows = np.concatenate(images)
        if not len(rows):
            rows = np.full((len(locations), ROW_LENGTH), -1, np.float32)
            rows[:, IMAGE] = range(len(locations))
        return rows[None, None]

    def _ranked(self, offsets: Array, scores: Array, priors: Array) -> Array:
        """One image's candidates, by class, then falling score, then prior."""
        corners, variances = priors
        by_class = scores.reshape(-1, self.classes).T.copy()
        threshold = -np.inf if self.confidence_threshold is None else self.confidence_threshold
        chosen = [
            ranked_above(own, threshold, 0 if label == self.background else self.top_k)
            for label, own in enumerate(by_class)
        ]
        labels, prior = np.arange(self.classes).repeat([len(own) for own in chosen]), np.concatenate(chosen)
        offsets = offsets.reshape(len(corners), -1, 4)[prior, 0 if self.share_location else labels]
        if not self.variance_encoded_in_target:
            offsets = variances[prior] * offsets
        rows = np.empty((len(prior), ROW_LENGTH), np.float32)
        rows[:, CLASS], rows[:, SCORE] = labels, by_class[labels, prior]
        rows[:, BOX] = decode(offsets, corners[prior], self.code_type)
        return rows

    def _survivors(self, rows: Array) -> Array:
        classes = np.split(rows, np.flatnonzero(np.diff(rows[:, CLASS])) + 1)
        return np.concatenate(
            [own[suppress(own[:, BOX], self.nms_threshold, eta=self.eta)] for own in classes]
        )

    def _quick_survivors(self, rows: Array) -> Array:
        """Only a better box can remove a box, so the strongest few often decide all that will be kept."""
        wanted = self.keep_top_k or len(rows)
        tried = 2 * wanted
        while 2 * tried < len(rows):
            cutoff = np.partition(rows[:, SCORE], -tried)[-tried]
            if len(survivors := self._survivors(rows[rows[:, SCORE] >= cutoff])) >= wanted:
                return survivors
            tried *= 4
        return self._survivors(rows)

    def _best(self, rows: Array) -> Array:
        return rows[np.sort(ranked_above(rows[:, SCORE], -np.inf, self.keep_top_k))]

    def candidates(self, output: Array) -> tuple[Array, Array]:
        rows = output.reshape(-1, ROW_LENGTH)
        if (rows[:, IMAGE] > 0).any():
            raise Macc9Error("expected the output for one image, found the rows of a batch")
        rows = rows[(rows[:, IMAGE] == 0) & (rows[:, CLASS] >= 0) & (rows[:, CLASS] < self.classes)]
        scores = np.zeros((len(rows), self.classes), np.float32)
        scores[range(len(rows)), rows[:, CLASS].astype(np.intp)] = rows[:, SCORE]
        return to_centres(rows[:, BOX]), scores

    def describe(self) -> str:
        return f"{self.classes} classes, NMS {self.nms_threshold:g}"


def limit(count: int | None) -> int | None:
    """Caffe writes "no limit" as a negative count."""
    return None if count is None or count < 0 else count


def detection_output(
    loc: ArrayLike,
    conf: ArrayLike,
    priors: ArrayLike,
    *,
    num_classes: int,
    share_location: bool = True,
    background_label_id: int = 0,
    code_type: CodeType = "CORNER",
    variance_encoded_in_target: bool = False,
    confidence_threshold: float | None = None,
    nms_threshold: float = 0.3,
    top_k: int | None = None,
    eta: float = 1.0,
    keep_top_k: int | None = None,
) -> Array:
    """SSD's DetectionOutput layer on plain arrays, in float32. Names and defaults are the prototxt's.

    ``loc`` is (images, priors x 4), or (images, priors x classes x 4) without ``share_location``.
    ``conf`` is (images, priors x classes), already probabilities. Either may keep those axes apart,
    and for one image both may leave out the first. ``priors`` is (1, 2, priors x 4) or (2, priors, 4):
    the corners, then the variances.

    The result is (1, 1, rows, 7). A row is image, class, score, xmin, ymin, xmax, ymax, and rows are
    ordered by image, class and falling score. Where scores are equal, the lower class goes first,
    then the lower prior. If no image has a box, each has one row of its number and six times -1.
    """
    layer = DetectionOutput(
        classes=num_classes,
        share_location=share_location,
        background=background_label_id,
        code_type=code_type,
        variance_encoded_in_target=variance_encoded_in_target,
        confidence_threshold=confidence_threshold,
        nms_threshold=nms_threshold,
        top_k=limit(top_k),
        eta=eta,
        keep_top_k=limit(keep_top_k),
    )
    locations, confidences, anchors = (np.atleast_2d(np.asarray(x, np.float32)) for x in (loc, conf, priors))
    if len(anchors) == 2 and (anchors.ndim == 2 or anchors.shape[2:] == (4,)):
        anchors = anchors[None]
    count = math.prod(anchors.shape[2:]) // 4
    if len(confidences) == len(locations) == count and confidences.size == count * num_classes:
        locations, confidences = locations[None], confidences[None]
    return layer.forward(locations, confidences, anchors)
