"""How the stored files of release 0.1.0 were made."""

from macc9.golden import Settings

from .training import CAFFE_DATA, SOLVERS

FLOAT, CAFFE = "small.cfg --random-weights 1", "residual.prototxt --random-weights 1"
# The dump's name: the command that wrote it, its model, and its options.
DUMPS = {
    "float.npz": ("golden", FLOAT, ""),
    "stages.npz": ("golden", FLOAT, "--stages"),
    "real.npz": ("golden", "small.m9", ""),
    "codes.npz": ("golden", "small.m9", "--codes"),
    "some.npz": ("golden", "small.m9", "--codes --layers 1-2 --layout hwc"),
    "caffe.npz": ("golden", CAFFE, ""),
    "float-folder/": ("golden", FLOAT, ""),
    "caffe-folder/": ("golden", CAFFE, "--form bin"),
    "hex-folder/": ("golden", "small.m9", "--codes --form hex --layout hwc --pack 4"),
    "vectors": ("export", "small.m9", "--form npy,hex,c"),
    "float-vectors": ("export", FLOAT, ""),
}
# Each was stopped after three steps. The output's name: model, starting weights and options.
TRAINING_RUNS = {
    "darknet.weights": ("tiny.cfg", None, {"data": "small.npz", "steps": 6}),
    "caffe.caffemodel": (
        SOLVERS / "batchnorm/solver.prototxt",
        SOLVERS / "bn_init.caffemodel",
        {"data": CAFFE_DATA, "steps": 6},
    ),
    "tuned.m9": (
        "tiny.cfg",
        "start.weights",
        {"data": "small.npz", "steps": 6, "quantization": Settings(format="int6")},
    ),
}
