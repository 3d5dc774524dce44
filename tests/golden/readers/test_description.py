import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from macc9.golden import Macc9Error, Macc9Warning, Settings, load, quantize, read_input, run, save_quantized
from macc9.golden.formats import Encoding
from macc9.golden.network import Input, Layer, Network, run_layers
from macc9.golden.readers.description import write_description
from support.cases import seeded_network
from support.kernel_cases import random_geometry, seeds
from support.steps import random_convolution

HEAD = 'version = 1\ninput = { shape = [2, 3, 3], type = "int8" }\n'
CONV = '[[layer]]\nname = "c"\nkind = "conv"\nsize = 1\nweights = [1, 0, 0, 1]\n'
X = np.arange(-9, 9).reshape(1, 2, 3, 3) * 7


@pytest.fixture
def read(tmp_path):
    def from_text(text, head=HEAD):
        (tmp_path / "d.toml").write_text(head + text)
        return load(tmp_path / "d.toml")

    return from_text


def codes(network, x=X):
    return [output for _, output in run_layers(network, x)]


@pytest.mark.parametrize(
    ("keys", "expected", "type"),
    [
        ("sum = []", X, "int9"),
        ('sum = ["Shift  2 HALF-UP", "saturate 4"]', np.clip((X + 2) >> 2, -8, 7), "int4"),
        ('sum = "shift left 3"\ntype = "int8"', (X << 3).astype(np.int8), "int8"),
        (
            'sum = "multiply 8"\ntype = "int8<AP_TRN,AP_SAT>"',
            np.clip(X * 8, -128, 127),
            "int8<AP_TRN,AP_SAT>",
        ),
        ('sum = ["subtract 0x10", "clamp 0 255"]', np.clip(X - 16, 0, 255), "uint8"),
        ('sum = ["divide 10 to-zero", "wrap 3 unsigned"]', np.trunc(X / 10) % 8, "uint3"),
        ('bias = [5, 5]\nsum = ["shift 1"]', (X + 5) >> 1, None),
        ('bias = 5\nsum = ["shift 1", "add bias"]', (X >> 1) + 5, None),
        ('sum = []\nactivation = "leaky"\nslope = "26/256"', np.where(X < 0, X * 26 >> 8, X), None),
        ('sum = ["activation", "add -3"]\nactivation = "relu"', np.maximum(X, 0) - 3, None),
        ('sum = ["if negative: relu; else: add 1, multiply 2"]', np.where(X < 0, 0, 2 * X + 2), None),
        ('tables.t = [4, 5, 6]\nsum = ["lookup t from -1"]', np.clip(X, -1, 1) + 5, None),
        (
            'tables.m = { values = [0.5, 0.5], type = "float32" }\nsum = ["multiply m float32 half-even"]',
            np.rint(X / 2),
            None,
        ),
    ],
)
def test_steps_as_people_write_them(read, keys, expected, type):
    network = read(CONV + keys)
    np.testing.assert_array_equal(codes(network)[0], expected)
    assert type in (None, str(network.layers[0].encoding.format))


