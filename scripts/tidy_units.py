"""Joins source files into one unit for clang-tidy.

Their text is pasted and not included, because some checks, and the analyzer, look only at the main file.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(r"^#include .+$", re.MULTILINE)
DEFINE = re.compile(r"^\s*#\s*define\s+(\w+)", re.MULTILINE)
ERROR = re.compile(r"([^/\n]+):(\d+):\d+: error", re.MULTILINE)
# Every stand-alone kernel defines this, with C linkage, which no namespace keeps apart.
EXPORTED = "perceptile_exported_kernel"


@dataclass(frozen=True)
class Unit:
    name: str
    text: str
    files: list[Path]
    first_lines: list[int]

    def blamed_by(self, output: str) -> list[Path]:
        """The files in which clang-tidy's output places an error."""
        lines = [int(line) for name, line in ERROR.findall(output) if name == self.name]
        indices = {bisect_right(self.first_lines, line) - 1 for line in lines}
        return [self.files[index] for index in sorted(indices) if index >= 0]

    def clears_the_rest(self, output: str) -> bool:
        """Whether the output shows the files that it does not blame, and their headers, to be clean."""
        places = ERROR.findall(output)
        in_files = all(name == self.name and int(line) >= self.first_lines[0] for name, line in places)
        return in_files and "clang-diagnostic-" not in output


def can_be_isolated(file: Path) -> bool:
    """Whether its headers mean the same when they are read before it."""
    text = file.read_text()
    define = DEFINE.search(text)
    return define is None or INCLUDE.search(text, define.end()) is None


def isolate(text: str, number: int) -> str:
    """Keeps a file's names and macros to itself."""
    endings = "".join(f"#undef {name}\n" for name in [EXPORTED, *DEFINE.findall(text)])
    renaming = f"#define {EXPORTED} {EXPORTED}_{number}"
    return f"{renaming}\nnamespace file_{number} {{\n{text}\n}}\n{endings}"


def join(files: list[Path], *, isolated: bool) -> Unit:
    """Files that are `isolated` may define the same names."""
    texts = [file.read_text() for file in files]
    joined = ""
    if isolated:
        # A header must first be read outside the namespaces. Its guard then makes it empty inside them.
        includes = dict.fromkeys(line for text in texts for line in INCLUDE.findall(text))
        joined = "".join(f"{line}\n" for line in includes)
        texts = [isolate(text, number) for number, text in enumerate(texts)]
    first_lines = []
    for text in texts:
        first_lines.append(joined.count("\n") + 1)
        # At an #undef, readability-duplicate-include forgets what the earlier files included.
        joined += f"#undef PERCEPTILE_NEXT_FILE\n{text}\n"
    return Unit(f"joined-for-tidy{files[0].suffix}", joined, files, first_lines)
