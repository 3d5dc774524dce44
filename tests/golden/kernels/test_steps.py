import numpy as np
import pytest

from macc9.golden.errors import Macc9Error
from macc9.golden.formats import Encoding, FixedFormat, Overflow, Rounding
from macc9.golden.kernels.steps import encode
from macc9.golden.layers import GaussianYolo, Yolo
from macc9.golden.layers.wrapping import in_float
from support.kernel_cases import assert_same_bits

INT8 = Encoding(FixedFormat(8), (0.1,), 3)


@pytest.mark.parametrize(
    ("rounding", "overflow"), list(zip(Rounding, [*Overflow, *Overflow], strict=False)), ids=str
)
def test_casting_real_values_at_and_beside_every_tie(monkeypatch, rounding, overflow):
    halves = np.arange(-700, 700, dtype=np.float32) / 2
    near = [halves, *(np.nextafter(halves, np.float32(end)) for end in (-np.inf, np.inf)), halves * 1e4]
    scales = np.array([0.25, 0.1, 1 / 255])
    values = (np.stack(near) * scales[:, None, None]).astype(np.float32)[None]
    encoding = Encoding(FixedFormat(8, None, rounding, overflow), tuple(scales), -7)
    expected = encoding.encode(values)
    monkeypatch.delattr(Encoding, "encode")
    assert_same_bits(encode(encoding, values), expected)


def test_huge_values_saturate_and_nan_is_refused():
    assert encode(INT8, np.float32([[[[-1e30, 0, 1e30]]]])).ravel().tolist() == [-128, 3, 127]
    with pytest.raises(Macc9Error, match="cannot cast NaN"):
        encode(INT8, np.float32([[[[0, np.nan]]]]))


@pytest.mark.parametrize("kernels", ["always", "never"])
@pytest.mark.parametrize(("head", "channels"), [(Yolo, 14), (GaussianYolo, 22)])
def test_a_head_on_codes_is_looked_up(monkeypatch, kernels, head, channels):
    monkeypatch.setenv("MACC9_KERNELS", kernels)
    inner = head(classes=2, anchors=np.ones((2, 2)), input_size=(32, 32), scale_x_y=1.1)
    encoding = Encoding(FixedFormat(8), tuple(np.linspace(0.01, 0.3, channels)), -5)
    layer = in_float(inner, (encoding,), None)
    x = np.random.default_rng(0).integers(-128, 128, (2, channels, 19, 17)).astype(np.int8)
    assert_same_bits(layer.forward(x), layer.reference(x))
