"""Fabrics inside a container, and between containers that share only the fabric's folder."""

import json
import signal

import pytest
from containers import container, installed, require_containers, sharing_fabrics, stop_with
from harness import EXCHANGE_PORT, wait_until

# It checks what it receives. The last page of each message is a partial one, which is copied.
PINGPONG = "ibv_rc_pingpong -e -c -s 70000 -n 20"
SERVE = f"""verbena run --name shared -- {PINGPONG} &
until grep -q ':{EXCHANGE_PORT:04X} 0*:0000 0A' /proc/net/tcp; do kill -0 $!; sleep 0.01; done
"""


@pytest.fixture(autouse=True, scope="module")
def _allowed(sandbox):
    require_containers(sandbox)


def start_inside(fabric, host, *command, settings=()):
    words = container(fabric.sandbox, *sharing_fabrics(fabric.sandbox), *settings)
    return stop_with(
        fabric,
        fabric.sandbox.start(
            *words, "verbena", "run", "--name", fabric.name, "--host", host, "--", *command
        ),
    )


def expect_pingpong(*ends):
    for end in ends:
        assert "2800000 bytes in" in end.wait().stdout
        assert "invalid data" not in end.stdout


@pytest.mark.parametrize("option", ["--memory=auto", "--memory=copy", "--path=packet"])
def test_a_whole_fabric_runs_in_one_container(sandbox, option):
    script = f"""verbena up --name shared {option}; {SERVE}
        verbena run --name shared --host node2 -- {PINGPONG} node1; wait $!
        verbena down --name shared; ls -A /dev/shm | wc -l"""
    whole = sandbox.run(*container(sandbox, *installed(sandbox)), "sh", "-ec", script)
    expect_pingpong(whole)
    assert whole.stdout.endswith("\n0\n")


def test_regions_may_be_larger_than_dev_shm(sandbox):
    program = """
import pyverbs.device, pyverbs.pd, pyverbs.mr
region = pyverbs.mr.MR(pyverbs.pd.PD(pyverbs.device.Context(name="mlx5_0")), 80 << 20, 7)
for offset in range(0, 80 << 20, 4096):
    region.write("x", 1, offset)
import subprocess; subprocess.run(["verbena", "status", "--json"])"""
    words = container(sandbox, *installed(sandbox))
    status = sandbox.run(*words, "verbena", "run", "--", "/usr/bin/python3", "-c", program)
    assert json.loads(status.stdout)["usage"]["shared_bytes"] > 64 << 20


def test_one_container_joins_the_fabric_that_another_started(sandbox):
    words = container(sandbox, *sharing_fabrics(sandbox))
    script = f"verbena up --name shared; {SERVE} echo ready; wait $!; verbena down --name shared"
    first = sandbox.start(*words, "sh", "-ec", script)
    try:
        first.wait_for(lambda: "ready" in first.stdout, "the server")
        joining = f"verbena run --name shared --host node2 -- {PINGPONG} node1"
        expect_pingpong(sandbox.run(*words, *joining.split()), first)
    finally:
        first.kill()


@pytest.mark.parametrize("seccomp", [True, False], ids=["seccomp", "unconfined"])
def test_equal_process_ids_do_not_confuse_the_copies(start_fabric, sandbox, seccomp):
    """Each end is process 2, so a copy by process id would land in the sender."""
    fabric = start_fabric("--memory", "copy")
    words = container(sandbox, *sharing_fabrics(sandbox))[: None if seccomp else -1]
    prefix = (*words, "verbena", "run", "--name", fabric.name, "--host")
    command = ("--", "sh", "-c", f'echo pid $$; exec {PINGPONG} "$@"', "-")
    server = stop_with(fabric, sandbox.start(*prefix, "node1", *command))
    server.wait_for(lambda: fabric.is_listening("node1", EXCHANGE_PORT), "the server")
    client = sandbox.run(*prefix, "node2", *command, "node1")
    expect_pingpong(client, server)
    assert server.stdout.splitlines()[0] == client.stdout.splitlines()[0] == "pid 2"
    assert fabric.status()["usage"]["moved_bytes"]["copy"] >= 2800000


