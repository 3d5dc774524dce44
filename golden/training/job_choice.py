"""Which job a model's files ask for."""

from pathlib import Path

from ..errors import Macc9Error
from ..loading import model_kind
from ..quantization.observing import Progress
from .caffe.solver import is_solver
from .darknet.job import darknet_job
from .fine_tuning import fine_tuning_job
from .job import Job
from .options import TrainingOptions
from .snapshots import SUFFIX

KINDS = {".weights": "Darknet", ".caffemodel": "Caffe", ".solverstate": "Caffe", ".m9": "quantised"}


def _check_suffix(path: Path, kind: str, what: str) -> None:
    if KINDS.get(path.suffix.lower(), kind) != kind or path.suffix.lower() == SUFFIX:
        suffixes = " or ".join(suffix for suffix, own in KINDS.items() if own == kind)
        raise Macc9Error(f"{path}: expected {suffixes} as the {what} of this run, found {path.suffix}")


def open_job(model: Path, weights: Path | None, options: TrainingOptions, progress: Progress) -> Job:
    kind, settings = model_kind(model), options.quantization
    if kind == "quantised":
        raise Macc9Error(
            f"{model}: expected a float model and its weights, with --format, found a quantised one"
        )
    kind = "Caffe" if is_solver(model) else kind
    if weights is not None:
        _check_suffix(weights, kind, "starting weights")
    elif settings is not None:
        raise Macc9Error(f"{model}: expected trained WEIGHTS to fine-tune in {settings.format}, found none")
    if options.output is not None:
        _check_suffix(Path(options.output), kind if settings is None else "quantised", "output")
    if kind == "Caffe":
        from .caffe.job import caffe_job

        job: Job = caffe_job(model, weights, options)
    else:
        job = darknet_job(model, weights, options)
    return job if settings is None else fine_tuning_job(job, settings, options, progress)
