"""Fine-tuning with the hardware's arithmetic in the forward pass, into an .m9."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import Macc9Error
from ..images.samples import calibration_inputs
from ..network import Array, Network
from ..network.parameters import parameters
from ..network.running import with_batch
from ..quantization import Plan, Settings, calibrate
from ..quantization.observing import Progress
from ..quantization.settings import read_overrides
from ..readers.m9 import save_quantized
from .descent.recipe import LEARNED, Parameter
from .descent.rules import CorrectedAdam
from .descent.schedules import cosine
from .descent.straight_through import straight_through
from .descent.trainer import State, Trainer
from .job import Job
from .options import TrainingOptions

DEFAULT_STEPS = 200
DEFAULT_RATE = 0.01
CALIBRATION_SAMPLES = 64


@dataclass(kw_only=True, eq=False)
class FineTuningJob(Job):
    plan: Plan

    def last_step(self, first: int, steps: int | None) -> int:
        return first + (steps or DEFAULT_STEPS)

    @property
    def arithmetic(self) -> str:
        return self.plan.apply(self.trainer.network).arithmetic

    def write_output(self) -> None:
        save_quantized(self.plan.apply(self.trainer.network), self.output)


def _frozen(network: Network) -> Network:
    layers = (replace(layer, operation=layer.operation.for_inference()) for layer in network.layers)
    return replace(network, layers=tuple(layers))


def _parameters(network: Network, trainer: Trainer) -> Iterator[Parameter]:
    """Those of the layers that ``trainer`` would change. A fused layer keeps its origin, but not its name.

    A rate is a share of the layer's mean weight, whose size depends on the batch norm folded into it.
    """
    names = {name for one in trainer.recipe.parameters if one.rate for name, _ in (one.key, *one.twins)}
    origins = {layer.origin for layer in trainer.network.layers if layer.name in names}
    for layer in network.layers:
        arrays = parameters(layer.operation)
        paths = [path for path in arrays if path.rpartition(".")[2] in LEARNED]
        if paths and layer.origin in origins:
            size = float(np.abs(max((arrays[path] for path in paths), key=np.size)).mean())
            yield from (Parameter((layer.name, path), size) for path in paths)


def _samples(
    network: Network, trainer: Trainer, settings: Settings, options: TrainingOptions
) -> Sequence[Array]:
    if not settings.needs_calibration:
        return ()
    if options.calibrate is not None:
        return calibration_inputs(options.calibrate, network)
    return [
        trainer.source.batch(place, 1)[0] for place in range(min(CALIBRATION_SAMPLES, trainer.source.size))
    ]


def fine_tuning_job(
    job: Job, settings: Settings, options: TrainingOptions, progress: Progress
) -> FineTuningJob:
    """``job`` lends its network, data, batch and losses. It starts as ``macc9 quantize`` would end."""
    old = job.trainer
    network = _frozen(job.fused(_frozen(old.network)))
    network = with_batch(network, np.zeros(network.inputs[0].shape[1:], np.float32))
    if lost := [loss.name for loss in old.recipe.losses if loss.source not in network.tensors]:
        raise Macc9Error(f"{network.source}: expected {lost[0]} to read a blob that is not fused away")
    model_files = list(job.model_files)
    if options.layer_file is not None:
        overrides = read_overrides(options.layer_file, network, settings) + settings.overrides
        settings = replace(settings, overrides=overrides)
        model_files.append(Path(options.layer_file))
    plan = calibrate(network, settings, _samples(network, old, settings, options), progress)
    rate = DEFAULT_RATE if options.rate is None else options.rate
    steps = options.steps or DEFAULT_STEPS
    recipe = replace(
        old.recipe,
        parameters=tuple(_parameters(network, old)),
        rule=CorrectedAdam(momentum=0.9),
        schedule=cosine(rate, old.finished, steps),
        weight_decay=0.0,
        clip=None,
    )
    trainer = Trainer(
        network,
        recipe,
        old.source,
        State.of(network, old.state.seen),
        seed=old.seed,
        prepare=lambda current: straight_through(current, plan.apply(current)),
    )
    output = Path(options.output or f"{job.model_files[0].stem}_final.m9")
    return FineTuningJob(
        trainer=trainer, output=output, model_files=model_files, weights=job.weights, plan=plan
    )
