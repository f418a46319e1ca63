"""The packet path under unmodified programs, on sound and faulty links."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import EXCHANGE_PORT, REPOSITORY, wait_until
from mpi_jobs import CollectiveLoop

PORT = "/sys/class/infiniband/mlx5_0/ports/1"
HOSTS = ("node1", "node2")
EVERY_FAULT = ("--loss", "1%", "--corrupt", "1%", "--duplicate", "1%", "--reorder", "1%")
RECOVERY = ("packet_seq_err", "out_of_sequence", "duplicate_request", "packets_resent")
SLOW_PLUGIN = """
#include <verbena/cc.h>
static void start(struct vb_cc_flow *flow, uint64_t now_ps) { flow->rate_bps = 100000000; }
const struct vb_cc_algorithm verbena_cc = {VB_CC_VERSION, .name = "slow", .start = start};
"""


def counters(fabric, host):
    listing = fabric.run(host, "sh", "-c", f"cd {PORT}; grep '' hw_counters/* counters/*").stdout
    return {Path(name).name: int(value) for name, value in (x.split(":") for x in listing.split())}


def link(fabric, *words, check=True):
    return fabric.sandbox.run("verbena", "link", *words, "--name", fabric.name, check=check)


def direct_bytes(fabric):
    """With `--memory copy`, only the direct path's bytes are counted so."""
    return fabric.status()["usage"]["moved_bytes"]["copy"]


@pytest.mark.parametrize("path", ["direct", "packet"])
def test_both_paths_count_requests_and_packets_alike(start_fabric, path):
    fabric = start_fabric("pair", "--path", path)
    for verb, iterations in (("write", 10), ("read", 20)):
        fabric.perftest(f"ib_{verb}_bw", "-F", "-n", iterations, "-s", 8192)
    fabric.perftest("ib_atomic_bw", "-F", "-n", 30)
    server, client = (counters(fabric, host) for host in HOSTS)
    assert [server[f"rx_{verb}_requests"] for verb in ("write", "read", "atomic")] == [10, 20, 30]
    assert client["port_xmit_packets"] == server["port_rcv_packets"] == 2 * 10 + 20 + 30
    assert not any(side[name] for side in (server, client) for name in RECOVERY)


@pytest.mark.parametrize("path", ["direct", "packet"])
def test_both_paths_count_failures_alike(start_fabric, path):
    fabric = start_fabric("pair", "--path", path)
    fabric.run("node1", "conformance-retries", "missing_receive*three*")
    fabric.run("node1", "conformance-retries", "departed_peer*destroyed*")
    sender, receiver = (counters(fabric, host) for host in HOSTS)
    assert sender["rnr_nak_retry_err"] == receiver["out_of_buffer"] == 4
    assert sender["local_ack_timeout_err"] == 8
    assert (sender["req_cqe_error"], sender["req_cqe_flush_error"]) == (6, 4)


@pytest.mark.parametrize(
    "options",
    [("--link-layer", "ethernet", "--cc", "swift"), ("--link-layer", "infiniband", "--paced")],
    ids=["ethernet", "infiniband"],
)
def test_every_operation_is_right_on_a_faulty_link(start_fabric, options):
    fabric = start_fabric("pair", "--adapter", "connectx-8", *options)
    link(fabric, "drop", "node1/mlx5_0", *EVERY_FAULT)
    fabric.run("node1", "conformance-random_operations")
    both = [counters(fabric, host) for host in HOSTS]
    for name in (*RECOVERY, "rx_icrc_encapsulated", "port_rcv_errors"):
        assert sum(side[name] for side in both) > 0, name


@pytest.mark.parametrize(("adapter", "most"), [("connectx-7", None), ("connectx-8", 4)])
def test_only_newer_adapters_resend_no_more_than_was_lost(start_fabric, adapter, most):
    fabric = start_fabric("pair", "--adapter", adapter)
    link(fabric, "drop", "node1/mlx5_0", "--loss", "1%")
    fabric.perftest("ib_write_bw", "-F", "-n", 20, "-s", 1 << 20, "-u", 10)
    lost = counters(fabric, "node1")["port_rcv_errors"]
    resent_for_each = counters(fabric, "node2")["packets_resent"] / lost
    assert 1 <= resent_for_each <= most if most else resent_for_each > 4


def test_a_seed_decides_what_is_lost(fabric):
    def losses(seed):
        link(fabric, "drop", "node1/mlx5_0", "--loss", "0.25", "--seed", seed)
        before = counters(fabric, "node1")["port_rcv_errors"]
        fabric.perftest("ib_write_bw", "-F", "-c", "UC", "-n", 4000, "-s", 64)
        return counters(fabric, "node1")["port_rcv_errors"] - before

    first, again, other = losses(1), losses(1), losses(2)
    assert first == again != other
    assert first == pytest.approx(1000, abs=100)


