"""rdma-core's own suite: what must pass, and what may skip."""

import re

import pytest
from pyverbs_suite import run_suite

FOR_ONE_PROVIDER = r"test_(mlx5|efa)"
# The features that docs/compatibility.md lists, by the names of their tests.
MAY_SKIP = r"dmabuf|raw_qp|test_flow\.|rss_traffic|atomic_write|huge"


@pytest.mark.parametrize(
    ("link_layer", "least"),
    [("infiniband", 144), pytest.param("ethernet", 141, marks=pytest.mark.outside)],
)
def test_pyverbs_suite(start_fabric, link_layer, least):
    fabric = start_fabric("pair", "--link-layer", link_layer)
    outcomes = run_suite(fabric)

    general = {name for name in outcomes["all"] if not re.search(FOR_ONE_PROVIDER, name)}
    skipped = {name: why for name, why in outcomes["skipped"].items() if name in general}
    print(f"{len(general) - len(skipped)} of {len(general)} passed; skipped: {skipped}")
    expected = MAY_SKIP + ("|ah_roce" if link_layer == "infiniband" else "|tag_matching")
    assert not {name: why for name, why in skipped.items() if not re.search(expected, name)}
    assert len(general) - len(skipped) >= least
    # The suite keeps to one adapter, whose own traffic crosses no port.
    assert sum(fabric.status()["usage"]["moved_bytes"].values()) > 1 << 20
