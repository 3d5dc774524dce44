"""Runs every proof, or those whose names hold one of the arguments. Ends with status 1 unless all hold."""

import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

from . import axi, engine, floats, integers, requantizers
from .designs import FOLDER, slug
from .verdicts import NotProved
from .yosys import programs

PROOFS = {
    proof.name: proof for part in (floats, requantizers, engine, axi, integers) for proof in part.PROOFS
}
"""The longest are first."""


def _processor_seconds():
    return sum(os.times()[:4])


def _run(name):
    sys.setrecursionlimit(100_000)  # A term is as deep as the logic of all the clocks before it.
    start = _processor_seconds()
    try:
        proved, remark = True, PROOFS[name].run(FOLDER / slug(name))
    except NotProved as error:
        proved, remark = False, str(error)
    return name, proved, remark, _processor_seconds() - start


def main(words):
    if unknown := [word for word in words if not any(word in name for name in PROOFS)]:
        print(f"No proof has {unknown[0]!r} in its name. They are:", *PROOFS, sep="\n  ", file=sys.stderr)
        return 2
    names = [name for name in PROOFS if not words or any(word in name for word in words)]
    start = time.monotonic()
    try:
        programs()
    except NotProved as error:
        print(error, file=sys.stderr)
        return 2
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    workers = int(os.environ.get("JOBS") or os.cpu_count())
    print(f"{len(names)} proofs, {workers} at a time. Times are processor time.", flush=True)
    failed = 0
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for count, done in enumerate(as_completed([pool.submit(_run, name) for name in names]), 1):
            name, proved, remark, seconds = done.result()
            failed += not proved
            verdict = "proved" if proved else "NOT PROVED"
            print(f"{count:2}/{len(names)} {seconds:4.0f} s  {verdict}: {name}: {remark}", flush=True)
    print(f"{time.monotonic() - start:.0f} s in all. The files are in {FOLDER}.")
    print(f"proofs: {len(names) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