def test_only_traffic_that_crosses_the_link_moves(start_fabric):
    fabric = start_fabric("star:3", "--memory", "copy", "--path", "direct")
    link(fabric, "drop", "node3/mlx5_0", "--duplicate", "1")
    fabric.perftest("ib_write_bw", "-F", "-n", 10, "-s", 65536)
    assert direct_bytes(fabric) == 10 * 65536
    link(fabric, "drop", "node2/mlx5_0", "--duplicate", "1")
    fabric.perftest("ib_write_bw", "-F", "-n", 10, "-s", 65536)
    assert direct_bytes(fabric) == 10 * 65536
    assert counters(fabric, "node1")["duplicate_request"] == 10 * 16


@pytest.mark.parametrize(
    "adapter", [pytest.param("connectx-7", marks=pytest.mark.outside), "connectx-8"]
)
def test_a_job_moves_between_the_paths_without_noticing(start_fabric, adapter):
    fabric = start_fabric("pair", "--adapter", adapter, "--memory", "copy", "--path", "direct")
    loop = CollectiveLoop(fabric, HOSTS, env={"UCX_RC_TIMEOUT": "2ms"})
    for _ in range(2):
        resent = counters(fabric, "node1")["packets_resent"]
        link(fabric, "drop", "node2/mlx5_0", *EVERY_FAULT)
        loop.wait_for_progress()
        loop.job.wait_for(
            lambda old=resent: counters(fabric, "node1")["packets_resent"] > old, "a loss"
        )
        moved = direct_bytes(fabric)
        link(fabric, "up", "node2/mlx5_0")
        loop.job.wait_for(lambda old=moved: direct_bytes(fabric) > old, "the direct path")
        loop.wait_for_progress()
    loop.finish()


def test_an_incast_draws_cnps(start_fabric):
    fabric = start_fabric("star:4", "--link-layer", "ethernet", "--path", "packet")

    def total(name):
        return sum(counters(fabric, f"node{number}")[name] for number in range(1, 5))

    def is_congested():
        fabric.run("node1", "conformance-incast", "bursts*")
        return total("rp_cnp_handled") > 0

    wait_until(is_congested, "a queue to grow")
    assert total("np_ecn_marked_roce_packets") >= total("np_cnp_sent") >= total("rp_cnp_handled")


def test_a_plugin_sets_the_pace(sandbox, start_fabric):
    plugin = sandbox.folder("plugin") / "slow.so"
    compile_it = ["cc", "-shared", "-fPIC", "-I", REPOSITORY / "include", "-xc", "-", "-o", plugin]
    subprocess.run(compile_it, input=SLOW_PLUGIN, text=True, check=True)
    fabric = start_fabric("pair", "--path", "packet", "--cc", plugin)
    _, client = fabric.between_hosts("ib_write_bw", "-F", "-n", 20, "--report_gbits")
    assert 0 < float(client.stdout.splitlines()[-2].split()[3]) <= 0.1


def stream_to_a_stopped_server(start_fabric, *command):
    fabric = start_fabric("pair", "--path", "packet")
    command = (*command, "-F", "-n", 100_000_000, "-N")
    server = fabric.serve("node1", EXCHANGE_PORT, *command, env=fabric.sandbox.hasty())
    client = fabric.start("node2", *command, "node1", env=fabric.sandbox.hasty())
    client.wait_for(lambda: fabric.counters("node2")["sent_packets"] > 100, "traffic")
    os.killpg(server.pid, signal.SIGSTOP)
    return fabric, client


def test_a_stopped_responder_ends_in_retries_exceeded(start_fabric):
    _, client = stream_to_a_stopped_server(start_fabric, "ib_write_bw", "-u", 8)
    assert "Failed status 12" in client.wait(check=False).stderr


def test_datagrams_do_not_wait_for_a_stopped_receiver_for_ever(start_fabric):
    fabric, client = stream_to_a_stopped_server(start_fabric, "ib_send_bw", "-c", "UD")
    enough = fabric.counters("node2")["sent_packets"] + 10_000
    client.wait_for(lambda: fabric.counters("node2")["sent_packets"] > enough, "more datagrams")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "needs --loss"),
        (("--loss", "1.5"), "--loss"),
        (("--reorder", "nan"), "--reorder"),
        (("--loss", "1%", "--seed", "-1"), "--seed"),
        (("--loss", "1%", "--rate", "100"), "goes with link degrade"),
    ],
)
def test_bad_impairment_is_refused(fabric, words, cause):
    result = link(fabric, "drop", "node1/mlx5_0", *words, check=False)
    assert (result.returncode, cause in result.stderr) == (2, True), result.describe()


@pytest.mark.parametrize(
    ("name", "cause"), [("reno", "reno"), ("hpcc", "telemetry"), ("./none.so", "none.so")]
)
def test_bad_congestion_control_is_refused(sandbox, name, cause):
    result = sandbox.run("verbena", "run", "--cc", name, "--", "true", check=False)
    assert (result.returncode, cause in result.stderr) == (2, True), result.describe()


@pytest.mark.parametrize("transport", ["RC", "UC", "UD", "XRC"])
def test_a_send_completes_before_its_reply_arrives(start_fabric, transport):
    """With events, perftest takes whichever comes first for the send's completion."""
    fabric = start_fabric("pair", "--path", "packet")
    command = ("ib_send_lat", "-F", "-e", "-n", 200, "-c", transport)
    _, client = fabric.perftest(*command)
    assert "t_typical" in client.stdout
