import numpy as np
import pytest
from hypothesis import given, settings

from macc9.golden.formats.steps import fit_steps
from macc9.golden.integer import Product, Stepped, Total, WindowTotal
from macc9.golden.layers import MaxPool, Route, Window
from support.kernel_cases import seeds
from support.steps import by_hand, random_codes, random_format, random_steps

INNER = {
    "activation": (Total(), 1, lambda a: a),
    "add": (Total(), 2, lambda a, b: a + b),
    "multiply": (Product(), 2, lambda a, b: a * b),
    "concat": (Route(axis=2), 2, lambda a, b: np.concatenate([a, b], 2)),
    "average": (WindowTotal(), 1, lambda a: a.sum((2, 3), keepdims=True)),
    "window": (WindowTotal(Window((2, 1))), 1, lambda a: a[:, :, :1] + a[:, :, 1:]),
    "maximum": (MaxPool(Window((2, 1))), 1, lambda a: a.max(2, keepdims=True)),
}


def each_by_hand(steps, x):
    values = [by_hand(steps, int(x[place]), place[1]) for place in np.ndindex(x.shape)]
    return np.array(values, object).reshape(x.shape)


@pytest.mark.parametrize("kernels", ["never", "always"])
@pytest.mark.parametrize("name", INNER)
def test_steps_on_each_input_and_on_the_result(name, kernels, monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", kernels)
    inner, count, exact = INNER[name]

    @settings(max_examples=10)
    @given(seeds)
    def check(rng):
        inputs = tuple((random_format(rng), random_steps(rng, 2, 3, 8)) for _ in range(count))
        output = random_format(rng)
        steps = (*random_steps(rng, 3, 3, 8), *fit_steps(output))
        layer = Stepped(inner=inner, inputs=inputs, steps=steps, output_format=output)
        xs = [random_codes(rng, format, (2, 3, 2, 19)) for format, _ in inputs]
        expected = each_by_hand(
            steps, exact(*(each_by_hand(own, x) for (_, own), x in zip(inputs, xs, strict=True)))
        )
        assert layer.reference(*xs).tolist() == layer.forward(*xs).tolist() == expected.tolist()
        assert layer.forward(*xs).dtype == output.dtype

    check()
