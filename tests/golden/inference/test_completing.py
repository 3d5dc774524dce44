"""Completing a description: later stages, what its owner stated, and its owner's text."""

import numpy as np
import pytest

from macc9.golden import Macc9Error, check, infer
from support.random_datapaths import limited, shifted

RANDOM = np.random.default_rng(6)
X, OTHER_X = RANDOM.integers(-2000, 2000, (2, 3, 12, 12)).astype(np.int16)
W, B, SCALE = (
    RANDOM.integers(-300, 300, (4, 3, 3, 3)),
    RANDOM.integers(-900, 900, 4),
    np.array([90, -200, 310, 150]),
)
HEAD = """version = 1
input = { shape = [3, 12, 12], type = "int16" }

[[layer]]  # The first.
Name = "conv"
kind = "conv"
weights = "w.npy"
bias = "b.npy"
"""


def conv(x):
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int64), (3, 3), axis=(1, 2))
    return shifted(np.einsum("cyxij,fcij->fyx", windows, W), 8, "up") + B[:, None, None]


def leaky(y):
    return np.where(y < 0, shifted(y * 26, 8, "up"), y)


def pooled(y):
    return y.reshape(4, 5, 2, 5, 2).max(axis=(2, 4))


def normalised(y):
    return limited((y * SCALE[:, None, None] >> 7) + B[:, None, None], 16, "saturate")


def complete(tmp_path, text, dump, **more):
    for name, values in {"w": W, "b": B, "scale": SCALE}.items():
        np.save(tmp_path / name, values.astype(np.int16))
    (tmp_path / "open.toml").write_bytes(text.encode())
    return infer(tmp_path / "open.toml", input=X, dump=dump, output=tmp_path / "found.toml", **more)


STAGE = '\n# A later stage.\n[[layer]]\nname = "{}"\nkind = "{}"\n'.format
POOL = STAGE("pool", "maxpool") + "size = 2\n"
NORM = STAGE("norm", "batchnorm") + 'scale = "scale.npy"\nbias = "b.npy"\n'
DESIGNS = {
    "an open activation": (STAGE("act", "activation"), lambda y: {"conv": y, "act": leaky(y)}),
    "only after it": (STAGE("act", "activation"), lambda y: {"act": leaky(y)}),
    "leaky with no slope": (POOL + 'activation = "leaky"\n', lambda y: {"pool": leaky(pooled(y))}),
    "a stated relu": (
        STAGE("act", "activation") + 'activation = "relu"\n' + POOL,
        lambda y: {"pool": pooled(y).clip(0)},
    ),
    "a relu in the pool": (POOL, lambda y: {"conv": y, "pool": pooled(y).clip(0)}),
    "an open batch norm": (NORM, lambda y: {"conv": y, "norm": normalised(y)}),
    "behind a batch norm": (
        NORM + 'steps = ["multiply scale", "shift 7", "add bias", "saturate 16"]\n',
        lambda y: {"norm": normalised(y)},
    ),
    "an average": (
        STAGE("mean", "avgpool") + "size = 2\n",
        lambda y: {"conv": y, "mean": y.reshape(4, 5, 2, 5, 2).sum(axis=(2, 4)) + 2 >> 2},
    ),
    "a stated slope": ('activation = "leaky"\nslope = "26/256"\n', lambda y: {"conv": leaky(y)}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_later_stages(tmp_path, name):
    text, later = DESIGNS[name]
    found = complete(tmp_path, HEAD + text, later(conv(X)))
    assert found.match and check(found.network, OTHER_X, later(conv(OTHER_X))).match


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_owners_text_stays(tmp_path, end):
    text = (HEAD + POOL).replace("\n", end)
    found = complete(tmp_path, text, {"pool": pooled(conv(X))})
    lines = found.path.read_bytes().decode().splitlines(keepends=True)
    assert "".join(line for line in lines if not line.startswith(("# infer:", "sum = "))) == text
    assert lines[lines.index(f'bias = "b.npy"{end}') + 1].startswith(
        "# infer: This arithmetic gives all 100 values"
    )


def test_a_stated_activation_that_is_missing_is_a_fault(tmp_path):
    assert not complete(tmp_path, HEAD + 'activation = "relu"\n', {"conv": conv(X)}).match


@pytest.mark.parametrize("stated", ['sum = ["shift 8", "add bias", "wrap 16"]\n', 'type = "Q8.8"\n'])
def test_stated_arithmetic_is_replaced_only_on_request(tmp_path, stated):
    text = HEAD + stated
    if "Q8.8" in stated:
        text = text.replace('"int16"', '"Q8.8"')
        for name in "wb":
            text = text.replace(f'"{name}.npy"', f'{{ file = "{name}.npy", type = "Q8.8" }}')
    assert not complete(tmp_path, text, {"conv": conv(X)}).match
    found = complete(tmp_path, text, {"conv": conv(X)}, redo=True)
    assert found.match and check(found.network, OTHER_X, {"conv": conv(OTHER_X)}).match


def test_a_structure_from_a_cfg(tmp_path):
    cfg = "[net]\nwidth=12\nheight=12\nchannels=3\n[convolutional]\nfilters=4\nsize=3\nactivation=leaky\n"
    cfg += "[maxpool]\nsize=2\nstride=2\n"
    (tmp_path / "net.cfg").write_text(cfg)
    text = 'version = 1\nstructure = "net.cfg"\ninput.type = "int16"\n'
    text += '[defaults]\nweights = "w.npy"\nbias = "b.npy"\n'
    found = complete(tmp_path, text, {1: pooled(leaky(conv(X)))})
    assert found.match and found.path.read_text().startswith(text)


def test_an_open_layer_that_the_dump_does_not_show(tmp_path):
    second = STAGE("fc", "connected") + f"filters = 1\nweights = {[1] * 400}\n"
    with pytest.raises(Macc9Error, match="layer conv: its arithmetic cannot be found"):
        complete(tmp_path, HEAD + second, {"fc": np.array([5])})
    assert not (tmp_path / "found.toml").exists()
