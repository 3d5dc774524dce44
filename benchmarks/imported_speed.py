"""Imported models beside their own runtimes, on one thread. Needs the ``bench`` extra, and ../shared."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from golden_speed import Work, best_seconds
from measuring import ROOT, Row

from macc9.golden import load
from macc9.golden.network import run_layers

MODELS = ROOT.parent / "shared/imported"
TFLITE_MODELS = {
    "MobileNetV2 0.35": "tflite-mobilenetv2-035-int8",
    "yolo-fastest": "tflite-yolo-fastest-face-int8",
}
ONNX_MODELS = {
    "Float": "onnx-yolox-nano-float",
    "QOperator": "onnx-yolox-nano-qoperator",
    "QDQ": "onnx-yolox-nano-qdq",
}
ROUNDS = 30


def our_pass(model: Path) -> Work:
    network, x = load(model), np.load(model.with_name("input0.npy"))
    return lambda: deque(run_layers(network, x), maxlen=0)


def litert_pass(model: Path, kernels: OpResolverType) -> Work:
    interpreter = Interpreter(str(model), experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(
        interpreter.get_input_details()[0]["index"], np.load(model.with_name("input0.npy"))
    )
    return interpreter.invoke


def tflite_rows(title: str, model: Path) -> Iterator[Row]:
    contenders = {
        "ours": our_pass(model),
        "reference": litert_pass(model, OpResolverType.BUILTIN_REF),
        "xnnpack": litert_pass(model, OpResolverType.AUTO),
    }
    ours, reference, xnnpack = (1e3 * seconds for seconds in best_seconds(contenders, rounds=ROUNDS).values())
    work = f"Int8 TFLite pass of {title}"
    yield (
        work,
        f"LiteRT's reference kernels, {reference:.0f} ms",
        f"{ours:.1f} ms, {reference / ours:.1f} times as fast",
        "at least 5 times",
    )
    yield work, f"XNNPACK, {xnnpack:.1f} ms", f"{ours:.1f} ms, {ours / xnnpack:.1f} x", "at most 4 x"


def onnx_row(title: str, model: Path) -> Row:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feeds = {session.get_inputs()[0].name: np.load(model.with_name("input0.npy"))}
    contenders = {"ours": our_pass(model), "runtime": lambda: session.run(None, feeds)}
    ours, runtime = (1e3 * seconds for seconds in best_seconds(contenders, rounds=ROUNDS).values())
    return (
        f"{title} ONNX pass of YOLOX-Nano",
        f"ONNX Runtime, {runtime:.1f} ms",
        f"{ours:.1f} ms, {ours / runtime:.1f} x",
        "at most 3 x",
    )


def rows() -> list[Row]:
    if not MODELS.is_dir():
        return []
    return [
        row
        for title, name in TFLITE_MODELS.items()
        for row in tflite_rows(title, MODELS / name / "model.tflite")
    ] + [onnx_row(title, MODELS / name / "model.onnx") for title, name in ONNX_MODELS.items()]
