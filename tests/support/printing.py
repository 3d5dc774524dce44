"""The ways in which benches and tools print a layer. Marks around each value let tests edit it."""

import random
import re
from typing import NamedTuple

import numpy as np

OPEN, CLOSE = "\x01", "\x02"
MARKED = re.compile(f"{OPEN}(.*?){CLOSE}")

QUESTA = (
    "# vsim -c work.tb -do run.do\n# Start time: 02:38:46 on Dec 31,2025\n# //  Questa Sim-64\n"
    "# //  Version 2023.3 linux_x86_64 Jul 17 2023\n# Loading sv_std.std\n# Loading work.tb(fast)\n"
    "# log /* -r\nrun -all\n",
    "# ** Note: $finish    : tb.sv(33)\n#    Time: 100 ns  Iteration: 0  Instance: /tb\n"
    "# End time: 08:55:13 on Dec 31,2025, Elapsed time: 0:00:01\n# Errors: 0, Warnings: 0\n",
)
XSIM = (
    "\n****** xsim v2024.2 (64-bit)\n  **** SW Build 5239630 on Fri Nov 08 22:34:34 MST 2024\n"
    "    ** Copyright 1986-2022 Xilinx, Inc. All Rights Reserved.\n\nsource xsim.dir/tb/xsim_script.tcl\n"
    "# xsim {tb} -autoloadwcfg -runall\n"
    "Time resolution is 1 ps\n## if { [llength [get_objects]] > 0} {\nrun -all\n",
    '$finish called at time : 100 ns : File "/home/me/tb.v" Line 57\nexit\n'
    "INFO: [Common 17-206] Exiting xsim at Sat Nov  7 18:07:29 2026...\n",
)
ICARUS = ("VCD info: dumpfile tb.vcd opened for output.\n", "tb.v:40: $finish called at 2560 (1ps)\n")
VERILATOR = (
    "",
    "- tb.v:40: Verilog $finish\n- S i m u l a t i o n   R e p o r t: Verilator 5.036 2025-04-27\n"
    "- Verilator: $finish at 45ns; walltime 0.001 s; speed 20.100 us/s\n"
    "- Verilator: cpu 0.002 s on 1 threads; alloced 249 MB\n",
)
ILA = "Sample in Buffer,Sample in Window,TRIGGER,"
SAVED = (
    "// memory data file (do not edit the following line - required for mem load use)\n"
    "// instance=/tb/ram/mem\n"
    "// format={} addressradix={} dataradix={} version=1.0 wordsperline=4\n"
)


class Style(NamedTuple):
    """``write`` takes the values in memory order, in the shape that they are stored in if they fill one."""

    file: str
    write: object
    flags: dict = {}  # noqa: RUF012


def marked(text):
    return f"{OPEN}{text}{CLOSE}"


def printed(format, values):
    """Hexadecimal and binary formats print the bits."""
    values = np.ravel(values)
    if format[-1] in "xXb":
        values = values.view(f"u{values.itemsize}")
    return [marked(f"{value:{format}}") for value in values.tolist()]


