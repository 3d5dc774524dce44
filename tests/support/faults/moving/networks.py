"""A random network and input for each seed, as files that `macc9 check` takes."""

from dataclasses import dataclass

import numpy as np

from macc9.golden import Settings, load, quantize, save_quantized
from macc9.golden.readers.darknet.weights import write_weights
from macc9.golden.seeding import seeded_weights

FORMATS = (
    None,
    Settings(format="int8"),
    None,
    Settings(format="int8"),
    Settings(format="int12"),
    Settings(format="ap_fixed<16,6>", acc_format="ap_fixed<32,12>"),
    Settings(format="ap_fixed<12,4,AP_RND,AP_SAT>", acc_format="ap_fixed<28,12>"),
)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def _layers(random):
    """Convolutions with pools, a depthwise block, a shortcut, or a skip connection among them."""
    activation = pick(random, "leaky", "leaky", "relu")

    def conv(filters=None, size=None, **keys):
        keys = {
            "filters": filters or pick(random, 4, 6, 8, 10, 12, 16, 24),
            "size": size or pick(random, 3, 3, 3, 1, 3, 5),
            "pad": pick(random, 1, 1, 1, 1, 0) if size is None else 1,
            "batch_normalize": pick(random, 0, 1, 1),
            "activation": activation,
        } | keys
        return "[convolutional] " + " ".join(f"{key}={value}" for key, value in keys.items())

    width, pool = (
        pick(random, 6, 8, 12, 16),
        pick(random, "size=2 stride=2", "size=2 stride=2", "size=3 stride=2", "size=3 stride=1"),
    )
    middle = pick(
        random,
        [conv()],
        [f"[maxpool] {pool}", conv()],
        [conv(), f"[maxpool] {pool}"],
        [conv(width, 3, groups=width), conv(size=1)],
        [conv(size=1), conv(width, 3), "[shortcut] from=-3 activation=linear"],
        [
            "[maxpool] size=2 stride=2",
            conv(size=pick(random, 1, 3)),
            "[upsample] stride=2",
            "[route] layers=-1,0",
        ],
        [conv(size=3, stride=2), conv()],
    )
    return [conv(width, 3), *middle, conv(size=pick(random, 1, 3), activation="linear")]


def picture(random, shape):
    """Noise, or smooth shapes with a little of it."""
    noise = random.random(shape)
    if random.random() < 0.5:
        return noise.astype(np.float32)
    coarse = random.random((*shape[:2], shape[2] // 4 + 2, shape[3] // 4 + 2)).repeat(4, 2).repeat(4, 3)
    smooth = sum(coarse[:, :, y : y + shape[2], x : x + shape[3]] for y in range(3) for x in range(3)) / 9
    return (0.8 * smooth + 0.2 * noise).astype(np.float32)


@dataclass(frozen=True)
class Model:
    network: object
    x: np.ndarray
    format: str

    def files(self, folder):
        np.save(folder / "input.npy", self.x[0])
        if self.format == "float32":
            write_weights(folder / "net.weights", self.network)
            return [folder / "net.cfg", folder / "net.weights", "-i", folder / "input.npy"]
        save_quantized(self.network, folder / "net.m9")
        return [folder / "net.m9", "-i", folder / "input.npy"]


def random_model(random, folder):
    shape = (1, pick(random, 1, 3, 3, 3), pick(random, 8, 12, 16, 20, 24), pick(random, 8, 12, 16, 20, 28))
    text = "[net] channels={} height={} width={} ".format(*shape[1:]) + " ".join(_layers(random))
    (folder / "net.cfg").write_text("\n".join(text.split()) + "\n")
    network, x = (
        seeded_weights(load(folder / "net.cfg"), int(random.integers(1 << 30))),
        picture(random, shape),
    )
    if (settings := pick(random, *FORMATS)) is None:
        return Model(network, x, "float32")
    return Model(quantize(network, settings, [x, picture(random, shape)]), x, settings.format)
