import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from macc9.golden import Macc9Error
from macc9.golden.dumps import read_dump
from macc9.golden.dumps.forms.text import chunks
from support.dump_cases import read_alone, write_text

X = np.nan
MIF = "DEPTH = 8; WIDTH = 8;\nCONTENT BEGIN\n"
COE = "memory_initialization_radix=16;\nmemory_initialization_vector=\n"
SAMPLES = [
    ("a.hex", "01\nff\n7f", [1, -1, 127]),
    ("a.mem", "// 0x00000000\n0_1 /* 55\n 66 */ FF//x\n80\n", [1, -1, -128]),
    ("a.hex", "@2 0a 0b\n@0 0c\n@5\n0d\n", [12, X, 10, 11, X, 13]),
    ("a.hex", "@1001 0a 0b @1000 0c", [12, 10, 11]),
    ("a.hex", "xx 1x zZ 0x 05", [X, X, X, X, 5]),
    ("a.hex", "3f800000 c0200000", [1, -2.5]),
    ("a.txt", "0x1F, 0xfe, 0x03", [31, -2, 3]),
    ("a.txt", "8'h1f 8'hfe", [31, -2]),
    ("a.txt", "000a\nfffe\n", [10, -2]),
    ("a.mem", "0101\n1111\n0x00\n0010\n", [5, -1, X, 2]),
    ("a.mif", "0101\n1111\n0010\n", [5, -1, 2]),
    ("a.txt", "   5\n-128\n   x\n  +7\n   Z\n", [5, -128, X, 7, X]),
    ("a.txt", "    1\n65535\n  200\n", [1, -1, 200]),
    ("a.txt", "0.500000\n-1.250000\nnan\n-inf\n-nan(ind)\n", [0.5, -1.25, X, -np.inf, X]),
    ("a.csv", 'a,b\n"1.5","2E-1"\n\n3,.25,\n', [1.5, np.float32(0.2), 3, 0.25]),
    ("a.csv", "1,5;-2,25\n0,5;3\n", [1.5, -2.25, 0.5, 3]),
    ("a.txt", "[[1.5, 2.]\n [3., -4.]]", [1.5, 2, 3, -4]),
    ("a.txt", "Output of layer 0\n-----\n# note\n1.5\n", [1.5]),
    ("a.txt", "".join(f"{i}: {-i}\n" for i in range(20)), [-i for i in range(20)]),
    ("a.coe", "; radix=2\n" + COE + "01, ff\n7F;\n; 55\n", [1, -1, 127]),
    ("a.coe", "MEMORY_INITIALIZATION_RADIX = 10; MEMORY_INITIALIZATION_VECTOR = 1 -2 3;", [1, -2, 3]),
    ("a.coe", "radix=2;\ncoefdata=0111,\n1000;", [7, -8]),
    ("a.mif", "% a\n title %\n" + MIF + "0 : 01; -- one\n1:FF 02;\n4 : 80;\nEND;", [1, -1, 2, X, -128]),
    ("a.mif", MIF + "[0..4] : 01 02;\n3 : 7f;\nend;", [1, 2, 1, 127, 1]),
    ("a.mif", "width=4;depth=20;address_radix=dec;data_radix=dec;content begin 0:-3;1:7;end;", [-3, 7]),
    ("a.mif", "WIDTH=6;DEPTH=2;ADDRESS_RADIX=BIN;DATA_RADIX=OCT;CONTENT BEGIN 0:77;1:10;END;", [-1, 8]),
    ("a.mif", "WIDTH=32;DEPTH=9;CONTENT BEGIN 0:3f800000;2:0;END;", [1, X, 0]),
    ("a.mif", "WIDTH=40;DEPTH=9;CONTENT BEGIN 0:1;2:3;END;", [1, X, 3]),
    ("a.log", "Layer 0 (1x1x2):\n1.5\n2\n== layer_0 ==\n3\ntb.v:9: $finish called at 5\n", [1.5, 2, 3]),
    ("a.log", "".join(f"t=5 out[{i}] = {-i}\n" for i in range(30)), [-i for i in range(30)]),
    ("a.csv", "".join(f"{i}.0,{-i}\n,\n" for i in range(9)), [-i for i in range(9)]),
    ("a.h", "#define N 4\nconst float l2_out3[N] = {1.5f, -2.F, 1e1f, 0x1.8p1f,};", [1.5, -2, 10, 3]),
    ("a.h", "int8_t a[2][2] = { {1, -2}, /* 9, */ {0x1f, 4u} }; // 7", [1, -2, 31, 4]),
    ("a.h", "float a[] = {NAN, -INFINITY, 2};", [X, -np.inf, 2]),
]


def values_of(path, **flags):
    return read_alone(path, **flags).values.ravel()


