"""One seeded case: a network, a format, a layer and a fault, as a dump and a command line."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from macc9.golden import Macc9Error, load
from macc9.golden.layers import Convolution, Identity
from macc9.golden.network.running import fit_inputs, with_batch
from macc9.golden.quantization import Settings, calibrate

from ..paths import DATA
from .design import Conv, DoesNotApply, Spot, require
from .variants import VARIANTS

NETWORKS = {
    **{
        name: (DATA / "darknet" / name, "net.cfg", "net.weights")
        for name in ("tiny-yolo-mini", "odd-direct", "yolov2-mini", "yolov3-mini")
    },
    **{
        name: (DATA / "caffe/cases" / name, "net.prototxt", "net.caffemodel")
        for name in ("lenet", "resnet", "fire")
    },
}
TOLERANCE = 1e-4
_MOST_ATTEMPTS = 5000
FORMATS = [
    ("float32", None),
    ("int8", None),
    ("float32", None),
    ("ap_fixed<16,6>", None),
    ("float32", None),
    ("ap_fixed<10,3,AP_RND,AP_SAT>", "ap_fixed<26,12>"),
]


@dataclass(frozen=True)
class Case:
    """``layer`` is the first in the dump that differs from the golden model, if any does."""

    cause: str
    variant: str
    network: str
    format: str
    layer: int | str | None
    arguments: tuple


@cache
def _model(name, format, accumulator):
    """The float network, its input, and a function that gives any such network in the format."""
    folder, model, weights = NETWORKS[name]
    x = np.load(folder / "input.npy")
    network = with_batch(load(folder / model, folder / weights), x)
    (x,) = fit_inputs(network, x).values()
    if format == "float32":
        return network, x, lambda network: network
    return (
        network,
        x,
        lru_cache(2)(calibrate(network, Settings(format=format, acc_format=accumulator), [x]).apply),
    )


def _forward(layer, inputs):
    return layer.operation.forward(*inputs)


def _run(network, x, compute=_forward):
    values = {network.inputs[0].name: network.inputs[0].encode(x)}
    for layer in network.layers:
        values[layer.name] = compute(layer, [values[name] for name in layer.inputs])
    return values


def _real(network, values):
    return {layer.name: layer.decode(values[layer.name]).astype(np.float32) for layer in network.layers}


def _in_float64(layer, inputs):
    try:
        return Conv(layer, inputs, None).run()
    except DoesNotApply:
        return _forward(layer, inputs)


def _with_faulty_layers(network, x, variant, chosen, compute, random):
    """The chosen layer is faulty, and sometimes all later ones of its kind."""
    shown, seed, everywhere = {}, random.integers(1 << 30), random.random() < 0.3

    def faulty(layer, inputs):
        right = compute(layer, inputs)
        is_later = layer.index > chosen.index and layer.kind == chosen.kind
        if layer.index == chosen.index or (everywhere and is_later):
            try:
                shown[layer.name] = variant.inject(variant.place(layer, inputs, np.random.default_rng(seed)))
            except DoesNotApply:
                require(is_later)
        return shown.get(layer.name, right).astype(right.dtype) if variant.reaches_next_layer else right

    return _real(network, _run(network, x, faulty) | shown)


def _faulty_values(model, x, convert, variant, chosen, compute, random):
    network = convert(model)
    if variant.place == "input":
        return _real(network, _run(network, variant.inject(x, random), compute))
    if variant.place == "model":
        require(isinstance(chosen.operation, Convolution))
        edited = replace(chosen, operation=variant.inject(chosen.operation, random))
        other = convert(
            replace(model, layers=tuple(edited if one is chosen else one for one in model.layers))
        )
        return _real(other, _run(other, x, compute))
    if variant.place == "file":
        return _real(network, _run(network, x, compute))
    if variant.place is Spot and random.random() < 0.3:
        # As by a script that spoils the decoded values.
        values = _real(network, _run(network, x, compute))
        stand_in = replace(chosen, operation=Identity())
        spoiled = variant.inject(Spot(stand_in, [values[chosen.name]], random))
        return values | {chosen.name: spoiled.astype(np.float32)}
    return _with_faulty_layers(network, x, variant, chosen, compute, random)


def _differs(found, right, tolerance):
    if found.size != right.size or not tolerance:
        return found.tobytes() != right.tobytes()
    return not np.allclose(found.ravel(), right.ravel(), rtol=tolerance, atol=tolerance)


def _save(dump, form, batched, folder):
    if form == "joined":
        (folder / "check.txt").write_bytes(b"".join(values.tobytes() for values in dump.values()))
        return folder / "check.txt"
    np.savez(folder / "dump.npz", **{name: values if batched else values[0] for name, values in dump.items()})
    return folder / "dump.npz"


def _write(cause, variant, name, format, accumulator, random, folder):
    model, x, convert = _model(name, format, accumulator)
    network, chosen = convert(model), model.layers[random.integers(len(model.layers))]
    require(chosen.kind in ("convolutional", "maxpool", "connected"))
    form = "joined" if random.random() < 0.4 or variant.place == "file" else "npz"
    layers = [layer for layer in network.layers if layer.kind == "convolutional" or form != "joined"]
    require(cause in ("pool", "input") or chosen.name in [layer.name for layer in layers])
    # Some float designs round in their own way in every layer, and are checked with a tolerance.
    tolerance = TOLERANCE * (format == "float32" and cause != "rounding" and random.random() < 0.25)
    found = _faulty_values(model, x, convert, variant, chosen, _in_float64 if tolerance else _forward, random)
    right = _real(network, _run(network, x))
    dump = {layer.name: found[layer.name] for layer in layers}
    if variant.place == "file":
        dump = {layer.name: dump[layer.name] for layer in layers if layer.index <= chosen.index}
        dump[chosen.name] = variant.inject(dump[chosen.name].ravel(), random)

    wrong = [
        one for one in layers if one.name in dump and _differs(dump[one.name], right[one.name], tolerance)
    ]
    require(bool(wrong) == (cause != "none"))
    if wrong and cause not in ("rounding", "batch-norm"):
        require(_differs(dump[wrong[0].name], right[wrong[0].name], TOLERANCE / 10))
    require(not wrong or cause in ("pool", "input") or wrong[0].index == chosen.index)

    source, *files = NETWORKS[name]
    arguments = [*(source / file for file in files), "-i", source / "input.npy"]
    arguments += ["--dump", _save(dump, form, network.batched, folder), "--format", format]
    arguments += ["--acc-format", accumulator] if accumulator else []
    arguments += ["--atol", tolerance, "--rtol", tolerance] if tolerance else []
    return Case(
        cause, variant.inject.__name__, name, format, wrong[0].label if wrong else None, tuple(arguments)
    )


def make_case(cause, number, folder, seed=0):
    """Variants take turns. The rest is drawn until the fault can occur, and changes the dump."""
    variant = VARIANTS[cause][number % len(VARIANTS[cause])]
    for attempt in range(_MOST_ATTEMPTS):
        random = np.random.default_rng([seed, zlib.crc32(cause.encode()), number, attempt])
        name, format = random.choice(list(NETWORKS)), FORMATS[random.integers(len(FORMATS))]
        with np.errstate(all="ignore"), suppress(DoesNotApply, Macc9Error):
            return _write(cause, variant, str(name), *format, random, folder)
    raise AssertionError(f"{variant.inject.__name__} never applies")
