"""rdma-core's own suite, as Debian ships it in the documentation of python3-pyverbs."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from harness import REPOSITORY

SUITE = Path("/usr/share/doc/rdma-core/tests")


def run_suite(fabric):
    """None of its tests may fail. Gives the names of `all`, and why some were `skipped`."""
    if not (SUITE / "run_tests.py").exists():
        pytest.skip(f"{SUITE} is missing; does dpkg leave out /usr/share/doc here?")
    folder = fabric.sandbox.folder("pyverbs")
    shutil.copy(REPOSITORY / "tests/middleware/run_pyverbs.py", folder)
    shutil.copytree(SUITE, folder / "tests")
    for packed in folder.glob("tests/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    report = folder / "report.json"
    fabric.run("node1", "/usr/bin/python3", "-B", "run_pyverbs.py", report, cwd=folder)
    outcomes = json.loads(report.read_text())
    assert not outcomes["failed"], "\n".join(outcomes["failed"].values())
    return outcomes
