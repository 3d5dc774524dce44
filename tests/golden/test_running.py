from dataclasses import dataclass

import numpy as np
import pytest

from macc9.golden import Macc9Error, run, save_quantized
from macc9.golden.network import Input, Network, NetworkBuilder, Operation


@dataclass(frozen=True, eq=False)
class FirstColumn(Operation):
    kind = "first_column"

    def reference(self, x):
        return x[..., :1]


@pytest.fixture
def network():
    builder = NetworkBuilder([Input(name="x", shape=(1, 1, 2, 3))])
    builder.add("cut", FirstColumn(), ["x"])
    return Network(inputs=builder.inputs, layers=tuple(builder.layers), source="cut.net")


def test_a_result_of_another_shape_than_declared_is_refused(network):
    with pytest.raises(Macc9Error, match="first_column gave 1x2x1, but its output_shape says 1x2x3"):
        run(network, np.zeros((1, 2, 3), np.float32))


def test_an_operation_with_no_record_is_not_saved(network, tmp_path):
    with pytest.raises(Macc9Error, match=r"cannot hold a FirstColumn.*schema\.py"):
        save_quantized(network, tmp_path / "cut.m9")
    assert not list(tmp_path.iterdir())