@pytest.mark.parametrize(
    "accumulator", ["ap_fixed<14,6>", "ap_fixed<9,3,AP_RND_CONV,AP_SAT>", "ap_fixed<30,9>"]
)
def test_types_alone_compute_as_the_format_flags_do(tmp_path, read, accumulator):
    real, x = seeded_network(
        tmp_path, "[conv] filters=3 size=3 pad=1 activation=leaky [maxpool] size=2 stride=2"
    )
    data, weights = "ap_fixed<10,3,AP_RND,AP_SAT>", "ap_fixed<8,2>"
    np.savez(tmp_path / "real.npz", w=real.layers[0].operation.weights, b=real.layers[0].operation.bias)
    text = f"""
        structure = "{real.source}"
        input.type = "{data}"
        [defaults]
        weights = {{ file = "real.npz", array = "w", type = "{weights}", real = true }}
        bias = {{ file = "real.npz", array = "b", type = "{weights}", real = true }}
        slope = {{ values = 0.1, type = "{weights}" }}
        accumulator = "{accumulator}"
        type = "{data}"
    """
    fixed = quantize(real, Settings(format=data, weight_format=weights, acc_format=accumulator))
    for found, expected in zip(codes(read(text, "version = 1"), x), codes(fixed, x), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_layers_without_weights_line_up_their_binary_points(read):
    layers = {
        "norm": 'kind = "batchnorm"\nscale = { values = [1.5, -2.0], type = "Q4.2" }\n'
        'bias = { values = [0.25, 1.0], type = "Q2.6" }',
        "sum": 'kind = "add"\ninputs = ["norm", "input"]',
        "both": 'kind = "concat"\ninputs = ["sum", "input"]\ntype = "Q8.1"',
        "large": 'kind = "upsample"',
        "mean": 'kind = "avgpool"\nsize = 2\nactivation = "relu"',
        "square": 'kind = "multiply"\ninputs = ["input", "input"]',
    }
    text = "".join(f'[[layer]]\nname = "{name}"\n{keys}\n' for name, keys in layers.items())
    found, x = run(read(text, HEAD.replace("int8", "Q4.4")), X), X[0] / 16
    norm = x * np.array([1.5, -2])[:, None, None] + np.array([0.25, 1])[:, None, None]
    both = np.floor(np.concatenate([norm + x, x]) * 2) / 2
    expected = [norm, norm + x, both, both.repeat(2, 1).repeat(2, 2), np.maximum(both, 0), x * x]
    for name, values in zip(layers, expected, strict=True):
        np.testing.assert_array_equal(found[name], values, name)


COE = "memory_initialization_radix=16;\nmemory_initialization_vector=\n"
WEIGHTS = np.arange(-45, 45).reshape(5, 3, 2, 3)


def tiled(pad):
    for f, c, y, x in itertools.product((0, 4), (0, 2), range(2), range(3)):
        tile = WEIGHTS[f : f + 4, c : c + 2, y, x]
        yield from (np.pad(tile, [(0, 4 - len(tile)), (0, 2 - tile.shape[1])]) if pad else tile).flat


def hex_lines(values):
    return "\n".join(f"{value & 255:02x}" for value in np.ravel(values))


@pytest.mark.parametrize(
    ("keys", "files"),
    [
        ('file = "w.hex", layout = "hwio"', {"w.hex": hex_lines(WEIGHTS.transpose(2, 3, 1, 0))}),
        ('file = "w.hex", layout = "o i h w o4 i2"', {"w.hex": hex_lines(list(tiled(True)))}),
        ('file = "w.hex", layout = "o i h w o4 i2"', {"w.hex": hex_lines(list(tiled(False)))}),
        (
            'file = "w.hex", pack = 3, lane_order = "msb"',
            {"w.hex": re.sub(r"(..)\n(..)\n(..)", r"\1\2\3", hex_lines(WEIGHTS))},
        ),
        ('files = "w_*.hex"', {f"w_{n}.hex": hex_lines(one) for n, one in enumerate(WEIGHTS.reshape(15, 6))}),
        ('file = "w.hex", offset = 2', {"w.hex": hex_lines([7, 7, *WEIGHTS.flat, 7])}),
        (
            'file = "w.h", array = "k"',
            {"w.h": f"int b[1] = {{1}};\nint8_t k[90] = {{{str(WEIGHTS.ravel().tolist())[1:-1]}}};"},
        ),
        (
            'file = "w.coe"',
            {
                "w.coe": f"memory_initialization_radix=16;\nmemory_initialization_vector=\n"
                f"{hex_lines(WEIGHTS)};"
            },
        ),
        ('file = "w.bin"', {"w.bin": WEIGHTS.astype(np.int8).tobytes()}),
    ],
)
def test_weights_are_read_from_files_as_they_are(tmp_path, read, keys, files):
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    text = '[[layer]]\nkind = "conv"\nfilters = 5\nsize = [2, 3]\nsum = []\n'
    text += f'weights = {{ type = "int8", {keys} }}'
    np.testing.assert_array_equal(
        read(text, HEAD.replace("[2, 3", "[3, 3")).layers[0].operation.weights, WEIGHTS
    )


def test_a_recorded_shape_must_agree_with_the_layout(tmp_path, read):
    np.save(tmp_path / "w.npy", WEIGHTS.transpose(2, 3, 1, 0))
    with pytest.raises(Macc9Error, match="fits layout = 'hwio'"):
        read(
            '[[layer]]\nkind = "conv"\nsize = [2, 3]\nsum = []\nweights = "w.npy"',
            HEAD.replace("[2, 3", "[3, 3"),
        )


def test_a_connected_layer_may_take_its_input_in_hwc_order(tmp_path, read):
    weights = np.arange(36).reshape(18, 2)
    np.save(tmp_path / "w.npy", weights)
    network = read('[[layer]]\nkind = "dense"\nsum = []\nweights = { file = "w.npy", layout = "hwio" }')
    np.testing.assert_array_equal(codes(network)[0][0], X[0].transpose(1, 2, 0).ravel() @ weights)


def test_an_input_may_be_a_hex_file(tmp_path, read):
    (tmp_path / "x.hex").write_text(hex_lines(X.transpose(0, 2, 3, 1)))
    network = read(CONV + "sum = []", 'layout = "hwc"\n' + HEAD)
    np.testing.assert_array_equal(codes(network, read_input(tmp_path / "x.hex", network))[0], X)


def test_a_real_value_that_does_not_fit_gets_a_warning(read):
    with pytest.warns(
        Macc9Warning, match="layer c, bias: the value 2.5 does not fit ap_fixed<8,1>, and wraps to 0.5"
    ):
        read(CONV + 'sum = []\nbias = { values = [0.5, 2.5], type = "Q1.7" }')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONV, "layer c: its arithmetic is not stated.*macc9 infer"),
        (CONV + "sum = []\nstrides = 2", "layer c: unknown key 'strides'. Did you mean 'stride'"),
        (
            CONV + 'sum = ["shfit 8"]',
            "layer c: sum: step 'shfit 8': unknown step 'shfit'. Did you mean 'shift'",
        ),
        (CONV + 'sum = ["shift 8 halfeven"]', "Did you mean 'half-even'"),
        (CONV + 'sum = ["wrap"]', "write it like this: wrap 12"),
        (CONV + 'sum = ["add bias"]', "this layer has no table 'bias'"),
        (CONV + "sum = []\nscale = 3", "no step uses the table scale"),
        (CONV + "sum = []\nbias = [1, 2, 3]", "bias: expected 2 values"),
        (CONV + "sum = []\nbias = [[1, 2], [3, 4]]", "a table does not fit the shape 2x3x3"),
        (CONV + 'sum = []\nbias = { values = [300, 0], type = "int8" }', "300 does not fit int8"),
        (CONV + 'sum = []\nactivation = "leaky"\nslope = 0.1', "'0.1' is not a fraction over a power of two"),
        (CONV + 'sum = []\nbias = "b.hex"', "b.hex: expected a file, found no such file"),
        (CONV + 'sum = []\ninput = "inptu"', "Did you mean 'input'"),
        (CONV + 'sum = ["shift left 60"]', "the result needs 69 bits"),
        (CONV + 'sum = []\nrunning = ["shift left 255", "shift left 255"]', "could grow past 512 bits"),
        (CONV + "sum = []\npadding = 99999", "expected a padding from 0 to"),
        (CONV.replace('"conv"', '"con"'), "unknown kind 'con'. Did you mean 'conv'"),
        (CONV + "sum = [shift 8]", r"not valid TOML.*line 8.*'sum = \[shift 8\]'"),
        (CONV + "sum = " + "[" * 5000, "nested too deeply"),
        ("", "it has no layers"),
    ],
    ids=lambda text: text[-24:],
)
def test_an_error_names_the_file_the_place_and_the_cure(read, text, message):
    with pytest.raises(Macc9Error, match=rf"d\.toml: .*{message}"):
        read(text)


