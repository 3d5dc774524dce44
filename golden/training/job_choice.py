"""Which job a model's files ask for."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import Macc9Error
from ..quantization.observing import Progress
from ..readers.table import FILE_SUFFIXES, find_reader
from .caffe.solver import is_solver
from .darknet.job import darknet_job
from .fine_tuning import fine_tuning_job
from .job import Job
from .options import TrainingOptions
from .snapshots import SUFFIX

OUTPUTS = {"Darknet": ".weights", "Caffe": ".caffemodel", "quantised": ".m9"}
STARTS = {"Darknet": (".weights",), "Caffe": (".caffemodel", ".solverstate")}
KNOWN_SUFFIXES = {*FILE_SUFFIXES, ".solverstate", ".npz", SUFFIX}


def _check_suffix(path: Path, expected: Sequence[str], what: str) -> None:
    """Any name will do, but one that promises another kind of file."""
    if path.suffix.lower() in KNOWN_SUFFIXES.difference(expected):
        raise Macc9Error(
            f"{path}: expected {' or '.join(expected)} as the {what} of this run, found {path.suffix}"
        )


def open_job(model: Path, weights: Path | None, options: TrainingOptions, progress: Progress) -> Job:
    kind, settings = find_reader(model).name, options.quantization
    if kind == "quantised":
        raise Macc9Error(f"{model} is already quantised. Give the float model and its weights, with --format")
    kind = "Caffe" if is_solver(model) else kind
    if kind not in STARTS:
        raise Macc9Error(f"{model}: only Darknet and Caffe models can be trained, and this is {kind}")
    if weights is not None:
        _check_suffix(weights, STARTS[kind], "starting weights")
    elif settings is not None:
        raise Macc9Error(
            f"{model}: fine-tuning in {settings.format} starts from trained WEIGHTS. Give them after the "
            "model"
        )
    if options.output is not None:
        _check_suffix(Path(options.output), [OUTPUTS[kind if settings is None else "quantised"]], "output")
    if kind == "Caffe":
        from .caffe.job import caffe_job

        job: Job = caffe_job(model, weights, options)
    else:
        job = darknet_job(model, weights, options)
    return job if settings is None else fine_tuning_job(job, settings, options, progress)
