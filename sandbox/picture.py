"""Draws the README's picture from the real output of `podplacer simulate`."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs" / "simulate.svg"
_ARGUMENTS = ("simulate", "-f", "examples/nodes.yaml", "-f", "docs/picture.yaml")
_WIDTH = 92


def draw() -> str:
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(_WIDTH), "NO_COLOR": ""}
    result = subprocess.run(
        [sys.executable, "-m", "webhook", *_ARGUMENTS],
        cwd=ROOT,
        env=os.environ | terminal,
        capture_output=True,
        encoding="utf-8",
    )
    if not result.stdout:
        sys.exit(result.stderr)
    console = Console(record=True, width=_WIDTH, file=io.StringIO())
    console.print(Text(f"$ podplacer {' '.join(_ARGUMENTS)}\n", style="bold"))
    console.print(Text.from_ansi(result.stdout.rstrip()))
    # Without its web fonts, the picture loads nothing from elsewhere.
    return re.sub(r"\s*@font-face {.*?}", "", console.export_svg(title="", unique_id="p"), flags=re.DOTALL)


if __name__ == "__main__":
    PICTURE.write_text(draw(), encoding="utf-8")
