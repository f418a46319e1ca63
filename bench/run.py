"""Prints the benchmark tables: `run.py BUILD [SUITE...]`. BENCH_RUNS sets the runs per median."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import middleware
import verbs
from rig import Row

SUITES: dict[str, Callable[[Path], Iterable[Row]]] = {
    "verbs": verbs.measure,
    "middleware": middleware.measure,
}


def main() -> None:
    build, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(SUITES):
        raise SystemExit(f"unknown suite {unknown.pop()}; choose from: {', '.join(SUITES)}")
    for name in chosen or SUITES:
        print(f"\n| {name} | Verbena | baseline | ratio (target) |\n|---|--:|--:|--:|")
        for row in SUITES[name](Path(build).resolve()):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
