"""The general methods, and the rules for what may be said of their results."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import Settings, check, load, quantize
from macc9.golden.checking.comparison import check_outputs
from macc9.golden.checking.figures import AlignmentFigure, BitFigure, KernelFigure
from macc9.golden.checking.reports.page import write_report
from macc9.golden.formats.steps import Clamp, Lookup, Table, Wrap
from macc9.golden.network import run_layers
from support.cases import seeded_network

CONV = "[convolutional] filters={} size={} pad=1 activation={} "
PLAIN = CONV.format(8, 3, "leaky") + CONV.format(10, 3, "leaky")
POOLED = CONV.format(8, 3, "leaky") + "[maxpool] size=2 stride=2 " + CONV.format(6, 3, "leaky")


def network_of(folder, layers=PLAIN, format="int8", shape=(3, 16, 16)):
    network, x = seeded_network(folder, layers, shape)
    return (quantize(network, Settings(format=format), [x]) if format else network), x


def faulty_dump(network, x, index, spoil, dumped=None):
    """``spoil`` takes the operation and its input, and gives the wrong output of layer ``index``."""

    def compute(layer, inputs):
        right = layer.operation.forward(*inputs)
        return (
            spoil(layer.operation, *inputs).astype(right.dtype).reshape(right.shape)
            if layer.index == index
            else right
        )

    return {
        layer.name: y
        for layer, y in run_layers(network, x, compute)
        if dumped is None or layer.index in dumped
    }


def on_output(change):
    return lambda operation, x: change(operation.forward(x))


def on_weights(change):
    return lambda operation, x: replace(
        operation, weights=np.ascontiguousarray(change(operation.weights))
    ).forward(x)


def fault_of(network, x, index, spoil, dumped=None):
    return check(network, x, faulty_dump(network, x, index, spoil, dumped)).first_mismatch


def wrapped(weights):
    return np.resize(weights[: len(weights) // 2], weights.shape)


def two_beats_lost(output):
    return np.pad(np.delete(output.reshape(-1, 4), [30, 200], axis=0), [(0, 2), (0, 0)])


@pytest.mark.parametrize("format", [None, "int8"])
def test_the_solved_kernels_are_those_that_were_used(tmp_path, format):
    network, x = network_of(tmp_path, format=format)
    weights = network.layers[1].operation.weights
    used = np.random.default_rng(0).permutation(weights.ravel()).reshape(weights.shape)
    row = fault_of(network, x, 1, on_weights(lambda _: used))
    (figure,) = row.finding.figures
    assert (row.cause, row.confidence) == ("weights", "likely") and figure.is_solved
    error = figure.used - used[figure.filters][:, figure.channels]
    assert error.std() < (0.1 if format else 1e-3) * weights.std()


def test_weights_are_solved_for_through_a_pool(tmp_path):
    row = fault_of(*network_of(tmp_path, POOLED), 0, on_weights(wrapped), dumped=(1, 2))
    assert (row.layer, row.finding.layer, row.cause, row.confidence) == (1, 0, "weights", "confirmed")


def test_places_and_beats_of_a_stream_are_true(tmp_path):
    row = fault_of(*network_of(tmp_path, format=None), 1, on_output(two_beats_lost))
    assert "4 values are lost at place 120 and 4 values are lost at place 796" in row.finding.explanation
    assert "beats of 4 values" in row.finding.explanation


@pytest.mark.parametrize("lag", [-7, -1, 3, 100])
def test_a_stream_that_runs_in_a_circle_has_its_true_lag(tmp_path, lag):
    row = fault_of(*network_of(tmp_path, shape=(3, 6, 6)), 1, on_output(lambda output: np.roll(output, lag)))
    assert (row.cause, row.confidence) == ("shifted", "confirmed")
    assert f"{abs(lag)} value" in row.finding.explanation


def test_a_stream_is_aligned_beside_other_rounding(tmp_path):
    def spoil(operation, x):
        return two_beats_lost(replace(operation, order="gemm").forward(x))

    row = fault_of(*network_of(tmp_path, format=None), 1, spoil)
    assert (row.cause, row.confidence) == ("stream", "confirmed")


def test_a_limit_of_saturation_that_is_off_by_one(tmp_path):
    def spoil(operation, x):
        return replace(operation, steps=(*operation.steps[:-1], Clamp(-128, 128), Wrap(8))).reference(x)

    network, x = network_of(tmp_path)
    row = fault_of(network, 3 * x, 1, spoil)
    assert row.cause == "overflow" and "upper limit of saturation is 1 too high" in row.finding.explanation


def test_one_wrong_value_confirms_nothing(tmp_path):
    network, x = network_of(tmp_path, format="ap_fixed<16,6>")

    def clipped(output):
        return np.where(output == output.max(), 2 ** int(np.log2(output.max())) - 1, output)

    assert fault_of(network, x, 1, on_output(clipped)).confidence != "confirmed"


def test_a_dump_that_cannot_tell_names_the_suspects_and_the_layer_to_dump(tmp_path):
    network, x = network_of(tmp_path, POOLED)
    row = fault_of(network, x, 1, on_output(lambda output: output | 8), dumped=(0, 2))
    assert (row.cause, row.confidence, row.finding.suspects) == ("stuck-bit", "likely", (1, 2))
    assert row.finding.explanation.endswith("Dump layer 1 next.")
    assert fault_of(network, x, 1, on_output(lambda output: output | 8)).confidence == "confirmed"


def test_unknown_tells_what_was_found(tmp_path):
    def spoil(output):
        output[:, [2, 5], 3:9:2] -= np.random.default_rng(0).integers(0, 30, (1, 2, 3, 16)) / 7
        return output

    network, x = network_of(tmp_path, POOLED, None, (3, 32, 32))
    row = fault_of(network, x, 2, on_output(spoil), dumped=(2,))
    assert row.cause == "unknown" and row.finding.suspects == ()
    assert "Filters 0, 1, 3 and 4 are right" in row.finding.explanation
    assert "too low" in row.finding.explanation and ", all in " in row.symptom
    assert any(isinstance(figure, BitFigure) for figure in row.finding.figures)


def test_unknown_suspects_every_layer_since_the_last_dumped_one(tmp_path):
    def spoil(output):
        return output + np.random.default_rng(0).normal(0, 0.3 * output.std(), output.shape)

    row = fault_of(*network_of(tmp_path, POOLED, None), 0, on_output(spoil), dumped=(2,))
    assert (row.cause, row.finding.suspects) == ("unknown", (0, 1, 2))
    assert row.finding.explanation.endswith("Dump layer 1 next.")


def on_sums(change):
    return lambda operation, x: operation.rescale(change(operation.accumulate(x)))


def with_a_stuck_product(operation, x):
    stuck = Lookup(Table("stuck", np.arange(-(1 << 15), 1 << 15) | 2), -(1 << 15))
    return replace(operation, accumulation=replace(operation.accumulation, product=(stuck,))).reference(x)


def with_a_stale_tile(weights):
    weights = weights.copy()
    weights[4:8, 4:8] = weights[4:8, :4]
    return weights


@pytest.mark.parametrize(
    ("spoil", "cause", "words"),
    [
        (on_sums(lambda sums: sums + 700 * (np.arange(10) == 3)[:, None, None]), "bias", "In filter 3,"),
        (
            on_sums(lambda sums: sums ^ ((sums >> 6 ^ sums >> 7) & 1) * 192),
            "stuck-bit",
            "6 and 7 are swapped",
        ),
        (with_a_stuck_product, "stuck-bit", "In each product, bit 1 is stuck at 1"),
        (
            on_weights(with_a_stale_tile),
            "weights",
            "In filters 4 to 7, the kernels for input channels 4 to 7",
        ),
    ],
)
def test_small_faults_are_named_and_no_tolerance_hides_them(tmp_path, spoil, cause, words):
    network, x = network_of(tmp_path)
    dump = faulty_dump(network, x, 1, spoil)
    row = check(network, x, dump).first_mismatch
    assert (row.cause, row.confidence) == (cause, "confirmed") and words in row.finding.explanation
    assert words in check(network, x, dump, ulp=255).notes[0]


def test_a_fault_beside_other_rounding_names_all_its_filters_and_its_own_first_value(tmp_path):
    def spoil(operation, x):
        output = replace(operation, order="gemm").forward(x)
        output[:, 3::4] = (output[:, 3::4].view(np.uint32) & ~np.uint32(1 << 9)).view(np.float32)
        return output

    row = fault_of(*network_of(tmp_path, format=None), 1, spoil)
    assert "only in filters 3 and 7" in row.finding.explanation
    assert row.own_difference.first.position[0] in (3, 7)


def one_step(chosen):
    """Errors of one step, with random signs unless ``chosen`` gives them."""

    def change(output):
        random = np.random.default_rng(0)
        steps = chosen(
            random.choice([-1, 0, 0, 1], output.shape), np.arange(output.size).reshape(output.shape)
        )
        return np.clip(output + steps, -128, 127)

    return on_output(change)


NOT_ROUNDING = {
    "lane 1 of every 4": one_step(lambda steps, place: steps * (place % 4 == 1)),
    "channels 1, 3, 5, 7 and 9": one_step(lambda steps, place: steps * (place // 256 % 2)),
    "all positive": one_step(lambda steps, place: np.abs(steps)),
}


@pytest.mark.parametrize("pattern", NOT_ROUNDING)
def test_a_pattern_rules_out_rounding_and_a_tolerance_warns_of_it(tmp_path, pattern):
    network, x = network_of(tmp_path)
    dump = faulty_dump(network, x, 1, NOT_ROUNDING[pattern])
    row, tolerated = check(network, x, dump).first_mismatch, check(network, x, dump, ulp=1)
    assert row.cause == "unknown" and "--ulp" not in row.finding.explanation
    assert tolerated.match
    (warning,) = tolerated.notes
    assert warning.startswith("Warning: layer 1") and pattern.replace("1 of every 4", "")[:4] in warning


def truncating(operation, x):
    steps = [
        replace(step, rounding=type(step.rounding).FLOOR) if hasattr(step, "rounding") else step
        for step in operation.steps
    ]
    return replace(operation, steps=tuple(steps)).forward(x)


@pytest.mark.parametrize("spoil", [truncating, one_step(lambda steps, place: steps)])
def test_rounding_passes_a_tolerance_with_no_warning(tmp_path, spoil):
    network, x = network_of(tmp_path)
    dump = faulty_dump(network, x, 1, spoil)
    assert check(network, x, dump).first_mismatch.cause == "rounding"
    assert check(network, x, dump, ulp=1).notes == ()


@pytest.mark.parametrize(
    ("spoil", "kind", "caption"),
    [
        (on_weights(wrapped), KernelFigure, "The right kernels"),
        (on_output(two_beats_lost), AlignmentFigure, "How late"),
        (on_output(lambda output: output | 1), BitFigure, "Errors by bit"),
    ],
)
def test_the_report_draws_the_evidence(tmp_path, spoil, kind, caption):
    network, x = network_of(tmp_path)
    result = check(network, x, faulty_dump(network, x, 1, spoil))
    assert isinstance(result.first_fault.finding.figures[0], kind)
    write_report(result, tmp_path / "report.html")
    assert f'<img class="evidence" alt="{caption}' in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["tflite-kws-dscnn-int8/model.tflite", "onnx-mnist-qdq/model.onnx"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (on_weights(wrapped), "weights"),
        (on_output(two_beats_lost), "stream"),
        (on_weights(lambda weights: weights & ~4), "stuck-bit"),
        (lambda operation, x: operation.forward(x[:, ::-1].copy()), "wiring"),
    ],
)
def test_imported_models(shared, model, spoil, cause):
    path = shared / "imported" / model
    network, x = load(path), np.load(path.parent / "input0.npy")
    index = [layer.index for layer in network.layers if layer.kind == "convolutional"][1]
    row = check_outputs(network, x, faulty_dump(network, x, index, spoil)).first_fault
    assert (row.name, row.cause) == (network.layers[index].name, cause)
