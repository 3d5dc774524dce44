"""CPU time of a training step, in forward passes of the same images."""

import os
import tempfile
import time
import timeit
from pathlib import Path
from unittest import mock

import numpy as np
from measuring import ROOT, TINY_YOLO, Row, command_cost
from threadpoolctl import threadpool_limits

from macc9.golden import load
from macc9.golden.demo import write_files
from macc9.golden.network import run_layers
from macc9.golden.readers.darknet.cfg import Option, read_sections
from macc9.golden.seeding import seeded_weights
from macc9.golden.training.darknet.recipe import read_recipe
from macc9.golden.training.descent.trainer import State, Trainer

DEMO = ROOT / "golden/demo/shapes.cfg"
BOXES = np.array([[0.3, 0.4, 0.2, 0.3, 0], [0.7, 0.6, 0.3, 0.2, 0], [0.5, 0.2, 0.1, 0.1, 0]], np.float32)


class Noise:
    def __init__(self, shape):
        self.size, self.images = shape[0], np.random.default_rng(0).random(shape, np.float32)

    def batch(self, first, count):
        return self.images, np.tile(BOXES, (count, 1, 1))


def best_seconds(*calls, repeats):
    """The first run of each compiles, and gets its memory."""
    return np.array(
        [min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeats)) for call in calls]
    )


def step_row(name, cfg, batch, repeats) -> Row:
    network, sections = seeded_weights(load(cfg), 0), read_sections(cfg)
    sections[0].options |= {"batch": Option(str(batch), 0), "subdivisions": Option("1", 0)}
    source = Noise((batch, *network.inputs[0].shape[1:]))
    trainer = Trainer(network, read_recipe(network, sections, rate=1e-6), source, State.of(network))

    def infer():
        for image in source.images:
            list(run_layers(network, image))

    step, own, golden = best_seconds(trainer.step, trainer.run_pass, infer, repeats=repeats) * 1e3 / batch
    return (
        f"Training step of {name}, batch {batch}, for each image on one thread",
        f"its own forward pass {own:.1f} ms; the golden model's {golden:.1f} ms",
        f"{step:.1f} ms: {step / own:.1f} and {step / golden:.1f} times those",
        "about 4 times",
    )


def memory_row() -> Row:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, scenes=50)
        peaks = []
        for copies in (1, 20):
            for path in folder.glob("scenes/*"):
                for copy in range(copies):
                    (folder / f"set{copies}/{copy}").mkdir(parents=True, exist_ok=True)
                    (folder / f"set{copies}/{copy}" / path.name).hardlink_to(path)
            steps = "--steps", max(4, 50 * copies // 16), "-q", "-o", folder / "out.weights"
            peaks.append(command_cost("train", DEMO, "--data", folder / f"set{copies}", *steps).megabytes)
    work = "Peak memory of `macc9 train` on the built-in detector, one pass over 1,000 pictures"
    return work, f"over 50 pictures: {peaks[0]:.0f} MB", f"{peaks[1]:.0f} MB", "no growth"


def rows() -> list[Row]:
    with threadpool_limits(1), mock.patch.dict(os.environ, MACC9_THREADS="1", MACC9_KERNELS="always"):
        steps = [step_row("tiny-yolo-416", TINY_YOLO, 8, 3), step_row("the built-in detector", DEMO, 8, 15)]
    return [*steps, memory_row()]