def start_rping(fabric, *options):
    server = start_inside(fabric, "node1", "rping", "-s", "-a", "0.0.0.0", "-V", *options)
    before = set(fabric.folder.iterdir())
    server.wait_for(
        lambda: any(path.is_socket() for path in set(fabric.folder.iterdir()) - before), "rping"
    )
    return server, start_inside(fabric, "node2", "rping", "-c", "-a", "node1", "-Vv", *options)


def test_rdma_cm_connects_two_containers(fabric):
    server, client = start_rping(fabric, "-C", 5, "-S", 5000)
    assert client.wait().stdout.count("ping data: rdma-ping-") == 5
    server.wait()


def test_a_killed_container_leaves_nothing_behind(fabric):
    server, client = start_rping(fabric)
    client.wait_for(lambda: "rdma-ping-1" in client.stdout, "traffic")
    server.popen.send_signal(signal.SIGKILL)
    assert "DISCONNECT" in client.wait(check=False).stderr or "status" in client.stderr
    wait_until(lambda: not fabric.holdings(), "the clean-up")


@pytest.mark.outside
@pytest.mark.parametrize(
    "command",
    [
        "ib_write_bw -F -n 200",
        "ib_read_lat -F -n 200",
        "ib_atomic_bw -F -n 200",
        "ucx_perftest -t tag_bw -s 300000 -n 200 -w 1 -p 18515",
    ],
)
def test_benchmarks_run_between_containers(fabric, command):
    words = ("env", "UCX_TLS=rc", *command.split())
    server = start_inside(fabric, "node1", *words)
    server.wait_for(lambda: fabric.is_listening("node1", EXCHANGE_PORT), "the server")
    start_inside(fabric, "node2", *words, "node1").wait()
    server.wait()
    assert fabric.counters("node1")["received_packets"] >= 200


def test_management_datagrams_leave_a_container(fabric):
    found = start_inside(fabric, "node1", "ibnetdiscover").wait().stdout
    assert '"node2 mlx5_0"' in found


SOCKETS = """
import os, select, socket as s
listener, client, loop = s.socket(s.AF_INET6), s.socket(), select.epoll()
listener.setsockopt(s.SOL_SOCKET, s.SO_REUSEADDR, 1)
listener.setsockopt(s.SOL_SOCKET, s.SO_RCVBUF, 30000)
listener.setblocking(False)
loop.register(listener, select.EPOLLIN)
listener.bind(("::", 7000))
listener.listen()
assert listener.getsockopt(s.SOL_SOCKET, s.SO_REUSEADDR) == 1
assert listener.getsockopt(s.SOL_SOCKET, s.SO_RCVBUF) == 60000
assert not os.get_blocking(listener.fileno()) and not listener.get_inheritable()
client.connect(("localhost", 7000))
assert loop.poll(60) == [(listener.fileno(), select.EPOLLIN)]
datagrams = s.socket(s.AF_INET, s.SOCK_DGRAM)
datagrams.bind(("", 7001))
datagrams.setsockopt(s.SOL_SOCKET, s.SO_BINDTODEVICE, b"ib0")
try:
    datagrams.setsockopt(s.SOL_SOCKET, s.SO_BINDTODEVICE, b"")
except PermissionError:
    print("confined", flush=True)
print(*datagrams.recvfrom(99))
"""


def test_borrowed_sockets_keep_their_settings_and_stay_on_loopback(fabric):
    server = start_inside(fabric, "node1", "/usr/bin/python3", "-Ic", SOCKETS)
    server.wait_for(lambda: "confined" in server.stdout, "the sockets")
    start_inside(fabric, "node2", "bash", "-c", "printf hello > /dev/udp/node1/7001").wait()
    assert f"b'hello' ('{fabric.addresses['node2']}'," in server.wait().stdout


def test_a_container_can_keep_its_own_sockets(fabric):
    program = (
        "import socket; s = socket.create_server(('', 7000)); print(open('/proc/net/tcp').read())"
    )
    settings = ("--setenv", "VERBENA_OWN_SOCKETS", "1")
    table = start_inside(fabric, "node1", "/usr/bin/python3", "-Ic", program, settings=settings)
    assert f" 00000000:{7000:04X} " in table.wait().stdout
