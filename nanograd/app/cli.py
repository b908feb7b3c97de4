"""Parse the command line and run a subcommand.

A subcommand is a module of this package with ``add_arguments(parser)`` and ``run(args)``, which may
return an exit status. The first line of its docstring is its help.
"""

import argparse
import errno
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import nanograd

COMMANDS = ("train", "draw", "run", "doctor", "course", "info")


class Parser(argparse.ArgumentParser):
    """Reports a bad flag in one line, which a screenful of usage would bury."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See '{self.prog} --help'.\n")


def build_parser(names: Sequence[str] = COMMANDS) -> Parser:
    parser = Parser(prog="nanograd", description="Learn how neural networks train.")
    parser.add_argument("--version", action="version", version=f"nanograd {nanograd.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name in names:
        module = importlib.import_module(f"nanograd.app.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Lines reach a pipe as they are printed, and an odd path cannot crash a narrow console.
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    # A script should not wait for the imports of the commands that it does not use.
    parser = build_parser(argv[:1] if argv and argv[0] in COMMANDS else COMMANDS)
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    except (OSError, ValueError, FloatingPointError, MemoryError) as error:
        if _reader_has_left(error):  # Python would complain when it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            print(f"nanograd {args.command}: error: {error}", file=sys.stderr)
        return 1


def _reader_has_left(error: Exception) -> bool:
    """Whether the output goes to a pipe that its reader, ``head`` perhaps, has closed."""
    try:
        sys.stdout.flush()
    except OSError as refusal:
        return refusal.errno in (errno.EPIPE, errno.EINVAL)  # the second is Windows's word for it
    return isinstance(error, BrokenPipeError)
