"""Training from a solver prototxt, into .caffemodel and .solverstate files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import Macc9Error, errors_at, shorten, warn
from ...images.preprocessing import with_preprocessing
from ...network import Network, Shape, run_layers
from ...readers.caffe import Definition, read_caffemodel, read_training_net, write_caffemodel
from ...readers.caffe.binary import Arrays
from ...readers.caffe.fusing import fuse
from ...readers.caffe.reader import inline_arrays
from ..descent.passes import layers_before, score_all
from ..descent.trainer import Source, State, Step, Trainer
from ..job import Job, as_chosen, planned_end
from ..log import Log
from ..losses.loss import Loss
from ..options import TrainingOptions
from ..samples.augmentation import Augmentation
from ..samples.sources import has_test_samples, open_source, sample_shape
from ..streams import Stream, random_stream
from .recipe import read_losses, read_recipe
from .solver import Net, Solver, read_solver
from .state import (
    filled,
    layer_blobs,
    numbered_files,
    read_solver_state,
    restore_history,
    write_solver_snapshot,
)


@dataclass(frozen=True)
class TestNet:
    definition: Definition
    losses: Sequence[Loss]
    source: Source
    batches: int

    def run(self, arrays: Arrays, earlier_runs: int) -> dict[str, float]:
        """Each output's mean over the next batches."""
        shared = self.definition.match(arrays, self.definition.network.source, partial=True)
        network = filled(self.definition, shared, random_stream(0, Stream.WEIGHTS))
        network = replace(network, layers=tuple(layers_before(network, self.losses)))
        size, costs = network.inputs[0].shape[0], []
        for batch in range(earlier_runs * self.batches, (earlier_runs + 1) * self.batches):
            images, truth = self.source.batch(batch * size, size)
            values = {layer.name: output for layer, output in run_layers(network, images)}
            with np.errstate(all="ignore"):
                costs.append([score.cost for score in score_all(network, self.losses, values, truth, 0)])
        return {loss.name: float(mean) for loss, mean in zip(self.losses, np.mean(costs, 0), strict=True)}


@dataclass(kw_only=True, eq=False)
class CaffeJob(Job):
    """Numbered snapshots begin with ``prefix``."""

    solver: Solver
    definition: Definition
    tests: Sequence[TestNet]
    prefix: str

    def last_step(self, first: int, steps: int | None) -> int:
        end = self.solver.settings.max_iter
        if steps is None:
            return planned_end(f"{self.solver.path}:", "max_iter", end, first)
        if 0 < first < end < first + steps:
            warn(f"{self.solver.path}: a restored run ends at max_iter, which is {end}")
            return end
        return first + steps

    def fused(self, network: Network) -> Network:
        return fuse(network, self.definition.overwritten)

    def _is_multiple(self, key: str, iteration: int) -> bool:
        interval = getattr(self.solver.settings, key)
        return interval > 0 and iteration % interval == 0

    @property
    def snapshot_is_due(self) -> bool:
        return self._is_multiple("snapshot", self.trainer.finished)

    def write_output(self) -> None:
        write_caffemodel(
            self.output, self.definition.message, layer_blobs(self.definition, self.trainer.state)
        )

    def write_extras(self, *, leaving: bool) -> list[Path]:
        settings = self.solver.settings
        if not (self.snapshot_is_due or (leaving and settings.snapshot_after_train)):
            return []
        return write_solver_snapshot(self.prefix, settings, self.definition, self.trainer)

    def may_replace(self, path: Path, last: int) -> bool:
        digits = path.stem.rpartition("_")[2]
        is_ahead = digits.isdecimal() and self.trainer.finished < int(digits) <= last
        return is_ahead and numbered_files(self.prefix, int(digits))[0].resolve() == path.resolve()

    def test(self, *, at_end: bool) -> list[dict[str, float]]:
        settings, iteration, state = self.solver.settings, self.trainer.finished, self.trainer.state
        if not (self.tests and self._is_multiple("test_interval", iteration)):
            return []
        if iteration == 0 and not settings.test_initialization:
            return []
        if at_end and iteration == settings.max_iter and self._is_multiple("display", iteration):
            # Caffe runs one more batch to print its loss, which moves the statistics that the test sees.
            state = State(state.arrays | self.trainer.run_pass().statistics)
        earlier = iteration // settings.test_interval - (not settings.test_initialization)
        arrays = layer_blobs(self.definition, state)
        return [test.run(arrays, earlier) | {"iter": iteration} for test in self.tests]

    def smoothed(self, log: Log) -> float:
        return float(np.mean(log.loss[-self.solver.settings.average_loss :]))

    def lines(self, step: Step, smoothed: float, seconds: float) -> list[str]:
        iteration = step.number - 1
        line = f"Iteration {iteration}, loss = {smoothed:g}, lr = {step.rate:g}"
        return [line] if self._is_multiple("display", iteration) else []


