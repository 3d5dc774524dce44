"""Layers in groups: pools on the way out, concatenations in place, and layers that overlap."""

import pytest

from support.accelerators import FUSING, GROUPS, check, small_bench, small_network


@pytest.mark.parametrize("stall", [0, 0.6])
def test_fused_layers_give_the_golden_bits(stall):
    run = check(small_bench(FUSING), *small_network(GROUPS, (3, 22, 28)), fuse=True, stall=stall)
    assert [name for name in run.layer_cycles if name not in run.outputs] == ["layer_00", "layer_08"]
