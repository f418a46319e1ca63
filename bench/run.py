"""Prints the benchmark tables: `run.py BUILD [SUITE...]`. BENCH_RUNS sets the runs per median."""

import importlib
import sys
from pathlib import Path

# Each is a module whose `measure(build)` gives the table's rows.
SUITES = sorted(file.stem for file in Path(__file__).with_name("suites").glob("[a-z]*.py"))


def main() -> None:
    build, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(SUITES):
        raise SystemExit(f"unknown suite {unknown.pop()}; choose from: {', '.join(SUITES)}")
    for name in chosen or SUITES:
        print(f"\n| {name} | Verbena | baseline | ratio (target) |\n|---|--:|--:|--:|")
        for row in importlib.import_module(f"suites.{name}").measure(Path(build).resolve()):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
