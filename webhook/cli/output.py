"""Printing. Results go to stdout and all else to stderr; users' text never acts on the terminal."""

import json
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

DENIED = 1
BAD_INPUT = 2


def safe(text: str) -> str:
    """The text on one line, with control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def say(line: str = "", *, color: str | None = None, bold: bool = False) -> None:
    """Prints one line of a result on stdout."""
    click.secho(safe(line), fg=color, bold=bold or None)


def note(line: str) -> None:
    """Prints one line on stderr."""
    click.echo(safe(line), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def console(*, stderr: bool = False) -> "Console":
    """A console for tables and progress bars. It reads no markup, but users' text must go through `safe`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
