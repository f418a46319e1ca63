"""Unmodified programs that connect through librdmacm, from node1 to a server on node2."""

import random
import re

import pytest
from connections import expect_traffic, serve
from harness import wait_until

BOTH_LINK_LAYERS = pytest.mark.parametrize("link_layer", ["infiniband", "ethernet"])


@pytest.fixture
def link_layer():
    return "infiniband"


@pytest.fixture
def fabric(start_fabric, link_layer):
    return start_fabric("pair", "--link-layer", link_layer)


@BOTH_LINK_LAYERS
@pytest.mark.parametrize("queue_pair", [(), ("-q",)], ids=["managed", "outside"])
def test_rping(fabric, queue_pair):
    options = ("-V", "-v", "-C", 20, "-S", 4096, *queue_pair)
    server = serve(fabric, "rping", "-s", "-a", "0.0.0.0", *options)
    client = fabric.run("node1", "rping", "-c", "-a", "node2", *options)
    assert "rdma-ping-19:" in client.stdout
    assert "mismatch" not in client.stderr
    assert "rdma-ping-19:" in server.wait(check=False).stdout
    expect_traffic(fabric, 20 * 4096, 20 * 4096)


@BOTH_LINK_LAYERS
def test_rping_over_ipv6(fabric):
    shown = fabric.run("node2", "cat", "/sys/class/infiniband/mlx5_0/ports/1/gids/0").stdout
    serve(fabric, "rping", "-s", "-a", "::", "-V", "-C", 3)
    client = fabric.run("node1", "rping", "-c", "-a", shown.strip(), "-V", "-v", "-C", 3)
    assert "rdma-ping-2:" in client.stdout
    expect_traffic(fabric, 3 * 64, 3 * 64)


def test_rping_without_a_server_is_rejected(fabric):
    client = fabric.run("node1", "rping", "-c", "-a", "node2", "-C", 1, check=False)
    assert client.returncode != 0
    assert "RDMA_CM_EVENT_REJECTED, error 8" in client.stderr


@BOTH_LINK_LAYERS
@pytest.mark.parametrize("command", [("ucmatose",), ("ucmatose", "-m"), ("udaddy",)], ids=" ".join)
def test_many_ids_exchange_messages(fabric, command):
    options = ("-c", 8, "-C", 10, "-S", 500)
    server = serve(fabric, *command, *options)
    client = fabric.run("node1", *command, *options, "-s", "node2")
    for side in (client, server.wait()):
        assert "data transfers complete" in side.stdout
        assert "return status 0" in side.stdout
    expect_traffic(fabric, 8 * 10 * 500, 8 * 10 * 500)


def test_mckey(start_fabric):
    """Both link layers at once, because mckey sleeps for three seconds."""
    command = ("stdbuf", "-oL", "mckey", "-m", "239.1.1.1", "-C", 10, "-S", 500)
    runs = []
    for layer in ("infiniband", "ethernet"):
        fabric = start_fabric("star:3", "--link-layer", layer)
        members = [fabric.start(host, *command) for host in ("node2", "node3")]
        for member in members:
            member.wait_for(lambda member=member: "joined dgid" in member.stdout, "the join")
        runs.append((fabric, [*members, fabric.start("node1", *command, "-s")]))
    for fabric, processes in runs:
        assert all("return status 0" in process.wait().stdout for process in processes)
        expect_traffic(fabric, 10 * 500)
        assert fabric.counters("node3")["received_bytes"] >= 10 * 500


@pytest.mark.parametrize(
    ("server", "client"),
    [
        (("rdma_server",), ("rdma_client",)),
        (("rdma_xserver", "-c", "r"), ("rdma_xclient", "-c", "r")),
        (("rdma_xserver", "-c", "x"), ("rdma_xclient", "-c", "x")),
    ],
    ids=["rdma_client", "rdma_xclient-rc", "rdma_xclient-xrc"],
)
def test_synchronous_endpoints(fabric, server, client):
    serving = serve(fabric, *server)
    assert "end 0" in fabric.run("node1", *client, "-s", "node2").stdout
    assert "end 0" in serving.wait().stdout
    expect_traffic(fabric, 16)


@pytest.mark.parametrize(
    ("link_layer", "program", "mode"),
    [
        ("infiniband", "rstream", "blocking"),
        ("infiniband", "rstream", "nonblocking"),
        ("infiniband", "rstream", "async"),
        ("infiniband", "rstream", "resolve"),
        ("infiniband", "riostream", "blocking"),
        ("infiniband", "riostream", "async"),
        ("ethernet", "rstream", "blocking"),
    ],
)
def test_stream_rsockets(fabric, program, mode):
    options = ("-T", mode, "-T", "verify", "-I", 3, "-C", 1 if program == "riostream" else 10)
    options += ("-S", 100_000)
    server = serve(fabric, program, *options)
    client = fabric.run("node1", program, *options, "-s", "node2")
    for side in (client, server.wait()):
        assert re.search(r"^custom ", side.stdout, re.MULTILINE), side.describe()
        assert "verification failed" not in side.stdout
    expect_traffic(fabric, 300_000, 300_000)


@BOTH_LINK_LAYERS
def test_udpong(fabric):
    fabric.start("node2", "udpong", "-b", "node2", "-T", "blocking")
    # The client repeats its first datagram until the server is there.
    client = fabric.run("node1", "udpong", "-s", "node2", "-T", "echo", "-C", 200, "-S", 512)
    assert re.search(r"^custom +512 +400 ", client.stdout, re.MULTILINE), client.describe()
    expect_traffic(fabric, 200 * 512, 200 * 512)


