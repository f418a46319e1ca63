"""Recording real programs, and replaying them in the simulator."""

import json
import random

import pytest
from cabling import save
from harness import EXCHANGE_PORT
from mpi_jobs import LAUNCH, OVER_UCX

MIB = 1 << 20
CHUNK, EVENT = 1 << 16, 40
# Starts the client once the server listens, so that both add to one trace.
BETWEEN_HOSTS = f"""
verbena run --host node1 -- "$@" >/dev/null &
until ss -Hltn "src $(hostname -i):{EXCHANGE_PORT}" | grep -q .; do kill -0 $! || exit; done
verbena run --host node2 -- "$@" node1 && wait $!
"""
FAR_APART = """\
version: 1
hosts: [{name: "node[1-2]"}]
switches: [{name: leaf1}]
links:
  - {from: node1/mlx5_0, to: leaf1/1}
  - {from: node2/mlx5_0, to: leaf1/2, length: 100km}
"""


def record(sandbox, *command, options=(), **popen):
    trace = sandbox.folder("trace") / "program.trace"
    sandbox.run("verbena", "run", "--record", trace, *options, "--", *command, **popen)
    return trace


def record_perftest(sandbox, *command):
    env = sandbox.hasty()
    return record(sandbox, "sh", "-c", BETWEEN_HOSTS, "sh", *command, "-F", env=env)


def replay(sandbox, trace, fabric="pair", *options):
    return json.loads(
        sandbox.run("verbena", "sim", fabric, "--trace", trace, "--json", *options).stdout
    )


def expect_between(result, network_us, tolerance=0.02):
    """The network alone takes `network_us`. Computing may come on top, or overlap."""
    computing_us = 2 * result["compute_us"]
    assert network_us * (1 - tolerance) <= result["time_us"], result
    assert result["time_us"] <= network_us * (1 + tolerance) + computing_us, result


@pytest.fixture(scope="module")
def ping_pong(sandbox):
    return record_perftest(sandbox, "ib_send_lat", "-n", 20)


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
def test_a_stream_takes_as_long_as_each_link_needs(sandbox, tool):
    trace = record_perftest(sandbox, tool, "-s", 4 * MIB, "-n", 50)
    degraded = "version: 1\nfaults: [{at: 0, link: node1/mlx5_0, action: degrade, rate: 100G}]\n"
    for gbps, options in (
        (400, ()),
        (400, ("--level", "flow")),
        (800, ("--adapter", "connectx-8")),
        (100, ("--scenario", save(sandbox, "degraded.yaml", degraded))),
    ):
        result = replay(sandbox, trace, "pair", *options)
        assert result["bytes_sent"] == 200 * MIB
        expect_between(result, 200 * MIB * 8 / gbps / 1e3)


def test_a_ping_pong_pays_the_cable_each_time(sandbox, ping_pong):
    result = replay(sandbox, ping_pong, save(sandbox, "far.yaml", FAR_APART))
    assert 40 * 500 <= result["time_us"] <= 80 * 505 + 2 * result["compute_us"]
    assert replay(sandbox, ping_pong)["time_us"] < result["time_us"]


def test_an_mpi_job_replays_with_the_bytes_that_crossed_the_fabric(sandbox, start_fabric):
    fabric = start_fabric("star:4")
    job = (*LAUNCH, "--host", ",".join(fabric.addresses), *OVER_UCX, "mpi-check", "collectives")
    trace = record(sandbox, *job, options=("--name", fabric.name), env={"UCX_TLS": "rc,self"})
    sent = sum(fabric.counters(host)["sent_bytes"] for host in fabric.addresses)
    seven, eight = (replay(sandbox, trace, f"dgx-{kind}:4") for kind in ("h100", "b300"))
    assert 0.95 * sent < seven["bytes_sent"] < sent
    assert seven["compute_us"] < eight["time_us"] < seven["time_us"]


def test_a_killed_programs_trace_has_what_it_sent(sandbox, fabric):
    trace = sandbox.folder("trace") / "killed.trace"
    command = ("ibv_rc_pingpong", "-e", "-s", 64, "-n", 1 << 30)
    fabric.serve("node1", EXCHANGE_PORT, *command)
    recorded = ("verbena", "run", "--host", "node2", "--record", trace, "--")
    client = fabric.start("node2", *recorded, *command, "node1")
    client.wait_for(lambda: fabric.counters("node1")["received_packets"] > 4100, "traffic")
    client.kill()
    result = replay(sandbox, trace, "pair", "--level", "flow")
    assert result["data_packets"] > 2000


def test_a_file_cut_anywhere_replays_its_whole_events(sandbox, ping_pong):
    whole = ping_pong.read_bytes()
    cut = sandbox.folder("trace") / "cut.trace"
    for length in (CHUNK + 16 + 10 * EVENT + 7, 2 * CHUNK, 2 * CHUNK + 3):
        cut.write_bytes(whole[:length])
        result = sandbox.run("verbena", "sim", "--trace", cut, "--json")
        assert "cut short" in result.stderr
        assert 0 < json.loads(result.stdout)["data_packets"] <= 20


def test_a_damaged_file_is_replayed_or_refused(sanitized_sandbox, ping_pong):
    generator = random.Random(1)
    damaged = sanitized_sandbox.folder("trace") / "damaged.trace"
    statuses = set()
    for _ in range(30):
        data = bytearray(ping_pong.read_bytes())
        for _ in range(3):
            at = generator.choice((CHUNK, 2 * CHUNK)) + generator.randrange(30 * EVENT)
            data[at] = generator.randrange(256)
        damaged.write_bytes(data)
        command = ("verbena", "sim", "--trace", damaged, "--level", "flow")
        statuses.add(sanitized_sandbox.run(*command, check=False).returncode)
    assert not sanitized_sandbox.take_reports()
    assert {0, 2} <= statuses <= {0, 1, 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"version: 1\n", "not a trace"),
        (lambda data: data[:16] + b"\2" + data[17:], "has version 2"),
        (lambda data: data[:CHUNK], "no events"),
        (lambda data: data[: CHUNK + 8] + b"\7" + data[CHUNK + 9 :], "needs 8 hosts"),
    ],
)
def test_a_refused_trace_is_named_and_leaves_the_timeline_alone(
    sandbox, ping_pong, change, message
):
    folder = sandbox.folder("trace")
    (folder / "bad.trace").write_bytes(change(ping_pong.read_bytes()))
    command = ("verbena", "sim", "--trace", "bad.trace", "--timeline", "timeline.json")
    result = sandbox.run(*command, cwd=folder, check=False)
    assert result.returncode == 2
    assert "bad.trace: " in result.stderr
    assert message in result.stderr
    assert [file.name for file in folder.iterdir()] == ["bad.trace"]


def test_the_timeline_has_a_slice_for_each_message(sandbox, ping_pong):
    file = sandbox.folder("timeline") / "timeline.json"
    result = replay(sandbox, ping_pong, "pair", "--timeline", file)
    events = json.loads(file.read_text())["traceEvents"]
    begins, ends, names = ([e for e in events if e["ph"] == phase] for phase in "beM")
    assert {event["args"]["name"] for event in names} == {"node1/mlx5_0", "node2/mlx5_0"}
    assert sum(event["name"] == "to node1/mlx5_0" for event in begins) == 20
    for begin, end in zip(begins, ends, strict=True):
        assert begin["id"] == end["id"]
        assert begin["ts"] < end["ts"] <= result["time_us"]
