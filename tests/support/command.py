"""Running the command line inside the test process."""

import contextlib
import io
import json
from typing import NamedTuple

from macc9.cli.app import run
from macc9.golden import Detection


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def detections(self):
        return [Detection(one["class"], one["score"], one["box"]) for one in self.json["detections"]]


def macc9(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = run([str(argument) for argument in arguments])
    assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
    return Outcome(status, stdout.getvalue(), stderr.getvalue())
