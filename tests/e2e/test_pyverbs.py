"""rdma-core's own suite, as Debian ships it in the documentation of python3-pyverbs."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import REPOSITORY

SUITE = Path("/usr/share/doc/rdma-core/tests")
FOR_ONE_PROVIDER = r"test_(mlx5|efa)"
# The features that docs/compatibility.md lists, by the names of their tests.
MAY_SKIP = r"dmabuf|raw_qp|test_flow\.|rss_traffic|atomic_write|huge"


@pytest.fixture(scope="module")
def folder(sandbox):
    if not (SUITE / "run_tests.py").exists():
        pytest.skip(f"{SUITE} is missing; does dpkg leave out /usr/share/doc here?")
    root = sandbox.folder("pyverbs")
    shutil.copy(REPOSITORY / "tests/middleware/run_pyverbs.py", root)
    shutil.copytree(SUITE, root / "tests")
    for packed in root.glob("tests/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    return root


@pytest.mark.parametrize(
    ("link_layer", "least"),
    [("infiniband", 144), pytest.param("ethernet", 141, marks=pytest.mark.outside)],
)
def test_pyverbs_suite(start_fabric, folder, link_layer, least):
    fabric = start_fabric("pair", "--link-layer", link_layer)
    report = folder / f"{link_layer}.json"
    fabric.run("node1", "/usr/bin/python3", "-B", "run_pyverbs.py", report, cwd=folder)
    outcomes = json.loads(report.read_text())
    assert not outcomes["failed"], "\n".join(outcomes["failed"].values())

    general = {name for name in outcomes["all"] if not re.search(FOR_ONE_PROVIDER, name)}
    skipped = {name: why for name, why in outcomes["skipped"].items() if name in general}
    print(f"{len(general) - len(skipped)} of {len(general)} passed; skipped: {skipped}")
    expected = MAY_SKIP + ("|ah_roce" if link_layer == "infiniband" else "|tag_matching")
    assert not {name: why for name, why in skipped.items() if not re.search(expected, name)}
    assert len(general) - len(skipped) >= least
    # The suite keeps to one adapter, whose own traffic crosses no port.
    assert sum(fabric.status()["usage"]["moved_bytes"].values()) > 1 << 20