@given(seeds)
@settings(max_examples=300)
def test_a_damaged_description_is_refused_or_runs(tmp_path_factory, rng):
    text = (
        HEAD
        + CONV
        + 'bias = [1, 2]\npadding = 1\ntile = ["shift 1"]\ntile_channels = 2\nsum = ["clamp -9 9"]\n'
    )
    text += '[[layer]]\nkind = "avgpool"\nsize = 2\neach_input = ["add 1"]\nreal_scale = 0.5\n'
    words = re.findall(r'"[^"]*"|\[[-\d, ]+\]|\w+|\W', text)
    others = [
        "0",
        "-1",
        "1e99",
        "nan",
        '""',
        "[]",
        "{}",
        "true",
        "[[1]]",
        '"input"',
        str(2**63),
        "1979-05-27",
        *words,
    ]
    places = [number for number, word in enumerate(words) if len(word.strip()) > 1 or word.isdigit()]
    words[rng.choice(places)] = others[rng.integers(12 if rng.random() < 0.7 else len(others))]
    (path := tmp_path_factory.getbasetemp() / "damaged.toml").write_text("".join(words))
    try:
        network = load(path)
    except Macc9Error as error:
        assert str(error).startswith(str(path))
    else:
        x = np.zeros(network.inputs[0].shape, int)
        assert [output.shape for output in codes(network, x)] == [layer.shape for layer in network.layers]


