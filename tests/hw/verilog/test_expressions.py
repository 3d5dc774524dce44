import shutil
import subprocess

import pytest

from support.random_logic import RandomLogic, amaranth_outputs, random_rows, verilog_with_bench


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize("seed", range(6))
def test_random_logic_does_what_amaranths_simulator_does(tmp_path, seed):
    logic = RandomLogic(seed, outputs=100)
    rows = random_rows(logic, 30)
    (tmp_path / "bench.v").write_text(verilog_with_bench(logic, rows))
    subprocess.run(["iverilog", "-g2005", "bench.v"], cwd=tmp_path, check=True)
    lines = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True).splitlines()
    assert [[int(word, 16) for word in line.split()] for line in lines] == amaranth_outputs(logic, rows)
