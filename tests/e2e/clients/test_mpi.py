"""Open MPI over UCX."""

import re

import pytest
from mpi_jobs import CollectiveLoop, start_job

HOSTS = ("node1", "node2", "node3", "node4")
MIB = 1 << 20


def least_traffic(fabric, hosts):
    counters = [fabric.counters(host) for host in hosts]
    return min(port[way] for port in counters for way in ("sent_bytes", "received_bytes"))


@pytest.mark.parametrize(
    ("part", "link_layer", "transport", "bytes_per_host"),
    [
        ("point-to-point", "infiniband", "rc", 12 * MIB),
        ("collectives", "infiniband", "rc", 3 * MIB),
        ("one-sided", "infiniband", "rc", 4 * MIB),
        ("collectives", "ethernet", "ud", 3 * MIB),
    ],
)
def test_eight_ranks_on_four_hosts(start_fabric, part, link_layer, transport, bytes_per_host):
    fabric = start_fabric("star:4", "--link-layer", link_layer)
    job = start_job(fabric, HOSTS, "mpi-check", part, ranks_per_host=2, transport=transport)
    assert job.wait().stdout == f"{part}: right\n", job.describe()
    assert least_traffic(fabric, HOSTS) >= bytes_per_host


def test_counters_rise_while_a_job_runs(fabric):
    loop = CollectiveLoop(fabric, HOSTS[:2])
    before = least_traffic(fabric, HOSTS[:2])
    loop.wait_for_progress()
    loop.job.wait_for(lambda: least_traffic(fabric, HOSTS[:2]) >= before + MIB, "more traffic")
    loop.finish()


def test_netpipe_integrity_check(sandbox, fabric):
    options = ("-i", "-n", 5, "-u", 4 * MIB, "-o", sandbox.folder("netpipe") / "np.out")
    job = start_job(fabric, HOSTS[:2], "NPopenmpi", *options).wait()
    report = job.stdout + job.stderr
    sizes = re.findall(r"(\d+) bytes +5 times --> +Integrity check passed", report)
    assert "failed" not in report
    assert max(map(int, sizes)) >= 3 * MIB, report
    assert least_traffic(fabric, HOSTS[:2]) >= 5 * sum(map(int, sizes))
