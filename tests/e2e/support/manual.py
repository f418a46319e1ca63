"""Turns a page of the manual into a script whose lines have the page's numbers.

docs/testing.md describes the marks, which are HTML comments that start with `test:`.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SHELL = Path(__file__).with_name("manual.bash")
PIECE = re.compile(
    r"^ *<!-- test: (?P<mark>.*?)\s*-->|^(?P<indent> *)```(?P<language>\w*)\n(?P<body>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)
MARK = re.compile(r"(outside|skip), (\w.*)|(status) (\d+)|(save as) (\S+)", re.DOTALL)
SHELLS = {"sh", "console"}
ELLIPSIS = r"\.\.\.|…"


@dataclass
class Block:
    first_line: int
    language: str
    lines: list
    marks: dict

    def runs(self, outside):
        left_out = {"skip", "save as"} if outside else {"skip", "save as", "outside"}
        return self.language in SHELLS and not left_out & self.marks.keys()


@dataclass
class Script:
    """`outputs` gives, for the line of each command, what the page says that it prints."""

    lines: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)

    def __str__(self):
        return "".join(f"{self.lines.get(n, '')}\n" for n in range(1, max(self.lines) + 1))

    def add_sh(self, block):
        self.lines |= enumerate(block.lines, block.first_line)
        if "status" in block.marks:
            fence = block.first_line + len(block.lines)
            last = fence - 1
            while self.lines.get(last - 1, "").endswith("\\"):
                last -= 1
            self.lines[last] = "{ " + self.lines[last]
            self.lines[fence] = f"}} && true; test $? = {block.marks['status']}"

    def add_console(self, block):
        command = end = None
        for number, line in enumerate(block.lines, block.first_line):
            if line.startswith("$ "):
                command = end = number
                self.lines[number] = line.removeprefix("$ ")
            elif end == number - 1 and self.lines[end].endswith("\\"):
                end = number
                self.lines[number] = line
            elif command in self.outputs:
                self.outputs[command].append(line)
            else:
                assert command, f"line {number}: a console block starts with `$ `"
                self.outputs[command] = [line]
                self.lines[command] = "{ " + self.lines[command]
                self.lines[number] = f'}} >"$OUTPUTS/{command}" 2>&1 || true'


@dataclass
class Page:
    path: Path

    def __str__(self):
        return self.path.stem

    def blocks(self):
        text = self.path.read_text()
        marks = {}
        for piece in PIECE.finditer(text):
            line = text.count("\n", 0, piece.start()) + 1
            if piece["mark"] is None:
                lines = [row.removeprefix(piece["indent"]) for row in piece["body"].splitlines()]
                yield Block(line + 1, piece["language"], lines, marks)
            elif hidden := re.match(r"run\b *", piece["mark"]):
                yield Block(line, "sh", piece["mark"][hidden.end() :].splitlines(), marks)
            else:
                mark = MARK.fullmatch(piece["mark"])
                assert mark, f"{self.path}:{line}: no such mark"
                name, value = filter(None, mark.groups())
                marks[name] = value
                continue
            marks = {}

    def script(self, outside):
        script = Script()
        for block in self.blocks():
            if block.runs(outside):
                (script.add_sh if block.language == "sh" else script.add_console)(block)
        return script


def is_shown_by(shown, output):
    """Whether a command's output is as the page shows it, where `...` stands for anything."""
    pattern = ""
    for line in "\n".join(shown).strip("\n").splitlines():
        if re.fullmatch(ELLIPSIS, line.strip()):
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, re.split(ELLIPSIS, spaced(line)))) + r"\n"
    lines = "".join(f"{spaced(line)}\n" for line in output.strip("\n").splitlines())
    return re.fullmatch(pattern, lines) is not None


def spaced(line):
    return " ".join(line.split())
