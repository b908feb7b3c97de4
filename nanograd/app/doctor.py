"""Run a training script unchanged, and say why it does not train."""

import argparse
import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import nanograd as ng


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and send the script's output to stderr"
    )
    parser.add_argument("--hints", action="store_true", help="ask a question in place of each fix")
    parser.add_argument("script", metavar="SCRIPT", help="a Python file")
    parser.add_argument("arguments", metavar="ARGS", nargs=argparse.REMAINDER, help="passed to it")


def run(args: argparse.Namespace) -> int:
    """0 for a healthy run; 1 if there is a finding, or the script failed."""
    script = Path(args.script)
    if script.suffix == ".ipynb":
        raise ValueError(f"{script} is a notebook. Use nanograd.diagnostics.watch inside it.")
    if not script.is_file():
        raise FileNotFoundError(f"There is no file {script}. Give the path of a Python script.")
    watch, failed = ng.diagnostics.watch(), False
    with _output_to_stderr() if args.json else contextlib.nullcontext():
        try:
            with _as_main(script, args.arguments), watch:
                runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            if failed := stop.code not in (None, 0):
                print(f"The script exited with: {stop.code}", file=sys.stderr)
        except KeyboardInterrupt:  # the way to end a long run that is going nowhere
            print("\nInterrupted.", file=sys.stderr)
            failed = True
        except Exception as error:
            _print_traceback(error, str(script), args.hints)
            failed = True
        report = watch.report(hints=args.hints)
    print(report.to_json() if args.json else f"\n{report}")
    return int(failed or not report.healthy)


@contextlib.contextmanager
def _as_main(script: Path, arguments: list[str]) -> Iterator[None]:
    """Give the script the arguments and the import path that ``python SCRIPT`` would."""
    argv, path = sys.argv, sys.path
    sys.argv, sys.path = [str(script), *arguments], [str(script.resolve().parent), *path]
    try:
        yield
    finally:
        sys.argv, sys.path = argv, path


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Leave stdout to the JSON, even if the script starts a program that prints."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def _print_traceback(error: Exception, script: str, hints: bool) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    if hints and type(error).__module__.startswith("nanograd."):  # its message gives the fix
        lines = traceback.format_tb(frames, limit=1)
        print("Traceback:\n", *lines, type(error).__name__, sep="", file=sys.stderr)
    else:
        traceback.print_exception(type(error), error, frames)
