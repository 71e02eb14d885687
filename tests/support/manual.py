"""The examples in the README and the docs."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def page_text(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page_text(page), re.DOTALL)


def opening_example(page):
    """The language and the code of the first example, which must come before any subheading."""
    opening = page_text(page).partition("\n## ")[0]
    found = re.search(r"```(sh|python)\n(.*?)```", opening, re.DOTALL)
    assert found, f"{page} does not open with an example"
    return found.groups()


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
