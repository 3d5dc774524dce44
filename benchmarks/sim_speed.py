"""`macc9 sim` of tiny-YOLO in int8, beside release 0.1.0, which comes from this repository's history."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from measuring import ROOT, TINY_YOLO, Cost, Row, seeded_files
from network_speed import once_built

RELEASE = "86522f0"


def release_cost(folder: Path, *arguments: object) -> Cost | None:
    """None if this checkout has no history. The release runs on the same Python, packages and tools."""
    archive = subprocess.run(
        ["git", "archive", "--prefix=macc9/", RELEASE, "cli", "golden", "hw", "sim"],
        cwd=ROOT,
        capture_output=True,
    )
    if archive.returncode:
        return None
    # A lasting folder, so that the release keeps its compiled kernels too.
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    with patch.dict(os.environ, PYTHONPATH=str(folder)):
        probe = "import macc9.cli as cli, macc9.sim as sim; print(cli.__file__, sim.__file__)"
        if subprocess.check_output([sys.executable, "-c", probe], text=True).count(str(folder)) != 2:
            raise SystemExit(f"Python does not import the release from {folder}")
        return once_built(*arguments)


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        _, weights, image = seeded_files(TINY_YOLO, Path(name))
        arguments = TINY_YOLO, weights, "-i", image, "--format", "int8", "-o"
        dumps = Path(name, "ours.txt"), Path(name, "release.txt")
        ours = once_built(*arguments, dumps[0])
        release = release_cost(ROOT / "build/bench" / RELEASE, *arguments, dumps[1])
        if release is None:
            return [("`macc9 sim`, int8", "", str(ours), "")]
        if dumps[0].read_bytes() != dumps[1].read_bytes():
            raise SystemExit("The release writes another dump")
    return [
        (
            "`macc9 sim`, int8, by the clock",
            f"release 0.1.0, which writes the same dump: {release}",
            f"{ours}, {ours.seconds / release.seconds:.2f} x",
            "at most 0.7 x",
        ),
        (
            "`macc9 sim`, int8, CPU time of all its processes",
            f"release 0.1.0: {release.cpu_seconds:.1f} s",
            f"{ours.cpu_seconds:.1f} s, {ours.cpu_seconds / release.cpu_seconds:.2f} x",
            "",
        ),
    ]
