"""Finds the code examples in README.md and docs/."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).parents[2]
PAGES = [PROJECT_DIRECTORY / "README.md", *sorted(PROJECT_DIRECTORY.glob("docs/**/*.md"))]

_BLOCK = re.compile(
    r"^ *```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^ *```$|(?<=\n\n)(?P<indented>(?: {4}.*\n)+)",
    re.MULTILINE,
)
_COMMAND_START = re.compile(r"(kstmixer|python3?|make|pip|cmake|Slicer) ")


@dataclass(frozen=True)
class CodeBlock:
    language: str
    """`python` or `sh`."""
    source: str
    location: str


def find_code_blocks(text, page_name):
    """Return the Python and shell blocks; an unlabeled block is classified by its first word."""
    blocks = []
    for match in _BLOCK.finditer(text):
        source = textwrap.dedent(match["indented"] or match["fenced"])
        language = match["language"]
        if language in ("bash", "shell") or (not language and _COMMAND_START.match(source)):
            language = "sh"
        elif language == "py" or (not language and source.startswith(("from ", "import "))):
            language = "python"
        if language in ("python", "sh"):
            line_number = text.count("\n", 0, match.start()) + 1
            blocks.append(CodeBlock(language, source, f"{page_name}:{line_number}"))
    return blocks


def split_commands(source):
    """Return the argv of each command in a shell block."""
    lines = source.replace("\\\n", " ").splitlines()
    return [argv for line in lines if (argv := shlex.split(line, comments=True))]