@pytest.mark.slow
@settings(max_examples=60)
@given(seeds)
def test_any_steps_survive_being_written_and_read(tmp_path_factory, rng):
    operation, x = random_convolution(rng, random_geometry(rng))
    source = Input(
        name="x", shape=x[:1].shape, encoding=Encoding(operation.input_format, (1.0,)), takes_codes=True
    )
    layer = Layer(
        name='a "layer"',
        shape=operation.output_shape(source.shape),
        index=0,
        operation=operation,
        inputs=("x",),
    )
    network = Network(
        inputs=(source,), layers=(replace(layer, encoding=Encoding(operation.output_format, (0.5,))),)
    )
    path, _ = write_description(network, tmp_path_factory.getbasetemp() / "written.toml")
    np.testing.assert_array_equal(codes(load(path), x)[0], operation.reference(x))


def test_a_description_can_be_stored_and_written_again(tmp_path, read):
    text = '[[layer]]\nkind = "batchnorm"\nscale = { values = [1.5, -2.0], type = "Q4.2" }\n'
    text += 'activation = "leaky"\nslope = 0.25'
    network = read(text, HEAD.replace("int8", "Q4.4"))
    save_quantized(network, tmp_path / "a.m9")
    write_description(load(tmp_path / "a.m9"), tmp_path / "b.toml")
    np.testing.assert_array_equal(run(load(tmp_path / "b.toml"), X)["layer_00"], run(network, X)["layer_00"])


Q_HEAD = HEAD.replace("int8", "Q4.4")
STAGE = '[[layer]]\nkind = "activation"\n'


@pytest.mark.parametrize(
    ("head", "keys", "expected"),
    [
        (HEAD, 'steps = ["multiply 1/4", "int16<AP_RND,AP_SAT>"]', (X + 2) >> 2),
        (HEAD, 'steps = ["multiply 1/4"]\ntype = "int16<AP_RND,AP_SAT>"', (X + 2) >> 2),
        (HEAD, 'steps = ["multiply 1/4"]\ntype = "int16"', X >> 2),
        (HEAD, 'steps = ["multiply 0.25 half-even"]', np.rint(X / 4)),
        (Q_HEAD, 'steps = ["multiply 2", "add 1/2"]\nactivation = "relu6"', np.clip(2 * X + 8, 0, 96)),
    ],
)
def test_fractions_and_real_values_in_steps(read, head, keys, expected):
    np.testing.assert_array_equal(codes(read(STAGE + keys, head))[0], expected)


@pytest.mark.parametrize(
    ("head", "text", "message"),
    [
        (Q_HEAD, STAGE + 'steps = ["clamp 0 6"]', "6 is taken as a code, which is 0.375 here"),
        (Q_HEAD, STAGE + 'type = "int8"', "int8 has no binary point"),
        (HEAD.replace('" }', '", zero_point = 5 }'), CONV + "sum = []", "zero point is not subtracted"),
        (HEAD, CONV + 'sum = []\nbias = { file = "b.hex", type = "int32" }', "none is negative"),
    ],
)
def test_words_that_may_mean_something_else_get_a_warning(tmp_path, read, head, text, message):
    (tmp_path / "b.hex").write_text("fff0\n0001\n")
    with pytest.warns(Macc9Warning, match=message):
        read(text, head)


def test_a_cfgs_average_pool_keeps_its_window(tmp_path, read):
    (tmp_path / "net.cfg").write_text(
        "[net]\nwidth=3\nheight=3\nchannels=2\n[local_avgpool]\nsize=2\nstride=2\n"
    )
    (found,) = codes(read('structure = "net.cfg"\ninput.type = "int8"', "version = 1\n"))
    assert found[0, 0].tolist() == [
        [X[0, 0, :2, :2].sum() // 4, X[0, 0, :2, 2].sum() // 2],
        [X[0, 0, 2, :2].sum() // 2, X[0, 0, 2, 2]],
    ]
