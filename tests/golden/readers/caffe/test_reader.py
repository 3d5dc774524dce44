"""What a prototxt may say, and what is refused."""

import subprocess
import sys

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning, load, run
from macc9.golden.network.running import with_batch
from macc9.golden.readers.caffe import messages, read_text_message, read_training_net
from support.caffe import CAFFE, case_files, conv, layer, write_net, write_random_weights
from support.cases import CASES

RELU = layer("ReLU", "data", "relu")


def names(network):
    return [layer.name for layer in network.layers]


@pytest.mark.parametrize(
    "header",
    [
        'input: "data" input_dim: 2 input_dim: 3 input_dim: 4 input_dim: 5',
        'input: "data" input_shape { dim: 2 dim: 3 dim: 4 dim: 5 }',
        layer("Input", "", "data", "input_param { shape: { dim: [2, 3, 4, 5] } }"),
        layer(
            "MemoryData",
            "",
            "data label",
            "memory_data_param { batch_size: 2 channels: 3 height: 4 width: 5 }",
        ),
    ],
)
def test_each_way_of_declaring_an_input(tmp_path, header):
    (tensor,) = load(write_net(tmp_path, header, RELU, shape=None)).inputs
    assert (tensor.name, tensor.shape) == ("data", (2, 3, 4, 5))
    assert (tensor.preprocessing.divisor, tensor.preprocessing.channel_order) == (1, "bgr")


def test_one_shape_serves_all_the_tops_of_an_input_layer(tmp_path):
    both = layer("Input", "", "a b", "input_param { shape { dim: 1 dim: 2 } }")
    network = load(write_net(tmp_path, both, layer("Bias", "a b", "c", "bias_param { axis: 0 }"), shape=None))
    assert run(network, {"a": [[1, 2]], "b": [[10, 20]]})["c"].tolist() == [[11, 22]]


def test_a_data_layer_lends_its_crop_mean_and_scale(tmp_path):
    steps = "transform_param { crop_size: 5 scale: 0.5 mean_value: [1, 2, 3] } data_param { batch_size: 7 }"
    with pytest.warns(Macc9Warning, match="assumed 3 channels"):
        (tensor,) = load(write_net(tmp_path, layer("Data", "", "data label", steps), RELU, shape=None)).inputs
    assert tensor.shape == (7, 3, 5, 5)
    assert (tensor.preprocessing.scale, tensor.preprocessing.mean.ravel().tolist()) == (0.5, [1, 2, 3])


@pytest.mark.parametrize(
    ("rules", "present"),
    [
        ("include { phase: TRAIN }", False),
        ("include { phase: TRAIN } include { phase: TEST }", True),
        ("exclude { phase: TRAIN }", True),
        ("exclude { phase: TEST }", False),
        ('include { stage: "deploy" min_level: 2 max_level: 2 }', True),
        ('include { stage: "deploy" stage: "val" }', False),
        ('include { not_stage: "deploy" }', False),
        ("include { min_level: 3 }", False),
        ("include { max_level: 1 }", False),
    ],
)
def test_rules_choose_the_layers(tmp_path, rules, present):
    path = write_net(
        tmp_path, 'state { level: 2 stage: "deploy" }', RELU, layer("TanH", "data", "extra", rules)
    )
    assert ("extra" in names(load(path))) == present


def test_a_training_prototxt_runs_without_its_labels():
    with pytest.warns(Macc9Warning, match="left out .*'loss', 'accuracy'"):
        network = load(CAFFE / "solver/bn.prototxt", CAFFE / "solver/batchnorm/run_iter_30.caffemodel")
    assert [tensor.shape for tensor in network.inputs] == [(10, 1, 12, 12)]
    assert names(network) == ["conv1", "conv2", "add", "pool", "ip"]


def test_labels_that_are_an_input_give_a_loss_and_an_accuracy(tmp_path):
    path = write_net(
        tmp_path,
        'input: "label" input_shape { dim: 3 }',
        layer("SoftmaxWithLoss", "data label", "loss", "loss_param { ignore_label: 9 }"),
        layer("Accuracy", "data label", "accuracy", "accuracy_param { ignore_label: 9 }"),
        shape=(3, 2),
    )
    blobs = run(load(path), {"data": np.log([[1, 1], [1, 3], [5, 1]]), "label": np.array([0, 1, 9])})
    assert blobs["loss"] == pytest.approx(-np.log([0.5, 0.75]).mean())
    assert blobs["accuracy"] == 0.5
    with pytest.raises(Macc9Error, match="expected labels from 0 to 1, found 2"):
        run(load(path), {"data": np.zeros((3, 2)), "label": np.array([0, 1, 2])})


