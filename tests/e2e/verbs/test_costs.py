"""What operations and idleness cost, counted in system calls, allocations, wakings and bytes."""

import re
import time
from pathlib import Path

import pytest
from harness import EXCHANGE_PORT, wait_until

FEW, MANY = 100, 4100
# Setting up varies a little from run to run; a cost for each operation would add thousands.
SLACK = 100
CASES = [
    *(f"ib_{verb}_bw -s {size}" for verb in ("write", "read", "send") for size in (8, 65536)),
    "ib_atomic_bw",
    # At a power of two, a receive would end in the partial page that is never mapped.
    "ib_send_bw -s 1200 -c UD",
]


def command(case, iterations):
    # With a receive posted for every send, no retry timer is ever set.
    receives = ("-r", MANY) if "send" in case else ()
    return (*case.split(), "-F", "-n", iterations, *receives)


def system_calls(fabric, case, iterations):
    fabric.run("node2", "ls", "/sys/class/infiniband/")  # A host's /sys is made on first use.
    env = fabric.sandbox.preloading("hasty_clock")
    server = fabric.serve("node1", EXCHANGE_PORT, *command(case, iterations), env=env)
    # These two are how a poller gives way on a loaded machine.
    strace = ("strace", "-fc", "-e", "trace=!sched_yield,getrusage")
    client = fabric.run("node2", *strace, *command(case, iterations), "node1", env=env)
    server.wait()
    return int(client.stderr.splitlines()[-1].split()[3])


@pytest.fixture
def tracing(sandbox):
    if sandbox.run("strace", "true", check=False).returncode != 0:
        pytest.skip("this machine does not let users trace their processes")


@pytest.mark.parametrize("case", CASES)
def test_no_system_call_for_each_operation_on_mapped_memory(tracing, fabric, case):
    assert system_calls(fabric, case, MANY) - system_calls(fabric, case, FEW) < SLACK


def test_copy_mode_makes_one_system_call_for_each_write(tracing, start_fabric):
    fabric = start_fabric("pair", "--memory", "copy")
    few, many = (system_calls(fabric, "ib_write_bw -s 4096", count) for count in (FEW, MANY))
    assert many - few == pytest.approx(MANY - FEW, abs=SLACK)


@pytest.mark.parametrize("case", CASES)
def test_no_allocation_for_each_operation(fabric, case):
    def allocations(iterations):
        env = fabric.sandbox.preloading("hasty_clock", "count_allocations")
        sides = fabric.between_hosts(*command(case, iterations), env=env)
        return sum(int(re.findall(r"allocations: (\d+)", side.stderr)[-1]) for side in sides)

    few = allocations(FEW)
    assert few > 0
    assert allocations(MANY) - few < SLACK


def activity(pids):
    """How often the processes' threads have slept, and the clock ticks that they have used."""
    tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return [
        (
            re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text()),
            (task / "stat").read_text().rpartition(")")[2].split()[11:13],
        )
        for task in tasks
    ]


def test_an_idle_fabric_never_wakes_and_is_small(fabric):
    fabric.between_hosts("ibv_rc_pingpong", "-e", "-s", 1 << 20, "-n", 10)
    member = fabric.serve("node1", EXCHANGE_PORT, "ibv_rc_pingpong")
    status = fabric.status()
    pids = [status["daemon_pid"], member.pid]

    def rests_for_two_seconds():
        before = activity(pids)
        time.sleep(2)
        return activity(pids) == before

    wait_until(rests_for_two_seconds, "the daemon and a waiting member to rest", timeout=10)
    resident = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pids[0]}/status").read_text())
    files = sum(path.lstat().st_blocks * 512 for path in fabric.folder.rglob("*"))
    assert int(resident[1]) * 1024 + status["usage"]["shared_bytes"] + files < 10 << 20
