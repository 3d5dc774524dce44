import re
import struct

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning, load
from macc9.golden.readers.darknet import write_weights
from macc9.golden.readers.darknet.weights import read_header
from support.cases import CASES, load_case, write_cfg

MINI = CASES / "tiny-yolo-mini"
WHOLE = (MINI / "net.weights").read_bytes()


def load_bytes(content, folder, cfg=MINI / "net.cfg"):
    (folder / "net.weights").write_bytes(content)
    return load(cfg, folder / "net.weights")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WHOLE[:-4], "found 256,716: it ends inside layer 14"),
        (WHOLE[:20], "found 20: it ends before layer 0"),
        (WHOLE + b"\0", "1 bytes are left over"),
        (bytes(16) + WHOLE[20:] + bytes(4), "4 bytes are left over"),
        (WHOLE[:16] + WHOLE[20:], "It fits if its header has a 4-byte counter"),
        (b"", "has only 0 bytes"),
        (b"<!DOCTYPE html>".ljust(len(WHOLE)), "starts with the bytes b'<!DOCTYPE ht'"),
    ],
    ids=["short", "header only", "long", "old and long", "short counter", "empty", "web page"],
)
def test_a_wrong_file_is_refused(content, message, tmp_path):
    with pytest.raises(Macc9Error, match=re.escape(message)):
        load_bytes(content, tmp_path)


@pytest.mark.parametrize("header", [struct.pack("<4i", 0, 1, 0, 77), struct.pack("<3iQ", 1, 0, 0, 77)])
def test_both_header_sizes(header, tmp_path):
    network = load_bytes(header + WHOLE[20:], tmp_path)
    assert network.layers[0].operation.bias.tobytes() == WHOLE[20:24]
    assert read_header(tmp_path / "net.weights").seen == 77


@pytest.mark.parametrize("minor", [0, 1])
def test_an_8_byte_counter_under_an_old_version_is_read_with_a_warning(minor, tmp_path):
    with pytest.warns(Macc9Warning, match="reading an 8-byte counter"):
        network = load_bytes(struct.pack("<3iQ", 0, minor, 0, 77) + WHOLE[20:], tmp_path)
    write_weights(tmp_path / "again.weights", network)
    assert (tmp_path / "again.weights").read_bytes()[20:] == WHOLE[20:]


def test_old_connected_weights_are_stored_transposed(tmp_path):
    cfg = write_cfg(tmp_path, "[connected] output=2", shape=(3, 1, 1))
    content = struct.pack("<4i", 1001, 0, 0, 0) + np.arange(8, dtype="<f4").tobytes()
    weights = load_bytes(content, tmp_path, cfg).layers[0].operation.weights
    assert weights.reshape(2, 3).tolist() == [[2, 4, 6], [3, 5, 7]]


def test_nan_weights_warn(tmp_path):
    with pytest.warns(Macc9Warning, match="layer_14 has parameters that are NaN"):
        load_bytes(WHOLE[:-4] + struct.pack("<f", np.nan), tmp_path)


@pytest.mark.parametrize("name", ["yolov1-mini", "xnor-mini", "yolov4-mini"])
def test_writing_gives_back_the_file(name, tmp_path):
    write_weights(tmp_path / "net.weights", load_case(name)[0])
    assert (tmp_path / "net.weights").read_bytes() == (CASES / name / "net.weights").read_bytes()