def test_rcopy(sandbox, fabric):
    folder = sandbox.folder("rcopy")
    content = random.Random(1).randbytes(5_000_001)
    (folder / "original").write_bytes(content)
    serve(fabric, "rcopy")
    fabric.run("node1", "rcopy", folder / "original", f"node2:{folder}/copy")
    assert (folder / "copy").read_bytes() == content
    expect_traffic(fabric, len(content))


def test_cmtime(fabric):
    serve(fabric, "cmtime")
    client = fabric.run("node1", "cmtime", "-s", "node2", "-c", 200)
    assert re.search(r"^disconnect +:", client.stdout, re.MULTILINE), client.describe()
    assert "error" not in client.stdout
    assert not client.stderr
    wait_until(lambda: fabric.status()["usage"]["queue_pairs"] == 0, "the server's clean-up")


@pytest.mark.parametrize(
    ("link_layer", "command"),
    [
        ("infiniband", ("ib_write_bw", "-q", "2")),
        ("infiniband", ("ib_read_lat",)),
        ("infiniband", ("ib_send_bw", "-c", "UD")),
        ("ethernet", ("ib_send_lat",)),
    ],
    ids=str,
)
def test_perftest(fabric, command):
    options = ("-R", "-F", "-n", 100, "-s", 1024)
    server = serve(fabric, *command, *options, env=fabric.sandbox.hasty())
    client = fabric.run("node1", *command, *options, "node2", env=fabric.sandbox.hasty())
    server.wait()
    assert re.search(r"^ 1024 +[12]00 ", client.stdout, re.MULTILINE), client.describe()
    expect_traffic(fabric, *((0, 102400) if command[0] == "ib_read_lat" else (102400, 0)))


@pytest.mark.parametrize("manager", [0, 1], ids=["by-hand", "rdma_cm"])
def test_qperf(fabric, manager):
    tests = ["rc_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_write_bw"]
    tests += [] if manager else ["uc_bw", "ud_lat", "ver_rc_fetch_add", "ver_rc_compare_swap"]
    fabric.serve("node2", 19765, "qperf")
    client = fabric.run("node1", "qperf", "node2", "-cm", manager, "-t", 1, *tests)
    results = re.findall(r"^(\w+):\n +\w+ += +[\d.]*[1-9]", client.stdout, re.MULTILINE)
    assert results == tests, client.describe()
    expect_traffic(fabric, 65536, 65536)


@pytest.mark.parametrize(
    ("link_layer", "provider", "endpoint"),
    [
        ("infiniband", "verbs", "msg"),
        ("infiniband", "verbs;ofi_rxm", "rdm"),
        ("ethernet", "verbs", "msg"),
    ],
)
def test_fi_pingpong(fabric, provider, endpoint):
    command = ("fi_pingpong", "-p", provider, "-e", endpoint, "-c", "-I", 20, "-S", 65536)
    server = fabric.serve("node2", 47592, *command)
    client = fabric.run("node1", *command, "node2")
    server.wait()
    assert re.search(r"^64k +20 +=20 ", client.stdout, re.MULTILINE), client.describe()
    expect_traffic(fabric, 20 * 65536, 20 * 65536)


# A job that is a process starts a session of its own, and would outlive the test.
FIO = ("fio", "--name=job", "--thread", "--ioengine=rdma", "--port=8998", "--bs=64k", "--size=4m")


@pytest.mark.parametrize("verb", ["write", "read"])
def test_fio(fabric, verb):
    server = serve(fabric, *FIO, "--rw=read", "--iodepth=16")
    client = fabric.run("node1", *FIO, "--rw=write", "--hostname=node2", f"--verb={verb}")
    assert "err= 0" in client.stdout
    assert "io=4096KiB" in client.stdout
    server.wait()
    expect_traffic(fabric, *((0, 4 << 20) if verb == "read" else (4 << 20, 0)))


@pytest.mark.parametrize(("sent", "status"), [("0x5a", 0), ("0xa5", 1)])
def test_fio_verifies_what_is_sent(fabric, sent, status):
    """The engine can verify only sends. The wrong pattern shows that it does. It does not wait for
    a late receiver, so every send has its receive beforehand."""
    job = (*FIO, "--verify=pattern", "--verify_state_save=0")
    server = serve(fabric, *job, "--rw=read", "--iodepth=64", "--verify_pattern=0x5a")
    sending = ("--rw=write", "--verb=send", "--do_verify=0", f"--verify_pattern={sent}")
    fabric.start("node1", *job, *sending, "--hostname=node2")
    assert server.wait(check=False).returncode == status, server.describe()
    assert ("bad pattern" in server.stderr) == bool(status), server.describe()
    expect_traffic(fabric, 65536 if status else 4 << 20)


def test_tgtd_accepts_a_connection_on_its_iser_portal(sandbox, fabric):
    environment = {"TGT_IPC_SOCKET": str(sandbox.folder("tgt") / "socket")}
    server = serve(fabric, "tgtd", "-f", "--iser", "port=3260", env=environment)
    client = fabric.run("node1", "rdmacm-iser-login", "node2")
    assert "login response" in client.stdout, server.describe()
    expect_traffic(fabric, 76, 76)
