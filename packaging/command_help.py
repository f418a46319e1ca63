"""The commands and options of `verbena`, as its help gives them from its own tables."""

import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"  (--?[a-z][a-z0-9-]*)(?: ([A-Z][A-Z:=,.-]*)(?= ))? +(\S.*)")
SHORT_FORM = re.compile(r"also (-[a-z])$")
PATHS = {"FILE", "FABRIC", "PLAN"}


@dataclass
class Option:
    name: str
    argument: str | None
    help: str

    @property
    def spellings(self) -> list[str]:
        return [self.name, *SHORT_FORM.findall(self.help)]

    @property
    def takes_path(self) -> bool:
        return self.argument in PATHS


@dataclass
class Command:
    name: str
    usage: str
    summary: str
    options: list[Option]

    @property
    def actions(self) -> list[str]:
        """The words of which one comes first, as in `link down|up`."""
        first = self.usage.partition(" ")[0]
        return first.split("|") if "|" in first else []

    @property
    def runs_command(self) -> bool:
        return "-- COMMAND" in self.usage


def output_of(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_command(program: str, name: str) -> Command:
    usage, summary, table = output_of(program, name, "--help").split("\n\n", 2)
    options: list[Option] = []
    for line in table.splitlines():
        if match := OPTION.fullmatch(line):
            options.append(Option(match[1], match[2], match[3]))
        elif options and line.startswith("   "):
            options[-1].help += f" {line.strip()}"
        else:
            raise SystemExit(f"verbena {name} --help: not an option: {line!r}")
    return Command(
        name, usage.removeprefix(f"usage: verbena {name} "), summary.removesuffix("."), options
    )


def read_commands(program: str) -> list[Command]:
    names = re.findall(r"^  ([a-z]+) ", output_of(program, "--help"), re.MULTILINE)
    return [read_command(program, name) for name in names]
