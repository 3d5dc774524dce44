"""The ``macc9`` command: finds the subcommand, and turns errors into one message and status 2."""

import importlib
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from .paths import guarding_outputs

# Summaries stand here so that --help imports no command.
SECTIONS = {
    "Start here": {
        "demo": "Run a small built-in detector through the golden model and the RTL.",
        "doctor": "Check the simulators and tools.",
    },
    "Check your own design": {
        "check": "Check a dump against the golden model, and name the fault.",
        "compare": "Compare two dumps.",
        "infer": "Find your design's arithmetic from its input, weights and dump.",
        "verify": "Verify your own Verilog against a model, with no bench to write.",
        "export": "Write weights and test vectors for your own design.",
    },
    "Work with a model": {
        "info": "Print the layer table, and where each layer will run.",
        "golden": "Run the golden model and dump its layers.",
        "detect": "Find objects in a picture, or classify it.",
        "quantize": "Calibrate a fixed-point model and write it as one .m9 file.",
        "eval": "Score a model on a labelled folder.",
        "train": "Train or fine-tune a small network on the CPU.",
        "time": "Time the golden model, layer by layer.",
    },
    "Use macc9's hardware": {
        "sim": "Run a network on the RTL and check it layer by layer.",
        "verilog": "Write the Verilog of the PE, the engine or the accelerator.",
        "synth": "Measure the size and clock of the hardware.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}
FAILURE = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f".commands.{cmd_name}", __package__).command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="macc9", message="macc9 %(version)s")
def app() -> None:
    """Is your CNN hardware right, and if not, where and why?

    `macc9 COMMAND --help` shows examples and options. The exit status is 0 for a match or a success,
    1 for a mismatch, and 2 for an error.
    """


def _fail(message: str) -> int:
    click.echo(f"error: {message}", err=True)
    return FAILURE


def _describe(error: Exception) -> str | None:
    """The message for an error that the user can fix, or None for a bug of ours."""
    from ..golden.errors import Macc9Error

    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory: {error}"
    return str(error) if isinstance(error, Macc9Error | OSError) else None


def _invoke(arguments: list[str]) -> None:
    with warnings.catch_warnings(), app.make_context("macc9", list(arguments)) as context:
        warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
        command = app.get_command(context, arguments[0]) if arguments else None
        with guarding_outputs(command, arguments):
            app.invoke(context)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and give its exit status."""
    try:
        _invoke(list(arguments or ()))
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except SystemExit as stop:
        return FAILURE if stop.code else 0
    except click.ClickException as error:
        error.show()
        return FAILURE
    except (KeyboardInterrupt, click.Abort):
        return _fail("interrupted")
    except BrokenPipeError:
        return FAILURE
    except Exception as error:
        message = _describe(error)
        if message is None:
            traceback.print_exc()
        return _fail(message or "this is a bug in macc9; please report it with the lines above")
    return 0


def main() -> NoReturn:
    """Python's own status for a crash is 1, which here means a mismatch. So nothing may escape."""
    # A CI runner's SIGTERM and a closed terminal get the same clean-up as Ctrl-C, except under nohup.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    status = FAILURE
    try:
        status = run(sys.argv[1:])
    except BaseException:
        with suppress(OSError):
            traceback.print_exc()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would change the status to 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            status = FAILURE
    sys.exit(status)