def test_an_input_that_is_overwritten_leaves_its_name_to_the_last_value(tmp_path):
    network = load(write_net(tmp_path, layer("AbsVal", "data", "data", name="abs"), shape=(1, 2)))
    blobs = run(network, {"data": [[-1, 2]]})
    assert {name: x.tolist() for name, x in blobs.items()} == {"data@input": [[-1, 2]], "data": [[1, 2]]}


def test_split_and_silence(tmp_path):
    network = load(
        write_net(tmp_path, layer("Split", "data", "a b"), layer("Silence", "b", "", name="quiet"))
    )
    assert names(network) == ["a", "b"]


def test_a_reshape_that_spells_out_the_batch_takes_other_batches(tmp_path):
    reshape = layer("Reshape", "data", "rows", "reshape_param { shape { dim: [4, 2, 3] } }")
    network = load(write_net(tmp_path, reshape, shape=(4, 6)))
    assert with_batch(network, np.zeros((1, 6))).layers[0].shape == (1, 2, 3)


@pytest.mark.parametrize(
    ("kind", "settings", "shape"),
    [
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", (2, 6, 4, 3)),
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }", (2, 6, 3, 3)),
        ("Pooling", "pooling_param { kernel_size: 3 stride: 2 ceil_mode: false }", (2, 6, 3, 3)),
        ("inner_product", "inner_product_param { num_output: 5 }", (2, 5)),
        ("Pooling", "pooling_param { kernel_size: 8 stride: 2 }", (2, 6, 1, 1)),
        (
            "Convolution",
            "convolution_param { num_output: 2 kernel_size: 3 dilation: [1, 3] pad_h: 1 }",
            (2, 2, 8, 1),
        ),
        (
            "Deconvolution",
            "convolution_param { num_output: 3 group: 3 kernel_size: 2 dilation: 2 }",
            (2, 3, 10, 9),
        ),
        ("InnerProduct", "inner_product_param { num_output: 5 axis: -2 }", (2, 6, 5)),
        ("Reshape", "reshape_param { shape { dim: [2, -1] } axis: 1 num_axes: 1 }", (2, 2, 3, 8, 7)),
        ("Reshape", "reshape_param { shape { dim: 1 } axis: -1 }", (2, 6, 8, 7, 1)),
        ("Flatten", "flatten_param { axis: 0 end_axis: -2 }", (96, 7)),
        ("Scale", "scale_param { axis: 2 num_axes: -1 bias_term: true }", (2, 6, 8, 7)),
        ("Scale", "scale_param { num_axes: 0 }", (2, 6, 8, 7)),
        ("Slice", "slice_param { slice_dim: 2 }", (2, 6, 8, 7)),
    ],
)
def test_shapes(tmp_path, kind, settings, shape):
    path = write_net(tmp_path, layer(kind, "data", "out", settings), shape=(2, 6, 8, 7))
    network = load(path, write_random_weights(path)[0])
    assert network.layers[0].shape == run(network, np.ones((2, 6, 8, 7)))["out"].shape == shape


