"""All that Lookout says while it works. Results go to stdout, and the rest to stderr."""

import os
import re
import shlex
import sys
from contextlib import suppress
from typing import Any, TextIO

from rich.console import Console

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console_on(stream: TextIO) -> Console:
    """A console that takes all text literally, and wraps no table that goes to a file."""
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def printable(text: object) -> str:
    """Text from a task or a file, with anything that a terminal would obey spelled out."""
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full log must not end a run.
        print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def command_line(command: str, run: str | os.PathLike[str], *flags: Any) -> str:
    """A `lookout` command on a run, to paste into a shell."""
    path = os.fspath(run)
    words = [command, f"./{path}" if path.startswith("-") else path, *map(str, flags)]
    return shlex.join(["lookout", *words])
