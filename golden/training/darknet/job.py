"""Training from a cfg, into .weights."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import Macc9Error, warn
from ...network import Network
from ...readers.darknet import read_darknet
from ...readers.darknet.cfg import Section, read_sections
from ...readers.darknet.weights import read_header, read_weights, weights_bytes, write_weights
from ..descent.trainer import State, Trainer
from ..job import Job, as_chosen, planned_end
from ..options import TrainingOptions
from ..samples.augmentation import Augmentation
from ..samples.sources import open_source
from ..snapshots import read_snapshot, snapshot_path
from ..streams import Stream, random_stream
from .recipe import initial_weights, read_augmentation, read_recipe


@dataclass(kw_only=True, eq=False)
class DarknetJob(Job):
    net: Section

    def last_step(self, first: int, steps: int | None) -> int:
        if steps is not None:
            return first + steps
        return planned_end(
            self.net.place("max_batches"), "max_batches", self.net.integer("max_batches", 0), first
        )

    def write_output(self) -> None:
        write_weights(self.output, self.trainer.network, self.trainer.state.seen)


def _with_file(network: Network, weights: Path, *, partial: bool) -> Network:
    loaded = read_weights(weights, network, partial=partial)
    if weights.stat().st_size < weights_bytes(network, read_header(weights).size):
        warn(f"{weights} holds only the first layers of {network.source}; the rest start from random weights")
    return loaded


def _carry_on(trainer: Trainer, weights: Path) -> None:
    """Take the momentum and the place in the data from the snapshot that was written with ``weights``."""
    if not snapshot_path(weights).is_file():
        return
    snapshot, arrays = read_snapshot(snapshot_path(weights)), trainer.state.arrays
    if snapshot.fits(trainer) and all(
        np.array_equal(snapshot.state.arrays[key], arrays[key]) for key in arrays
    ):
        trainer.state.restore(snapshot.state)


def darknet_job(cfg: Path, weights: Path | None, options: TrainingOptions) -> DarknetJob:
    if options.test_data is not None:
        raise Macc9Error(
            f"{cfg} has no test net, so --test-data cannot be used. Score the result with macc9 eval"
        )
    seed, sections = options.seed or 0, read_sections(cfg)
    network = initial_weights(read_darknet(cfg, dialect=options.dialect), random_stream(seed, Stream.WEIGHTS))
    if weights is not None:
        network = _with_file(network, weights, partial=options.quantization is None)
    recipe = read_recipe(network, sections, options.rate)
    network = as_chosen(network, recipe.losses[0], options)
    augmentation = read_augmentation(sections) if options.augment else Augmentation()
    source = open_source(options.data, network, recipe.losses, augmentation, seed)
    trainer = Trainer(network, recipe, source, State.of(network), seed=seed)
    if weights is not None and not options.clear:
        trainer.state.seen = read_header(weights).seen
        _carry_on(trainer, weights)
    output = Path(options.output or f"{cfg.stem}_final.weights")
    return DarknetJob(trainer=trainer, output=output, model_files=[cfg], weights=weights, net=sections[0])