def test_a_file_as_an_editor_saves_it(tmp_path):
    prototxt, caffemodel = case_files("lenet")
    text = "# A 'comment' with { and \"\n" + prototxt.read_text().replace('"', "'").replace(
        "layer {", "layer: {"
    )
    (tmp_path / "deploy.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    network = load(tmp_path / "deploy.txt", caffemodel)
    assert names(network) == names(load(prototxt))


@pytest.mark.parametrize("settings", ["Stride: 2", "pad-h: 1", "6: 2", "7 { value: 1 }"])
def test_no_misspelt_field_passes_in_silence(tmp_path, settings):
    with pytest.warns(Macc9Warning, match=f"ignored the unknown field '{settings.split()[0].rstrip(':')}'"):
        load(write_net(tmp_path, conv(settings=settings)))


def test_an_unknown_field_is_named_once(tmp_path):
    path = write_net(
        tmp_path, conv(settings="strides: 2"), conv(top="b", settings="strides: 2 fork { a { b: 1 } }")
    )
    with pytest.warns(Macc9Warning) as caught:
        load(path)
    assert [str(warning.message) for warning in caught] == [
        f"{path}:2: ignored the unknown field 'strides' in convolution_param; did you mean stride?",
        f"{path}:3: ignored the unknown field 'fork' in convolution_param",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            layer("LSTM", "data", "memory"),
            "layer 'memory': the type 'LSTM' is not supported",
        ),
        (conv("rellu"), "layer 'conv': no earlier layer writes the bottom 'rellu'; did you mean 'relu'"),
        (conv("b") + conv(top="b"), "layer 'conv': .* 'b'; it is written later"),
        (conv(top="relu"), "the top 'relu' is written twice"),
        (conv() + conv(top="b", name="conv"), "two layers have this name"),
        (layer("Eltwise", "data", "sum"), "expected at least 2 bottoms, found 1"),
        (layer("ReLU", "data", "a b"), "expected 1 top, found 2"),
        (conv() + layer("Eltwise", "data conv", "sum"), "one shape, found 1x3x8x8 and 1x4x6x6"),
        (conv() + layer("Scale", "data conv", "gated"), "expected a scale that lines up"),
        (conv(settings="group: 2"), "group that divides 3 channels and 4 outputs, found 2"),
        (conv(settings="stride: 0"), "expected a stride from 1"),
        (conv(settings="kernel_h: 3"), "both kernel_size and kernel_h or kernel_w"),
        (conv(settings="stride_h: 3"), "only one of stride_h and stride_w"),
        (conv(settings="dilation: 4"), "the 3x3 window does not fit"),
        (layer("Pooling", "data", "pool"), "expected one kernel_size, .* found none"),
        (layer("Pooling", "data", "pool", "pooling_param { kernel_size: 2 pad: 2 }"), "pad below the kernel"),
        (
            layer("InnerProduct", "data", "fc", "inner_product_param { num_output: 4000000000 }"),
            "at most 536,",
        ),
        (layer("Softmax", "data", "prob", "softmax_param { axis: 4 }"), "axis that 1x3x8x8 has, found 4"),
        (layer("Reshape", "data", "r", "reshape_param { shape { dim: [5, -1] } }"), "holds the 192 values"),
        (layer("Slice", "data", "a b"), "divides into 2 parts, found 3"),
        (layer("Slice", "data", "a b", "slice_param { slice_point: 3 }"), "rise from 1 to 2"),
        (layer("PriorBox", "relu data", "p", "prior_box_param { min_size: nan }"), "positive min_size"),
        (layer("Data", "", "images label"), "Use the deploy prototxt"),
        (layer("Concat", "data", "c", "concat_param { axis: 1 concat_dim: 2 }"), "both axis and concat_dim"),
        (
            layer("PriorBox", "relu data", "p", "prior_box_param { min_size: 1 step: 2 step_h: 2 }"),
            "both step and",
        ),
        (layer("Pooling", "data", "pool", "pooling_param { pool: STOCHASTIC }"), "STOCHASTIC pooling is not"),
        (layer("Dropout", "data", "drop", "phase: TRAIN"), "on outside training"),
        (layer("TanH", "data", "", 'top: ""', name="t"), "has an empty name"),
        (conv(settings="fork: ,") + "\n" + conv(top="b"), "syntax error"),
        (conv(settings="pad: one"), "syntax error in .*integer: one"),
        (conv(settings="pad 1"), "syntax error"),
        (conv(settings="group: 1 group: 1"), 'multiple "group" fields'),
        (layer("Pooling", "data", "pool", "pooling_param { pool: MEAN }"), "no value named MEAN"),
        ('layer { name: "conv }', "expected a closing quote"),
        (
            conv()[:-1] + "\n" + conv(top="b"),
            "expected a '}' to close 'layer', found another layer on line 4",
        ),
        (conv()[:-1], "expected a '}' to close 'layer', found the end of the file"),
        (conv() + "}", "closes nothing"),
        pytest.param("a {" * 1_000_000, "at most 32 deep", id="deep"),
        pytest.param("a: " + "[" * 1_000_000, "a list inside a list", id="deep lists"),
        ("layers { layer { } }", "upgrade_net_proto_text"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, line, message):
    with pytest.raises(Macc9Error, match=rf"net\.prototxt:3: .*{message}"):
        load(write_net(tmp_path, RELU, line))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no layer"),
        ('input: "data" input_dim: 1 ' + RELU, "four input_dim for each input"),
        ('net: "train.prototxt" base_lr: 0.1', "is a solver's"),
        (RELU + "layers { }", "'layer' and the older 'layers'"),
    ],
)
def test_a_file_that_is_no_net(tmp_path, text, message):
    with pytest.raises(Macc9Error, match=message):
        load(write_net(tmp_path, text, shape=None))