def lines(line, format="d", around=("", ""), order=list):
    """``line`` takes the value, its index ``i``, address ``a``, time ``t`` and place ``c``, ``y``, ``x``."""

    def write(values):
        _, height, width = values.shape if values.ndim == 3 else (1, 6, 10)
        rows = [
            line.format(text, i=i, a=0x1000 + 4 * i, n=i + 1, t=100 + 10 * i, c=i // width // height,
                        y=i // width % height, x=i % width)
            for i, text in enumerate(printed(format, values))
        ]  # fmt: skip
        return around[0] + "".join(row + "\n" for row in order(rows)) + around[1]

    return write


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


def rows_of(count, separator, format="d", label="", around=("", ""), step=1, order=list, word=None):
    """``label`` is formatted with the address, which rises by ``step`` for each value."""

    def write(values):
        texts = printed(format, words(values, word) if word else values)
        rows = [
            label.format(int(start * step), a=0x10000000 + int(start * step))
            + separator.join(texts[start:][:count])
            for start in range(0, len(texts), count)
        ]
        return around[0] + "".join(row + "\n" for row in order(rows)) + around[1]

    return write


def words(values, dtype):
    data = values.tobytes()
    return np.frombuffer(data + bytes(-len(data) % np.dtype(dtype).itemsize), dtype)


def with_text(size, order, gap, around=("", "")):
    """As ``xxd`` and ``md`` print 16 bytes on a line."""

    def write(values):
        data, rows = values.tobytes(), []
        for start in range(0, len(data), 16):
            row = data[start : start + 16]
            groups = [row[at : at + size][::order].hex() for at in range(0, len(row), size)]
            padding = " " * (32 + 16 // size - 1 - len(" ".join(groups)) + gap)
            text = re.sub(rb"[^ -~]", b".", row).decode()
            rows.append(f"{0x4000 + start:08x}: {' '.join(map(marked, groups))}{padding}{text}\n")
        return around[0] + "".join(rows) + around[1]

    return write


def falling(format, label):
    """A memory declared as [N-1:0], whose words fall along each line."""

    def write(values):
        texts = printed(format, values)[::-1]
        rows = [
            label.format(len(texts) - 1 - at) + " ".join(texts[at : at + 4]) for at in range(0, len(texts), 4)
        ]
        return SAVED.format("mti", "h", "h") + "\n".join(rows) + "\n"

    return write


def numpy_text(show):
    def write(values):
        with np.printoptions(threshold=10**6):
            text = show(values)
        body, comma, rest = re.split(r"(,\s*dtype.*|$)", text, maxsplit=1, flags=re.S)
        return (
            re.sub(r"(?<![\w.])-?[0-9][0-9.]*(?:e[-+][0-9]+)?", lambda found: marked(found[0]), body)
            + comma
            + rest
        )

    return write


def intel_hex(size, step, base=0):
    """Records of ``size`` bytes, whose address rises by ``step``. Word-addressed records are big-endian."""

    def record(address, type, data):
        body = bytes([len(data), *address.to_bytes(2, "big"), type, *data])
        digits = marked(data.hex().upper()) if type == 0 else data.hex().upper()
        return f":{body[:4].hex().upper()}{digits}{-sum(body) % 256:02X}\n"

    def write(values):
        data, rows, upper = values.tobytes(), [], 0
        for number, start in enumerate(range(0, len(data), size)):
            high, low = divmod(base + number * step, 1 << 16)
            rows += [record(0, 4, high.to_bytes(2, "big"))] * (high != upper)
            rows.append(record(low, 0, data[start : start + size][:: 1 if step == size else -1]))
            upper = high
        return "".join(rows) + record(0, 1, b"")

    return write


def idle_between(rows):
    return [line for row in rows for line in (row, re.sub(f",1,{OPEN}.*", ",0,5a", row))]


def decimal_commas(write):
    return lambda values: write(values).replace(".", ",")


CODE_STYLES = {
    "%d": Style("a.txt", lines("{}")),
    "%4d": Style("a.txt", lines("{}", "4d")),
    "%h": Style("a.txt", lines("{}", "02x")),
    "%0h": Style("a.txt", lines("{}", "x")),
    "%b": Style("a.txt", lines("{}", "08b")),
    "0x": Style("a.txt", lines("0x{},", "02X")),
    "8'h": Style("a.txt", lines("8'h{}", "02x")),
    "0b": Style("a.txt", lines("0b{}", "08b")),
    "one line": Style("a.txt", rows_of(10**6, " ")),
    "rows": Style("a.txt", rows_of(10, "\t")),
    "rows with commas": Style("a.csv", rows_of(10, ", ")),
    "rows with labels": Style("a.log", rows_of(10, " ", label="row {}: ", step=0.1)),
    "title": Style("a.txt", lines("{}", around=("Output of run 3, 2026-01-05\n-----\n", ""))),
    "memh": Style("a.hex", rows_of(16, "\n", "02x", "// 0x{:08x}\n")),
    "memb": Style("a.memb", lines("{}", "08b")),
    "packed": Style("a.hex", rows_of(1, "", "08x", word="<u4")),
    "@address": Style("a.mem", rows_of(4, " ", "02x", "@{a:x} ", order=shuffled)),
    "coe": Style(
        "a.coe",
        lines("{},", "02x", ("memory_initialization_radix=16;\nmemory_initialization_vector=\n", ";")),
    ),
    "mif": Style(
        "a.mif", lines("{i:x} : {};", "02x", ("DEPTH=999;\nWIDTH=8;\nCONTENT BEGIN\n", "END;\n"), shuffled)
    ),
    "c": Style("a.h", lines("{},", around=("const int8_t out[] = {\n", "};\n"))),
    "index value": Style("a.txt", lines("{i} {}")),
    "index from 1": Style("a.txt", lines("{n},{}")),
    "index falling": Style("a.txt", lines("{i}\t{}", order=reversed)),
    "index shuffled": Style("a.txt", lines("{i:4} {}", order=shuffled)),
    "hex index": Style("a.txt", lines("{i:04x} {}", "02x")),
    "index:": Style("a.txt", lines("{i}: {}", order=shuffled)),
    "out[i]": Style("a.log", lines("out[{i}] = {}", order=shuffled)),
    "out[%d]": Style("a.log", lines("out[{i:11}] = {}", "4d")),
    "out(i)": Style("a.log", lines("out({n}): {}", "02x")),
    "out[c][y][x]": Style("a.log", lines("out[{c}][{y}][{x}] = {}", order=shuffled)),
    "c= y= x=": Style("a.log", lines("c={c} y={y} x={x} v={}", order=shuffled)),
    "time and value": Style("a.log", lines("time={t} dout={}")),
    "time with a unit": Style("a.log", lines("[{t} ns] Pixel {i}: 0x{}", "02x")),
    "address and data": Style("a.log", lines("addr=0x{a:08x} data={}", order=shuffled)),
    "--line": Style(
        "a.log",
        lines("t={t} got={} want=0", around=("reset 1\n", "done\n")),
        {"line": "t={} got={value} want={}"},
    ),
    "--line index": Style(
        "a.log", lines("# {t} {i} {} 1", "02x", QUESTA, shuffled), {"line": "{} {index} {value:x} 1"}
    ),
    "--line @": Style("a.log", lines("@{t} {}"), {"line": "@{} {value}"}),
    "Questa": Style("transcript", lines("# {}", "4d", QUESTA)),
    "Questa labels": Style("transcript", lines("# out[{i}] = {}", "d", QUESTA)),
    "XSim": Style("xsim.log", lines("{}", "02x", XSIM)),
    "XSim labels": Style("xsim.log", lines("out = {}", "d", XSIM)),
    "Icarus": Style("a.log", lines("{}", "4d", ICARUS)),
    "Verilator": Style("a.log", lines("{}", "d", VERILATOR)),
    "csv": Style("a.csv", lines("{i},{}", around=("index,value\n", ""), order=shuffled)),
    "csv by name": Style(
        "a.csv", lines('{i},"a, b",,{},7', around=("idx,note,gap,got,exp\n", "")), {"column": "got"}
    ),
    "csv by number": Style("a.csv", lines("{t};;{};7"), {"column": 3}),
    "csv of places": Style("a.csv", lines("{c},{y},{x},{}", around=("c,y,x,value\n", ""), order=shuffled)),
    "csv with a time": Style("a.csv", lines('"{t}","{}"', around=('"time","dout"\n', ""))),
    "pandas": Style("a.csv", rows_of(4, ",", label="{},", step=0.25, around=(",0,1,2,3\n", ""))),
    "ILA": Style(
        "a.csv",
        lines("{i},{i},0,{}", "02x", (f"{ILA}u/dout[7:0]\nRadix - UNSIGNED,UNSIGNED,UNSIGNED,HEX\n", "")),
    ),
    "ILA with valid": Style(
        "a.csv",
        lines(
            "{i},{i},0,1,{}",
            "02x",
            (f"{ILA}u/valid,u/dout[7:0]\nRadix - UNSIGNED,UNSIGNED,UNSIGNED,HEX,HEX\n", ""),
            idle_between,
        ),
        {"column": "dout", "where": "valid=1"},
    ),
    "mem save": Style("a.mem", rows_of(4, " ", "02x", "{:3x}: ", (SAVED.format("mti", "h", "h"), ""))),
    "mem save decimal": Style("a.mem", rows_of(4, " ", "4d", "{:3}: ", (SAVED.format("mti", "d", "d"), ""))),
    "mem save symbolic": Style(
        "a.mem", rows_of(4, " ", "08b", "{:3}: ", (SAVED.format("mti", "d", "s"), ""))
    ),
    "mem save hex": Style("a.mem", rows_of(4, " ", "02x", " @{:x} ", (SAVED.format("hex", "h", "h"), ""))),
    "mem save falling": Style("a.mem", falling("02x", "{:3x}: ")),
    "mem save @ falling": Style("a.mem", falling("02x", "@{:x} ")),
    "gdb x/db": Style("gdb.txt", rows_of(8, "\t", "d", "{a:#x} <buf+{}>:\t")),
    "gdb x/xb": Style("gdb.txt", rows_of(8, "\t", "#04x", "{a:#x}:\t", ("(gdb) x/300xb buf\n", "(gdb) \n"))),
    "Python list": Style("a.txt", numpy_text(lambda values: str(values.tolist()))),
}
REAL_STYLES = {
    **{
        f"%{format}": Style("a.txt", lines("{}", format))
        for format in ("f", ".3f", "g", ".4g", "e", ".9g", ".18e")
    },
    "bits": Style("a.hex", lines("{}", "08x")),
    "bits by address": Style("a.log", lines("mem[0x{a:x}] = {}", "08x", order=shuffled)),
    "real index": Style("a.txt", lines("{i:.18e} {}", ".18e")),
    "real labels": Style("a.log", lines("out[{i}] = {}", "e", order=shuffled)),
    "real c": Style("a.h", lines("{}f,", ".8e", ("const float out[] = {\n", "};\n"))),
    "decimal comma": Style("a.csv", decimal_commas(lines("{}", "f"))),
    "decimal commas": Style("a.csv", decimal_commas(lines("{i};{}", "f", ("i;Wert\n", "")))),
    "quoted commas": Style("a.csv", decimal_commas(lines('{i},"{}"', "f", ("i,Wert\n", "")))),
    "gdb x/fw": Style("gdb.txt", rows_of(4, "\t", ".9g", "{a:#x} <buf+{}>:\t", step=4)),
}
SHARED_STYLES = {
    "raw": Style("a.bin", np.ndarray.tobytes),
    "print": Style("a.txt", numpy_text(str)),
    "repr": Style("a.txt", numpy_text(repr)),
    "mrd": Style(
        "a.txt",
        rows_of(1, "", "08X", "{a:8X}:   ", ("xsct% mrd 0x10000000 75\n", "\nxsct% \n"), 4, word="<u4"),
    ),
    "gdb x/xw": Style("gdb.txt", rows_of(4, "\t", "#010x", "{a:#x} <buf+{}>:\t", step=4, word="<u4")),
    "md.b": Style("a.log", with_text(1, 1, 4, ("=> md.b 4000 12c\n", "=> \n"))),
    "md.l": Style("a.log", with_text(4, -1, 2, ("ZynqMP> md 4000 4b\n", "ZynqMP> "))),
    "xxd": Style("a.txt", with_text(2, 1, 2)),
    "xxd -g4": Style("a.txt", with_text(4, 1, 2)),
    "Intel HEX": Style("a.hex", intel_hex(16, 16, 0x1000FFE0)),
    "Quartus HEX": Style("a.hex", intel_hex(4, 1)),
}