@pytest.mark.parametrize(("name", "text", "expected"), SAMPLES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n\r\n"])
def test_samples(tmp_path, name, text, expected, saved):
    np.testing.assert_array_equal(values_of(write_text(tmp_path, name, saved(text))), expected)


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_where_chunks_are_cut_does_not_matter(tmp_path, monkeypatch, size):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
    text = "01 /* 2\r\n*3 */ 0f//4\r\n@4 1ff\r\nxxx /**/ 7\r\n"
    path = write_text(tmp_path, "a.hex", text)
    np.testing.assert_array_equal(values_of(path, radix=16), [1, 15, X, X, 511, X, 7])
    with pytest.raises(Macc9Error, match="line 5: expected hexadecimal digits, found '1g'"):
        values_of(write_text(tmp_path, "a.hex", text + "1g\r\n"), radix=16)
    np.testing.assert_array_equal(values_of(write_text(tmp_path, "a.mif", MIF + "0:1;--2\n1:3;END;")), [1, 3])
    np.testing.assert_array_equal(
        values_of(write_text(tmp_path, "a.h", "int a[] = {1, 300, 2.5};")), [1, 300, 2.5]
    )


def test_the_radix_is_found_beyond_a_run_of_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 64)
    assert values_of(write_text(tmp_path, "a.txt", "00\n" * 100 + "1f\n"))[-1] == 31


def test_a_c_file_holds_several_arrays(tmp_path):
    text = "void f() { int n = 3; }\nstatic int layer2[2][1] = {{1},{2}};\nstd::array<float, 1> l10 = {3};"
    layers = read_dump(write_text(tmp_path, "a.cpp", text)).layers
    assert {name: layer.values.tolist() for name, layer in layers.items()} == {
        "layer2": [[1], [2]],
        "l10": [3],
    }


def test_one_column_of_a_table(tmp_path):
    path = write_text(tmp_path, "a.csv", "time,valid,data\n10,1,-1.5\n20,1,2.5\n")
    assert values_of(path, column=3).tolist() == [-1.5, 2.5]


def test_a_wide_word_has_x_only_in_its_own_lanes(tmp_path):
    path = write_text(tmp_path, "a.hex", "ff" + "00" * 13 + "x201")
    np.testing.assert_array_equal(values_of(path, type="int8"), [1, X] + [0] * 13 + [-1])


def test_every_bit_of_a_word_of_an_odd_width_is_read(tmp_path):
    assert values_of(write_text(tmp_path, "a.hex", "7" + "0" * 15 + "a")).tolist() == [-6, *[0] * 15, 7]


def test_zeros_alone_claim_no_printed_precision(tmp_path):
    assert read_alone(write_text(tmp_path, "a.txt", "0.0\n" * 9)).precision is None