def test_options_and_weights_of_the_other_framework():
    prototxt, caffemodel = case_files("lenet")
    with pytest.raises(Macc9Error, match="takes no dialect"):
        load(prototxt, dialect="darknet")
    with pytest.raises(Macc9Error, match=r"Darknet weights, but .* is a Caffe model"):
        load(prototxt, CASES / "cfg-habits/net.weights")
    with pytest.raises(Macc9Error, match=r"Caffe weights, but .* is a Darknet model"):
        load(CASES / "cfg-habits/net.cfg", caffemodel)


def test_darknet_users_do_not_import_protobuf():
    script = "import sys, macc9.golden as g; g.load(sys.argv[1]); sys.exit('google.protobuf' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, CASES / "cfg-habits/net.cfg"], check=True)


def test_the_training_phase_keeps_each_blob():
    definition = read_training_net(CAFFE / "solver/bn.prototxt", messages.NetState(phase="TRAIN"))
    assert [(blob.layer, blob.path, blob.lr_mult, blob.filler.value) for blob in definition.blobs[:6]] == [
        ("conv1", "weights", 1, 0),
        ("bn_1", "mean", 0, 0),
        ("bn_1", "variance", 0, 0),
        ("bn_1", "factor", 0, 0),
        ("scale_1", "scale", 1, 1),
        ("scale_1", "bias", 1, 0),
    ]
    assert definition.network.tensors["conv1@bn_1"].operation.use_batch
    assert [(loss.message.name, loss.tensor) for loss in definition.losses] == [("loss", "ip")]


def test_old_layers_keep_their_multipliers():
    blobs = read_training_net(case_files("v1-legacy")[0], messages.NetState(phase="TRAIN")).blobs
    assert [(blob.lr_mult, blob.decay_mult) for blob in blobs[:2]] == [(1, 1), (2, 0)]


def test_a_net_inside_a_solver_has_its_lines(tmp_path):
    header = 'test_net_param { input: "data" input_shape { dim: 1 }'
    path = write_net(tmp_path, header, RELU, "}", header, layer("TanH", "data", "t"), "}", shape=None)
    file = read_text_message(path, "SolverParameter")
    definition = read_training_net(file, messages.NetState(), net=file.message.test_net_param[1])
    assert definition.network.layers[0].origin == f"{path}:6"


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("DepthwiseConvolution", "num_output: 3 group: 3"),
        ("DepthwiseConvolution", "num_output: 3"),
        ("ConvolutionDepthwise", "num_output: 7"),
    ],
)
def test_the_depthwise_layers_of_forks_are_grouped_convolutions(kind, settings, tmp_path):
    def net(kind, settings):
        return write_net(
            tmp_path, layer(kind, "data", "dw", f"convolution_param {{ kernel_size: 3 {settings} }}")
        )

    plain = net("Convolution", "num_output: 3 group: 3")
    caffemodel, _ = write_random_weights(plain)
    x = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    expected = run(load(plain, caffemodel), x)["dw"]
    assert run(load(net(kind, settings), caffemodel), x)["dw"].tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("include { phase: TRAIN }", r"a data layer for training \(phase TRAIN\).*deploy prototxt"),
        ('include { stage: "val" }', "left out in phase TEST"),
    ],
)
def test_an_input_that_this_phase_lacks_is_explained(rule, message, tmp_path):
    path = write_net(tmp_path, layer("Data", "", "data label", rule, "images"), RELU, shape=None)
    with pytest.raises(Macc9Error, match=f"comes only from the layer 'images'.*{message}"):
        load(path)
