"""What each line of a text file is taken for, and what is refused."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.dumps import DumpOptions, read_dump
from macc9.golden.dumps.forms.text import chunks
from support.dump_cases import CONVOLUTIONS, read_alone, small_case, write_text
from support.printing import ILA

X = np.nan
RADIXES = "Radix - UNSIGNED,UNSIGNED,UNSIGNED,"


@pytest.fixture
def int8():
    return small_case("int8")


def printed(line, codes, **names):
    rows = enumerate(codes.ravel().tolist())
    return "".join(line.format(v=v, u=v & 255, i=i, t=100 + 10 * i, **names) + "\n" for i, v in rows)


def each_layer(case, heading, line):
    names = [{"n": int(name[-2:]), "k": k} for k, name in enumerate(CONVOLUTIONS, 1)]
    return "".join(
        heading.format(**one) + printed(line, case.outputs[name], **one)
        for name, one in zip(CONVOLUTIONS, names, strict=True)
    )


@pytest.mark.parametrize(
    "line",
    [
        "[{i}] {v}",
        "{i} -> {v}",
        "dout_{i} = {v}",
        "pixel #{i} = {v}",
        "y = {v}",
        "mem[{i:x}] = 8'h{u:02x}",
        "t={t} out[{i}] = {v}",
        "Time: {t} ns, data = {v}",
        "UVM_INFO tb.sv(42) @ {t}: uvm_test_top [MON] data={v}",
        "valid=1 out={v}",
        "expected=0 got={v}",
        "frame=0 data_in={t} data_out={v}",
        "cnt={t} out={v}",
        "| {i} | {v} |",
        "{v} // pixel {i}",
        "{u:09_b}",
        'x"{u:02X}"',
        "\x1b[32mout[{i}] = {v}\x1b[0m",
    ],
)
def test_lines_that_give_each_number_a_role(int8, tmp_path, line):
    int8.assert_holds(int8.read(write_text(tmp_path, "a.log", printed(line, int8.joined()))))


@pytest.mark.parametrize(
    "line",
    [
        "{t} {v}",
        "{t},{i},{v}",
        "{v} {i}",
        "{v} {v}",
        "{v} 1",
        "({i}, {v})",
        "L0 {i} {v}",
        "{t}: out={v}",
        "[{t}] out={v}",
        "@{t} {u:02x}",
        "out[{i}] = {v} (0x{u:02x})",
        "ptr={t} py_out={v}",
        "a={t} result={v} b={t}",
    ],
)
def test_an_unclear_line_gets_a_pattern_that_reads_it(int8, tmp_path, line):
    path = write_text(tmp_path, "a.log", printed(line, int8.joined()))
    with pytest.raises(Macc9Error, match=r"a\.log, line") as error:
        int8.read(path)
    _, pattern = shlex.split(re.search("--line '.*'", str(error.value))[0])
    int8.assert_holds(int8.read(path, line=pattern))


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("idx,got,exp\n", "{i},,{v}"),
        ("got,exp\n", ",{v}"),
        ("exp,got\n", "{v},"),
        ("got,exp\n", "{i},{v}"),
        ("", "{i},,{v}"),
        ("", "got= exp={v}"),
        ("", "got x want {v}"),
        ("", "hw=ERR sw={v}"),
        ("", "fpga=0 py_out={v}"),
        ("", "in=0 ref_out={v}"),
        ("", "got={i} exp={v}"),
        ("", "t={t} valid=0 out={v}"),
        ("", "layer0[{i}] = {v}\ndut[{i}] = 0"),
    ],
)
def test_the_expected_values_are_never_taken_for_the_designs(int8, tmp_path, header, line):
    with pytest.raises(Macc9Error, match=r"a\.csv"):
        int8.read(write_text(tmp_path, "a.csv", header + printed(line, int8.joined())))


@pytest.mark.parametrize("size", [1 << 20, 300])
@pytest.mark.parametrize(
    ("heading", "line"),
    [
        ("Layer {n}:\n", "{v}"),
        ("=== conv{k} ===\n", "{i} {v}"),
        ("# Layer {n} output:\n", "# out[{i}] = {v}"),
        ("", "out[{i}] = {v}"),
        ("", "layer{n}[{i}] = {v}"),
        ("", "conv{k}_out = {v}"),
        ("", "out{k}[{i}] = {v}"),
        ("", "layer={n} idx={i} val={v}"),
    ],
)
def test_several_layers_in_one_log(int8, tmp_path, monkeypatch, heading, line, size):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
    int8.assert_holds(int8.read(write_text(tmp_path, "a.log", each_layer(int8, heading, line))))


def test_layers_that_are_printed_in_turn(int8, tmp_path):
    rows = each_layer(int8, "", "{i:04} layer{n} {v}").splitlines(keepends=True)
    path = write_text(tmp_path, "a.log", "".join(sorted(rows)))
    int8.assert_holds(int8.read(path, line="{index} {layer} {value}"))


def test_a_heading_says_which_layer_follows(int8, tmp_path):
    path = write_text(tmp_path, "a.log", "Layer 0:\n" + printed("{v}", int8.outputs["layer_03"]))
    assert int8.read(path).length_fault.layer == "layer_00"


@pytest.mark.parametrize("period", [300, 256, 1])
def test_an_index_may_start_again_only_with_every_layer(int8, tmp_path, period):
    text = "".join(f"out[{i % period}] = {v}\n" for i, v in enumerate(int8.joined().tolist()))
    with pytest.raises(Macc9Error, match=f"line {period + 1}: index 0 has more than one value"):
        int8.read(write_text(tmp_path, "a.log", text))


def indexed(line, codes, loops):
    rows = (
        dict(zip(loops, at, strict=True)) for at in np.ndindex(*(codes.shape["chw".index(a)] for a in loops))
    )
    return "".join(
        line.format(**at, p=at["h"] * codes.shape[2] + at["w"], v=codes[at["c"], at["h"], at["w"]]) + "\n"
        for at in rows
    )


@pytest.mark.parametrize("layout", [None, "hwc", "hwc8"])
@pytest.mark.parametrize("loops", ["chw", "hwc", "wch"])
@pytest.mark.parametrize(
    "line",
    [
        "out[{c}][{h}][{w}] = {v}",
        "out[{h}][{w}][{c}] = {v}",
        "out[0][{w}][{h}][{c}] = {v}",
        "y={h} x={w} c={c} v={v}",
    ],
)
def test_an_index_for_each_axis_wins_over_the_layout(int8, tmp_path, line, loops, layout):
    text = "".join(indexed(line, int8.outputs[name][0], loops) for name in CONVOLUTIONS[:2])
    dump = int8.read(write_text(tmp_path, "a.log", text), layers="0,2", layout=layout)
    int8.assert_holds(dump, CONVOLUTIONS[:2])


@pytest.mark.parametrize("loops", ["chw", "hwc"])
@pytest.mark.parametrize(
    "line",
    [
        "out[{c}][{h}][{w}] = {v}",
        "out[{h}][{w}][{c}] = {v}",
        "out[{c}][{p}] = {v}",
        "out[{p}][{c}] = {v}",
        "ch{c}[{p}] = {v}",
        "ch{c}[{h}][{w}] = {v}",
    ],
)
def test_the_layout_may_be_that_of_the_lines(int8, tmp_path, line, loops):
    cube = small_case("int8", shape=(3, 5, 5))
    for case in (int8,) if line.startswith("ch{c}[{h}") else (int8, cube):
        path = write_text(tmp_path, "a.log", indexed(line, case.outputs["layer_00"][0], loops))
        case.assert_holds(case.read(path, layers="0", layout=loops), ["layer_00"])


def test_axes_of_one_length_must_be_named(tmp_path):
    cube = small_case("int8", shape=(3, 5, 5))
    path = write_text(
        tmp_path, "a.log", indexed("out[{h}][{w}][{c}] = {v}", cube.outputs["layer_00"][0], "hwc")
    )
    with pytest.raises(Macc9Error, match="could be in chw or hwc order"):
        cube.read(path, layers="0")
    cube.assert_holds(cube.read(path, layers="0", line="out[{y}][{x}][{c}] = {value}"), ["layer_00"])


def test_a_skipped_index_is_unwritten_and_reported(int8, tmp_path):
    text = re.sub(r"out\[17\].*\n", "", printed("out[{i}] = {v}", int8.joined()))
    dump = int8.read(write_text(tmp_path, "a.log", text))
    assert np.flatnonzero(dump.layers["layer_00"].unwritten).tolist() == [17]
    assert "line 18: there is a gap of 1 before index 18" in " ".join(dump.assumed)


def test_lost_first_values_are_unwritten_and_move_nothing(int8, tmp_path):
    text = "".join(printed("out[{i}] = {v}", int8.joined()).splitlines(keepends=True)[3:])
    dump = int8.read(write_text(tmp_path, "a.log", text))
    assert dump.length_fault is None
    assert np.flatnonzero(dump.layers["layer_00"].unwritten).tolist() == [0, 1, 2]


def test_padding_needs_no_address(int8, tmp_path):
    rows = enumerate(int8.outputs["layer_00"].reshape(-1, 10).view("u1").tolist())
    text = "".join(f"@{16 * y:x} {bytes(row).hex(' ')}\n" for y, row in rows) + "00 " * 6
    path = write_text(tmp_path, "a.mem", text)
    int8.assert_holds(int8.read(path, layers="0", row_length=16), ["layer_00"])


def test_padded_rows_get_advice(int8, tmp_path):
    path = int8.write(tmp_path / "layer0.bin", codes=True, layers="0", row_length=16)
    assert "--row-length 16" in int8.read(path).length_fault.message
    int8.assert_holds(int8.read(path, row_length=16), ["layer_00"])


def test_a_pattern_counts_the_lines_that_it_ignores(tmp_path):
    path = write_text(tmp_path, "a.log", "reset\n\nq=-1 ok\nt=5 idle\nq=   2 ok\nq=3 ok too\n")
    dump = read_dump(path, None, DumpOptions(line="q={value} ok"))
    assert dump.layers["a"].values.tolist() == [-1, 2]
    assert "Ignored 3 lines of other shapes, such as line 1: 'reset'." in dump.assumed


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("a 1 -2\nb 3 4\n", {"line": "{} {value} {value}"}, [1, -2, 3, 4]),
        ("r1: {3, 4}\nr0: {1, -2}\n", {"line": "r{index}: {{{values}}}"}, [1, -2, 3, 4]),
        ("any text: v=10\n", {"line": "{...}v={value:x}"}, [16]),
        ("v=0x10\nv=0x11\n", {"line": "v=0x{value}"}, [16, 17]),
        ("1,,5\n2,a,x\n", {"line": "{},{},{value}"}, [5, X]),
        ("@0 00 00 xx 00\n@2 0a\n@0 0b\n", {}, [11, 0, 10, 0]),
        ("count,v\n5,-1\n15,2\n35,3\n45,4\n", {"column": 2}, [-1, 2, 3, 4]),
        ("a,b\n1,-5\n2,\n", {"column": "b"}, [-5]),
        ("a\tb\tc\n1\t\t-5\n", {"column": "c"}, [-5]),
        ('n,note,v\n0,"a ""b"", c",-5\n1,"two\nlines",6\n2,,7\n3,,8\n', {"column": "v"}, [-5, 6, 7, 8]),
        ("Results,,\n,,\nw,v,ok\n7,-5,PASS\n6,4,FAIL\n", {"column": "v", "index_column": 1}, [4, -5]),
        ("v,r,d\n1,1,-5\n1,0,\n0,1,9\n1,1,7\n", {"where": "v=1,r=1"}, [-5, 7]),
        (
            "".join(f"{10 * i} {-i}\n" for i in range(9)),
            {"column": "all"},
            np.outer(range(9), [10, -1]).ravel(),
        ),
        (f"{ILA}d[9:0]\n{RADIXES}HEX\n0,0,0,3ff\n1,1,1,010\n", {}, [-1, 16]),
        (f"{ILA}d[7:0],e\n{RADIXES}SIGNED,HEX\n0,0,0,10,1\n1,1,1,11,0\n", {"column": "d"}, [10, 11]),
        (f"{ILA}d[7:0]\n0,0,0,10\n1,1,1,11\n", {}, [16, 17]),
        ("tensor([[1.5, -2.0]], device='cuda:0',\n  grad_fn=<AddBackward0>)", {}, [1.5, -2]),
        ('{"out": [1, -2]}', {}, [1, -2]),
        ("1\n\N{MINUS SIGN}2\n3\n", {}, [1, -2, 3]),
        ("UU\n1\n-2\n", {}, [X, 1, -2]),
        ("PE0: 1\nPE1: -2\nPE0: 3\nPE1: 4\n", {}, [1, -2, 3, 4]),
        ("ch1[0] = 3\nch0[0] = 1\nch0[1] = -2\nch1[1] = 4\n", {}, [1, -2, 3, 4]),
        ("[np.int8(1), np.int8(-2)]", {}, [1, -2]),
        ("N = 2\n2026-01-05 10:00:00\n1\n-2\n", {}, [1, -2]),
        ("ffff800010000004: 00000002\nffff800010000000: 00000001\n", {"type": "int32"}, [1, 2]),
    ],
)
def test_what_is_read(tmp_path, text, flags, expected):
    np.testing.assert_array_equal(read_alone(write_text(tmp_path, "a.txt", text), **flags).values, expected)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("1\n-2\nERROR: FIFO overflow\n3\n", {}, "line 3: .* give --line '{value}'"),
        ("# 1\n# -2\n# ** Error: overflow\n# 3\n", {}, "line 3: "),
        ("out[0] = 1\nout[1] = 2\nout[2] = 3 WRONG\n", {}, "line 3: expected a line like the others"),
        ("out[0] = 1\nout[1] = 2\nout[2] = \n", {}, "line 3: expected a number as the value"),
        ("out[0] = 1\nout[x] = 2\n", {}, "line 2: expected an address"),
        (
            "".join(f"out[{2 * i}] = {-i}\n" for i in range(9)),
            {},
            "line 2: there is a gap of 1 before index 2",
        ),
        ("0a 0b\n@1 0c\n", {}, "line 2: address 0x1 has more than one value"),
        ("00 00\n@1 0c\n@1 0c\n", {}, "line 2: address 0x1 has more than one value"),
        ("addr,v\n5,-1\n15,2\n35,3\n45,4\n", {"column": 2}, "there is a gap"),
        *((f"{bad}\n" + "1\n-2\n" * 20, {}, "line 1: ") for bad in ("StX", "WWWW", "-1.#IND", "\0-3")),
        ("----\n0101\n1100\n", {}, "line 1: expected a number"),
        ("about -6.9751,-0.6564,-3.7377\n1.5,2.5,3.5\n", {}, "line 1: "),
        ("  0-27\n  1-95\n", {}, "line 1: expected space between the numbers"),
        ("valid,d\n1,-5\nx,6\n", {"where": "valid=1"}, "line 3: expected a known value"),
        ("i,got\n0,\n1,\n", {"column": "got"}, "found empty cells"),
        (",2,-3\n4,5,6\n", {}, "line 1: expected a value in each cell"),
        ("#DIV/0!,0.5\n1.5,2.5\n3.5,4.5\n", {}, "line 1: .*#DIV/0!"),
        ("1\n#N/A\n-2\n", {}, "line 2: .*#N/A"),
        ("1,,-3\n", {}, "line 1: expected a value in each cell"),
        ("int a[] = {1,\n2,,3};", {}, "line 2: expected a value in each cell"),
        ("i,got,exp\n0,-1,-1\n1,2\n", {"column": "got"}, "line 3: expected a row of 3 cells"),
        ("i,got,exp\n0,-1,-1\n", {"column": "out"}, "'out' is not one column. It has the columns 'i', 'got'"),
        ("i,got,exp\n0,-1,-1\n", {"column": 4}, "'4' is not one column"),
        ("i,got\n0,-1\n", {"where": "valid"}, "expected a condition"),
        (f"{ILA}d[7:0],valid\n{RADIXES}HEX,HEX\n0,0,0,3f,1\n", {}, "--column.*--where"),
        (f"{ILA}d[7:0]\n{RADIXES}ASCII\n0,0,0,a\n", {}, "found 'ASCII'"),
        (str(np.zeros(2000)), {}, "line 1: expected every value.*threshold"),
        (str(np.zeros((20, 20, 20))), {}, "line 1: expected every value"),
        (":0400000001020304F3\n:00000001FF\n", {}, "line 1: expected the checksum F2, found F3"),
        (":0400000001020304F2\n:00000001FF\n:0400000001020304F2\n", {}, "line 3: expected nothing after"),
        ("DEPTH=4;WIDTH=8;CONTENT BEGIN\n0:1;\n0:2;\nEND;", {}, "line 3: address 0x0 has more than one"),
        ("DEPTH=4;WIDTH=8;CONTENT BEGIN\n0:1;\nEND;\n1:2;", {}, "line 4: expected nothing after END"),
        ("q=1\n", {"line": "q={}"}, "has no {value}"),
        ("q=1\n", {"line": "q={got}"}, "{got} is not a field"),
        ("q=1\n", {"line": "{}{value}"}, "two fields touch"),
        ("q=1\n", {"line": "q={value:q}"}, "x, d, o or b"),
        ("q=1\nq=2\n", {"line": "r={value}"}, "none of its 2 lines .* Try --line 'q={value}'"),
        ("q=1\n", {"line": "q={value}", "column": 1}, "cannot be used"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_refused(tmp_path, text, flags, message):
    with pytest.raises(Macc9Error, match=message):
        read_alone(write_text(tmp_path, "a.txt", text), **flags)


@pytest.mark.parametrize(("name", "header"), [("a.txt", "300"), ("a.txt", "5 6 10"), ("a.csv", "0")])
def test_a_header_of_numbers_is_not_blamed_on_the_design(int8, tmp_path, name, header):
    path = write_text(tmp_path, name, f"{header}\n" + printed("{v}", int8.outputs["layer_00"]))
    with pytest.raises(Macc9Error, match="its first line seems to be a header"):
        int8.read(path, layers="0")


@pytest.mark.parametrize("first", ["0", "x"])
def test_a_value_too_early_is_no_header(int8, tmp_path, first):
    path = write_text(tmp_path, "a.txt", f"{first}\n" + printed("{v}", int8.joined()))
    assert int8.read(path).length_fault.kind == "long"


def test_a_pattern_that_misses_values_is_not_blamed_on_the_design(int8, tmp_path):
    text = printed("out={v}", int8.joined()).replace("\n", " late\n", 2)
    with pytest.raises(Macc9Error, match=r"line 1: .* others were ignored"):
        int8.read(write_text(tmp_path, "a.log", text), line="out={value}")


def test_a_printed_array_has_a_shape(int8, tmp_path):
    path = write_text(tmp_path, "a.txt", str(int8.outputs["layer_00"][0].transpose(1, 2, 0)))
    int8.assert_holds(int8.read(path), ["layer_00"])


def test_each_layer_has_its_own_printed_precision(tmp_path):
    case, formats = small_case(), ("{v:.7f}\n", "{v:.3f}\n", "{v:.4e}\n")
    text = "".join(
        format.format(v=v)
        for name, format in zip(CONVOLUTIONS, formats, strict=True)
        for v in case.real(name).flat
    )
    first, second, third = case.read(write_text(tmp_path, "a.txt", text)).layers.values()
    assert (first.precision.places, second.precision.places, third.precision.digits) == (7, 3, 5)


@pytest.mark.parametrize("format", ["int8", "float32"])
@pytest.mark.parametrize(
    "command",
    [
        *(
            f"xxd {flags} a.bin"
            for flags in ("", "-e", "-g1", "-g4", "-g0", "-b", "-u -c 8", "-o 0x1000 -c 12")
        ),
        "hexdump -v -C a.bin",
        "objcopy -I binary -O ihex --change-addresses 0x8000ff00 a.bin a.hex && cat a.hex",
    ],
)
def test_what_real_programs_print(tmp_path, format, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    case = small_case(format)
    write_text(tmp_path, "a.bin", case.outputs["layer_00"].tobytes())
    text = subprocess.run(command, shell=True, cwd=tmp_path, check=True, capture_output=True).stdout
    case.assert_holds(case.read(write_text(tmp_path, "a.txt", text), layers="0"), ["layer_00"])
