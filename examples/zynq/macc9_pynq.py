"""Run frames on the core from PYNQ. It needs only NumPy, and the files of `macc9 export`.

It is tested against the simulated core, with a stand-in for the pynq package. No board has run it.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from pynq import Overlay, allocate

IDENTITY, VERSION, BUILD, CONTROL, STATUS, ERROR = range(0x00, 0x18, 4)
BASE, SIZE, WRITABLE, PROGRAM, COUNT = range(0x20, 0x34, 4)
CYCLES = 0x3C
START, ABORT = 1, 2
BUSY, DONE = 1, 2


class Accelerator:
    """``core`` is the core's IP in an overlay, and ``folder`` has macc9_image.bin and macc9_image.json."""

    def __init__(self, core, folder):
        self.core = core
        self.layout = layout = json.loads(Path(folder, "macc9_image.json").read_text())
        if len(layout["runs"]) != 1:
            raise ValueError(f"{folder}: expected a network of one run, found {len(layout['runs'])}")
        if [core.read(at) for at in (IDENTITY, VERSION, BUILD)] != [
            0x6D616339,
            layout["version"],
            layout["build"],
        ]:
            raise ValueError(f"{folder}: expected the core of `macc9 verilog {layout['verilog_options']}`")
        self.inputs = [tensor for tensor in layout["tensors"] if tensor["role"] == "input"]
        self.memory = allocate(layout["size"], dtype=np.uint8)
        self.memory[: layout["writable"]] = np.fromfile(Path(folder, "macc9_image.bin"), np.uint8)

    def type_of(self, tensor):
        """A network may mix signed and unsigned codes. Exports of macc9 0.1.0 give one type for all."""
        name = tensor.get("value_type", self.layout["value_type"])
        return np.dtype("float32" if name == "float" else name.removesuffix("_t"))

    def run(self, *inputs, seconds=10):
        """The codes of every layer on the core, by name, from the codes of each input."""
        if self.core.read(STATUS) & BUSY:
            raise RuntimeError("the core is running")
        tensors = self.layout["tensors"]
        for tensor, codes in zip(self.inputs, inputs, strict=True):
            self._put(tensor, codes)
        self.memory.flush()
        self._start()
        self._wait(seconds)
        self.memory.invalidate()
        return {tensor["name"]: self._get(tensor) for tensor in tensors if tensor["role"] != "input"}

    def _start(self):
        (run,) = self.layout["runs"]
        for register, value in (
            (BASE, self.memory.device_address),
            (SIZE, self.layout["size"]),
            (WRITABLE, self.layout["writable"]),
            (PROGRAM, run["offset"]),
            (COUNT, run["descriptors"]),
            (STATUS, DONE),
            (CONTROL, START),
        ):
            self.core.write(register, int(value))

    def _wait(self, seconds):
        deadline = time.monotonic() + seconds
        while not self.core.read(STATUS) & DONE:
            if time.monotonic() > deadline:
                self.core.write(CONTROL, ABORT)
                raise TimeoutError(f"the core did not finish in {seconds} s")
        if error := self.core.read(ERROR):
            raise RuntimeError(f"the core stopped with error {error}: see Errors in docs/accelerator.md")

    def _buffer(self, tensor):
        return self.memory[tensor["offset"] :][: tensor["channels"] * tensor["plane_bytes"]]

    def _put(self, tensor, codes):
        """Whole padded planes are copied, so that each copy starts and ends on a multiple of 8 bytes."""
        channels, pixels = tensor["channels"], tensor["rows"] * tensor["columns"]
        dtype = self.type_of(tensor)
        if codes.dtype != dtype or codes.size != channels * pixels:
            raise ValueError(f"expected {channels * pixels} of {dtype}, found {codes.size} of {codes.dtype}")
        planes = np.zeros((channels, tensor["plane_bytes"] // dtype.itemsize), dtype)
        planes[:, :pixels] = codes.reshape(channels, pixels)
        self._buffer(tensor)[:] = planes.view(np.uint8).ravel()

    def _get(self, tensor):
        channels, rows, columns = tensor["channels"], tensor["rows"], tensor["columns"]
        planes = np.array(self._buffer(tensor)).view(self.type_of(tensor)).reshape(channels, -1)
        return planes[:, : rows * columns].reshape(channels, rows, columns)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bitstream", help="with its .hwh file beside it")
    parser.add_argument("folder", help="the folder `accelerator` of macc9 export")
    parser.add_argument("frames", type=Path, nargs="+", help="raw codes. X.bin gives X.layers.bin.")
    parser.add_argument("--name", default="macc9_accelerator_0", help="the core in the block design")
    arguments = parser.parse_args(arguments)
    accelerator = Accelerator(getattr(Overlay(arguments.bitstream), arguments.name), arguments.folder)
    for frame in arguments.frames:
        layers = accelerator.run(np.fromfile(frame, accelerator.type_of(accelerator.inputs[0])))
        frame.with_suffix(".layers.bin").write_bytes(b"".join(codes.tobytes() for codes in layers.values()))
        print(f"{frame} took {accelerator.core.read(CYCLES)} cycles")


if __name__ == "__main__":
    main()
