"""Compile the firmware for an SoC, with a network and its frames inside."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import litex.soc
from design import PRESET
from litex.soc.integration import export

from macc9.golden import Macc9Error, load, read_input
from macc9.golden.network.running import encode_inputs
from macc9.hw.accelerator import PRESETS, compile_network
from macc9.hw.driver import write_program

SOURCES = Path(__file__).absolute().with_name("firmware")
LITEX = Path(litex.soc.__file__).with_name("software")
TOOLS = "riscv64-unknown-elf"


def add_arguments(parser, *, output):
    parser.add_argument("model", type=Path, help="an .m9 file in int8")
    parser.add_argument("frames", type=Path, nargs="+", help="pictures")
    parser.add_argument("-o", "--output", type=Path, default=Path(output), help="default: %(default)s")


def run_command(main):
    try:
        main()
    except (Macc9Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def write_network(model, frames, folder):
    """Our driver, the memory image, and the frames as the core takes them."""
    if not shutil.which(f"{TOOLS}-gcc"):
        raise Macc9Error(f"{TOOLS}-gcc is missing. On Debian and Ubuntu: sudo apt-get install gcc-{TOOLS}")
    network = load(model)
    program = compile_network(network, PRESETS[PRESET].config)
    if len(program.runs) != 1:
        raise Macc9Error(f"{model}: expected a network of one run on {PRESET}, found {len(program.runs)}")
    write_program(program, folder)
    codes = [each for frame in frames for each in encode_inputs(network, read_input(frame, network)).values()]
    (folder / "frames.bin").write_bytes(b"".join(each.astype("int8").tobytes() for each in codes))


def compile_firmware(soc, folder):
    """``soc`` is finalized. The firmware needs no C library, only a few of LiteX's own files."""
    generated = {
        "csr.h": export.get_csr_header(soc.csr_regions, soc.constants, soc.mem_regions["csr"].origin),
        "mem.h": export.get_mem_header(soc.mem_regions),
        "soc.h": export.get_soc_header(soc.constants),
        "regions.ld": export.get_linker_regions(soc.mem_regions),
        "output_format.ld": export.get_linker_output_format(soc.cpu),
    }
    (folder / "generated").mkdir(exist_ok=True)
    for name, text in generated.items():
        (folder / "generated" / name).write_text(text)
    cpu = Path(inspect.getfile(type(soc.cpu))).parent
    sources = [cpu / "crt0.S", LITEX / "libbase/system.c", SOURCES / "main.c", SOURCES / "data.S", "macc9.c"]
    paths = ["-I.", f"-I{cpu}", f"-I{LITEX / 'include'}", "-L.", "-T", LITEX / "demo/linker.ld"]
    return link(soc, folder, "firmware", "-O2", "-Wall", "-ffreestanding", *paths, *sources)


def link(soc, folder, name, *arguments):
    flags = [*soc.cpu.gcc_flags.split(), "-nostdlib", "-Wl,--no-warn-rwx-segments"]
    for tool, *rest in (
        ["gcc", *flags, *arguments, "-o", f"{name}.elf"],
        ["objcopy", "-O", "binary", f"{name}.elf", f"{name}.bin"],
    ):
        if subprocess.run([f"{TOOLS}-{tool}", *rest], cwd=folder).returncode:
            raise Macc9Error(f"{name}.bin could not be built")
    return folder / f"{name}.bin"