@pytest.mark.parametrize("format", ["%f", "%g", "%.3f", "%e", "%.4g", "%.9g"])
def test_the_allowance_covers_printing_and_little_more(tmp_path, format):
    rng = np.random.default_rng(1)
    values = np.append(rng.normal(size=2000) * 10.0 ** rng.integers(-4, 3, 2000), [0.01, 0]).astype(
        np.float32
    )
    layer = read_alone(write_text(tmp_path, "a.txt", "\n".join(format % value for value in values)))
    errors, allowance = np.abs(layer.values.astype(float) - values), layer.precision.allowance(layer.values)
    assert (errors <= allowance).all()
    assert (errors / allowance).max() > 0.8


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.hex", "0a\n0b\n0g\n", "line 3: expected hexadecimal digits, found '0g'"),
        ("a.hex", "0a\n" * 1200 + "0a1\n0b\n", "line 1201: expected a word of 2 digits"),
        ("a.txt", "1.5\n" * 30 + "oops\n", "line 31: expected a decimal number"),
        ("a.csv", "a,b\nn/a,1.500000\n1.5,2.5\n", "line 2: expected a decimal number, found 'n/a'"),
        ("a.csv", "n/a,-4,27\n1,2,3\n", "line 1: expected a decimal number, found 'n/a'"),
        ("a.txt", "1.500000\n1.#QNAN0\n", "line 2: expected a decimal number, found '1.#QNAN0'"),
        ("a.hex", "0g\n0b\n", "line 1: expected hexadecimal digits"),
        ("a.txt", "0a\n1b\n2c\n1.5\n", "line 4: expected hexadecimal digits"),
        ("a.txt", "".join(f"{i}\n" for i in range(50)) + "1a\n", "line 51: expected a decimal number"),
        ("a.txt", "1.5\n\n2.5.1\n", "line 3: expected a decimal number, found '2.5.1'"),
        ("a.txt", "1.5\n1_0\n", "line 2: expected a decimal number"),
        ("a.txt", "1.5\n-\n", "line 2: expected a decimal number"),
        ("a.txt", "12\n34\n", "--radix"),
        ("a.hex", "00\n@ffffffffff\n01\n", "line 2: there is a gap of 1,099,511,627,774 before"),
        ("a.hex", "0a\n@" + "f" * 40, "line 2: expected an address"),
        ("a.hex", "0a\n@ 01", "line 2: expected an address"),
        ("a.hex", "0a\n@1x 01", "line 2: expected an address"),
        ("a.hex", "0a @3ffff0 " + "f" * 1024, "expected words that fill at most"),
        ("a.hex", "0a\n" + "f" * 2000, "line 2: expected a word of at most 4096 bits"),
        ("a.txt", "1.5\n" + "1" * 20000, "line 2: expected a number of at most"),
        ("a.hex", "0a\n/* 01\n02\n", "line 2: expected the end of this comment"),
        ("a.hex", ":0400000001020304F2\n", "expected the end record"),
        ("a.txt", "1.5\n2.5\n".encode("utf-16"), "UTF-16"),
        ("a.coe", "memory_initialization_vector=1;", "radix"),
        ("a.coe", COE.replace("16", "7") + "1;", "line 1: expected a radix of 2, 10 or 16"),
        ("a.coe", COE.replace("16", "2") + "01,\n12;", "line 4: expected binary digits"),
        ("a.coe", "1,2,3", "expected memory_initialization_vector"),
        ("a.mif", MIF + "0:1;\n8:1;\nEND;", "line 4: expected an address below 8"),
        ("a.mif", MIF + "0:1ff;\nEND;", "line 3: expected data of 8 bits"),
        ("a.mif", MIF + "[3..1]:0;", "line 3: expected a rising range"),
        (
            "a.mif",
            MIF.replace("8;", "9999999;", 1) + "[0..300000]:" + "0" * 40,
            "line 3: expected ranges that",
        ),
        (
            "a.mif",
            MIF.replace("8;", "9999999999;", 1) + "[0..ffffffff]:0;",
            "line 3: expected an address below",
        ),
        ("a.mif", "DEPTH=4;\nCONTENT BEGIN 0:1; END;", "expected WIDTH"),
        ("a.h", "int a[] = {\n1,\nFOO};", "line 3: expected a decimal number, found 'FOO'"),
        (
            "a.mif",
            "DEPTH=99999999;WIDTH=4096;CONTENT BEGIN\n[0..fffff0]:0;",
            "line 2: expected an address below",
        ),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xf0{", "expected an .npy header"),
        ("a.npy", "not numpy", "expected an .npy header"),
        ("a.npz", "not a zip", "expected an .npz archive"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_name_the_place(tmp_path, name, text, message):
    with pytest.raises(Macc9Error, match=message):
        read_dump(write_text(tmp_path, name, text))


@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_text_is_read_or_refused(tmp_path_factory, sample, data):
    name, text, _ = sample
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        insert = data.draw(st.text("019afxe-+.@:;,[]{}=/*%_'\n \0é", max_size=3))
        text = text[:start] + insert + text[start + data.draw(st.integers(0, 4)) :]
    try:
        dump = read_dump(write_text(tmp_path_factory.getbasetemp(), name, text))
    except Macc9Error as error:
        assert name in str(error)
    else:
        assert all(layer.values.shape == layer.shape for layer in dump.layers.values())


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array, allow_pickle=True)
    return file.getvalue()


def test_fortran_order_and_big_endian_arrays(tmp_path):
    array = np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))
    np.testing.assert_array_equal(read_alone(write_text(tmp_path, "a.npy", npy_bytes(array))).values, array)


def test_a_second_array_saved_into_one_file_is_refused(tmp_path):
    with pytest.raises(Macc9Error, match="values of its header, found more"):
        read_dump(write_text(tmp_path, "a.npy", npy_bytes(np.ones(3)) * 2))


def test_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", layer_00=np.array([{}]))
    for path in (tmp_path / "a.npz", write_text(tmp_path, "a.npy", npy_bytes(np.array([{}])))):
        with pytest.raises(Macc9Error, match="expected an array of numbers"):
            read_dump(path)


@pytest.mark.parametrize("shape", [(10**13,), (1 << 16, 1 << 15), (0, 1 << 62), (1,) * 200, (-1, 3)])
def test_a_header_that_promises_too_much_is_refused(tmp_path, shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("layer_00.npy", file.getvalue() + bytes(12))
    for path in (tmp_path / "a.npz", write_text(tmp_path, "a.npy", file.getvalue() + bytes(12))):
        with pytest.raises(Macc9Error, match=r"values of its header|a shape of at most"):
            read_dump(path)


def test_a_zip_bomb_is_refused_unopened(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("layer_00.npy", npy_bytes(np.zeros(3)))
        archive.filelist[0].file_size = 1 << 40
    with pytest.raises(Macc9Error, match="unpacks to at most"):
        read_dump(tmp_path / "a.npz")


def test_a_newer_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.comment = b"macc9 dump, version 2"
    with pytest.raises(Macc9Error, match="expected version 1"):
        read_dump(tmp_path / "a.npz")