def _define(net: Net, shape: Shape) -> Definition:
    return read_training_net(net.file, net.state, net=net.message, sample_shape=shape)


def _augmentation(definition: Definition, shape: Shape) -> Augmentation:
    """``mirror``, and the random crop of ``crop_size`` out of pictures of ``shape``."""
    steps = [layer.transform_param for layer in definition.message.layer]
    crop = max(step.crop_size for step in steps)
    zoom = max(1.0, min(shape[1:], default=0) / crop) if crop else 1.0
    return Augmentation(flip=any(step.mirror for step in steps), zoom=(zoom, zoom))


def _starting_network(definition: Definition, weights: Path | None, seed: int, *, partial: bool) -> Network:
    arrays, source = inline_arrays(definition), definition.network.source
    if weights is not None:
        stored = read_caffemodel(weights)
        # A file that has none of the layers is a mistake, and the full match says which.
        partial = partial and any(blob.layer in stored for blob in definition.blobs)
        arrays = definition.match(arrays | stored, weights, partial=partial)
    new = [blob for blob in definition.blobs if blob.layer not in arrays]
    if weights is not None and new:
        names = ", ".join(dict.fromkeys(shorten(blob.layer) for blob in new[:20]))
        warn(f"{weights} lacks {names}, which start from their fillers")
    if flat := [blob for blob in new if blob.path == "weights" and not blob.filler.ListFields()]:
        warn(f"{source}: layer {shorten(flat[0].layer)} has no weight_filler and starts at 0")
    return filled(definition, arrays, random_stream(seed, Stream.WEIGHTS))


def _test_nets(solver: Solver, shape: Shape, trained: Network, options: TrainingOptions) -> list[TestNet]:
    data = options.test_data or (options.data if has_test_samples(options.data) else None)
    if options.test_data is not None and not solver.tests:
        raise Macc9Error(f"{solver.path} has no test net for --test-data. Add test_iter and test_interval")
    if data is None:
        if solver.tests and options.quantization is None:
            warn(f"{solver.path}: the test net does not run without --test-data")
        return []
    tests = []
    for net, batches in solver.tests:
        definition = _define(net, shape)
        losses = read_losses(definition)
        network = with_preprocessing(definition.network, **options.preprocessing)
        network = replace(network, class_names=trained.class_names)
        centre = replace(_augmentation(definition, shape), flip=False, centred=True)
        source = open_source(data, network, losses, centre, 0, testing=True)
        tests.append(TestNet(definition, losses, source, batches))
    return tests


def caffe_job(path: Path, weights: Path | None, options: TrainingOptions) -> CaffeJob:
    """``weights`` is a caffemodel to start from, or a solverstate to go on from."""
    if options.dialect is not None:
        raise Macc9Error(
            f"{path} is a Caffe model, which has no dialect. Leave out --dialect {options.dialect}"
        )
    solver, shape = read_solver(path), sample_shape(options.data)
    definition, saved, model = _define(solver.train, shape), None, weights
    if weights is not None and weights.suffix.lower() == ".solverstate":
        saved, model = read_solver_state(weights)
    seed = max(solver.settings.random_seed, 0) if options.seed is None else options.seed
    recipe = read_recipe(solver, definition, options.rate)
    network = _starting_network(
        definition, model, seed, partial=saved is None and options.quantization is None
    )
    network = as_chosen(network, recipe.losses[0], options)
    augmentation = _augmentation(definition, shape)
    if not options.augment:
        augmentation = replace(augmentation, flip=False, centred=True)
    source = open_source(options.data, network, recipe.losses, augmentation, seed)
    trainer = Trainer(network, recipe, source, State.of(network), seed=seed)
    if saved is not None and not options.clear:
        with errors_at(weights):
            restore_history(trainer, definition, saved)
    stated = solver.settings.snapshot_prefix
    prefix = Path(stated, path.stem) if Path(stated).is_dir() or stated.endswith("/") else Path(stated)
    output = Path(options.output or f"{prefix}_final.caffemodel")
    return CaffeJob(
        trainer=trainer,
        output=output,
        model_files=[path, Path(solver.train.file.path)],
        weights=model,
        solver=solver,
        definition=definition,
        tests=_test_nets(solver, shape, network, options),
        prefix=str(output.with_name(output.stem) if options.output else prefix),
    )
