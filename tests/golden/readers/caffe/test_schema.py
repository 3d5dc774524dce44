import subprocess
import sys

from support.paths import ROOT


def test_the_compiled_schema_is_that_of_the_proto_file(tmp_path):
    folder, fresh = ROOT / "golden/readers/caffe", tmp_path / "caffe.desc"
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{fresh}", "caffe.proto"]
    subprocess.run(command, cwd=folder, check=True)
    assert fresh.read_bytes() == (folder / "caffe.desc").read_bytes(), "run 'make proto'"
