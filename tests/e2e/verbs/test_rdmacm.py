"""Runs the programs of tests/rdmacm, and checks what the library exports and leaves behind."""

import re
import subprocess

import pytest
from harness import BUILD, Fabric, Sandbox, wait_until
from programs import exports

TOPICS = ["addresses", "channels", "connections", "datagrams", "rsockets"]


def run_topic(fabric, topic):
    result = fabric.run("node1", f"rdmacm-{topic}")
    assert re.search(r"\[  PASSED  \] [1-9]", result.stdout + result.stderr), result.describe()


@pytest.mark.parametrize("topic", TOPICS)
def test_on_infiniband(fabric, topic):
    run_topic(fabric, topic)


@pytest.mark.parametrize("topic", ["addresses", "datagrams", "rsockets"])
def test_on_ethernet(start_fabric, topic):
    run_topic(start_fabric("pair", "--link-layer", "ethernet"), topic)


@pytest.mark.parametrize("topic", ["connections", "datagrams"])
def test_by_management_datagrams(start_fabric, topic):
    run_topic(start_fabric("pair", "--path", "packet"), topic)


@pytest.mark.skipif(
    not (BUILD / "sanitized").exists(), reason="there is no sanitized build; see `make sanitized`"
)
def test_under_sanitizers():
    with Sandbox(BUILD / "sanitized") as sandbox:
        fabric = Fabric(sandbox, "pair")
        try:
            for topic in TOPICS:
                run_topic(fabric, topic)
        finally:
            fabric.close()


def test_exports_cover_the_systems_library_and_nothing_else():
    system = subprocess.check_output(["cc", "-print-file-name=librdmacm.so.1"], text=True).strip()
    ours = exports(BUILD / "lib/verbena/librdmacm.so.1")
    assert exports(system) <= ours
    assert {"rdma_write_cm_event@@RDMACM_1.4", "repoll_wait@@RDMACM_1.5"} <= ours
    assert all(re.fullmatch(r"r\w+@@RDMACM_1\.\d", name) for name in ours)


def usage_after_connections(fabric, count):
    server = fabric.start("node2", "rdmacm-churn", "serve")
    # So few descriptors that one lost on each connection would soon end the run.
    client = fabric.run("node1", "prlimit", "--nofile=64", "rdmacm-churn", "node2", count)
    assert re.fullmatch(r"[1-9]\d* connections/s\n", client.stdout)
    server.wait()
    wait_until(lambda: fabric.status()["usage"]["processes"] == 0, "both processes to be gone")
    return fabric.status()["usage"]


def test_many_connections_leave_nothing_behind(sandbox, fabric):
    settled = usage_after_connections(fabric, 1)
    assert settled["queue_pairs"] == settled["memory_keys"] == 0
    assert usage_after_connections(fabric, 2000) == settled
    assert not list(sandbox.runtime.glob(f"*/{fabric.name}/listener-*"))
