"""Runs rdma-core's pyverbs suite from the current folder, and writes the outcomes as JSON."""

import json
import sys
import unittest
from pathlib import Path

sys.path[:0] = [".", "tests"]

from args_parser import parser  # noqa: E402

import tests  # noqa: E402


def cases(suite):
    for entry in suite:
        yield from cases(entry) if isinstance(entry, unittest.TestSuite) else [entry]


def main():
    report = Path(sys.argv.pop())
    parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(tests)
    names = [case.id() for case in cases(suite)]
    result = suite.run(unittest.TestResult())
    outcomes = {
        "all": names,
        "skipped": {case.id(): reason for case, reason in result.skipped},
        "failed": {case.id(): trace for case, trace in result.failures + result.errors},
    }
    report.write_text(json.dumps(outcomes))


main()
