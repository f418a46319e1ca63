"""Gloo over its ibverbs transport."""

import pytest

VECTOR_BYTES = 1 << 20
ALL_REDUCES = 6


@pytest.mark.parametrize(("link_layer", "gid_index"), [("infiniband", 0), ("ethernet", 3)])
def test_all_reduce(sandbox, start_fabric, link_layer, gid_index):
    fabric = start_fabric("star:4", "--link-layer", link_layer)
    run = ("verbena", "run", "--name", fabric.name, "--hosts", "node[1-4]", "--")
    job = sandbox.run(*run, "gloo-all-reduce", sandbox.folder("gloo"), gid_index)
    assert sorted(job.stdout.splitlines()) == [f"{host}: 0 wrong" for host in fabric.addresses]
    for host in fabric.addresses:
        # Each of n ranks sends 2 (n - 1) / n of the vector.
        assert fabric.counters(host)["sent_bytes"] >= ALL_REDUCES * VECTOR_BYTES * 1.5
