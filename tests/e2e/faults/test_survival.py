"""What a fabric does when its processes are killed, and when a stranger knocks."""

import os
import random
import signal
import time

import pytest
from harness import EXCHANGE_PORT, has_ended, wait_until

MIB = 1 << 20
ENDLESS = ("-F", "--run_infinitely", "-s", 2 * MIB, "-t", 4)


def start_traffic(fabric, tool="ib_write_bw"):
    env = fabric.sandbox.hasty()
    server = fabric.serve("node1", EXCHANGE_PORT, tool, *ENDLESS, env=env)
    return server, fabric.start("node2", tool, *ENDLESS, "node1", env=env)


def await_progress(fabric, host):
    def packets():
        return fabric.counters(host)["received_packets"]

    before = packets()
    wait_until(lambda: packets() > before, f"packets to reach {host}")


@pytest.mark.parametrize("memory", ["auto", "copy"])
def test_killing_at_any_moment_frees_all_and_spares_the_others(start_fabric, memory):
    fabric = start_fabric("star:4", "--memory", memory)
    endless = ("ibv_rc_pingpong", "-e", "-c", "-n", 2**31 - 1)
    bystanders = [fabric.serve("node3", EXCHANGE_PORT, *endless)]
    bystanders.append(fabric.start("node4", *endless, "node3"))
    await_progress(fabric, "node3")
    holdings, shared_bytes = fabric.holdings(), fabric.status()["usage"]["shared_bytes"]

    moments = random.Random(1)
    for turn, tool in enumerate(["ib_write_bw", "ib_read_bw", "ib_send_bw"] * 4):
        victims = list(start_traffic(fabric, tool))
        if turn % 2:  # The other turns strike during start-up.
            await_progress(fabric, "node1")
        moments.shuffle(victims)
        for victim in victims:
            time.sleep(moments.uniform(0, 0.01))
            victim.kill()
        wait_until(lambda: fabric.holdings() == holdings, "the victims' objects to be freed")

    limit = shared_bytes + MIB
    wait_until(lambda: fabric.status()["usage"]["shared_bytes"] < limit, "memory to be freed")
    await_progress(fabric, "node3")
    assert [process.returncode for process in bystanders] == [None, None]


def test_perftest_reports_a_killed_server_as_on_hardware(fabric):
    server, client = start_traffic(fabric)
    await_progress(fabric, "node1")
    server.kill()
    assert client.wait(check=False).returncode > 0
    assert "Failed status 12" in client.stderr and "syndrom 0x81" in client.stderr


def test_down_under_running_programs_leaves_nothing(sandbox, fabric):
    daemon = fabric.status()["daemon_pid"]
    _, client = start_traffic(fabric)
    await_progress(fabric, "node1")
    sandbox.run("verbena", "down", "--name", fabric.name)
    assert not fabric.folder.exists()
    wait_until(lambda: has_ended(daemon), "the daemon to end")
    assert client.wait(check=False).returncode > 0, "the ports went down, and nobody crashed"


@pytest.mark.parametrize("remedy", ["down", "up"])
def test_a_killed_daemon_stops_no_traffic_and_is_cleared_away(sandbox, fabric, remedy):
    daemon = fabric.status()["daemon_pid"]
    pingpong = ("ibv_rc_pingpong", "-e", "-c", "-n", 20000)
    server = fabric.serve("node1", EXCHANGE_PORT, *pingpong)
    client = fabric.start("node2", *pingpong, "node1")
    wait_until(lambda: fabric.counters("node1")["received_packets"] > 10, "the first exchanges")
    os.kill(daemon, signal.SIGKILL)
    client.wait()
    server.wait()

    wait_until(lambda: has_ended(daemon), "the daemon to end")
    refused = fabric.run("node1", "true", check=False)
    assert refused.returncode == 1 and "verbena down" in refused.stderr
    sandbox.run("verbena", remedy, "--name", fabric.name)
    if remedy == "up":
        assert "mlx5_0" in fabric.run("node1", "ibv_devices").stdout
    else:
        assert not fabric.folder.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
@pytest.mark.parametrize("uid", [0, 65533], ids=["root", "ordinary"])
def test_another_user_cannot_join_a_fabric(sandbox, fabric, uid):
    sandbox.runtime.chmod(0o755)  # As /dev/shm is open to all.
    inside = dict(line.split("=", 1) for line in fabric.run("node1", "env").stdout.splitlines())
    assert "PORT_ACTIVE" in sandbox.run("ibv_devinfo", env=inside).stdout

    stranger = {"user": uid, "group": uid, "cwd": "/", "check": False, "env": inside}
    for command in ("ibv_devinfo", "verbena run true", "verbena status", "verbena down"):
        result = sandbox.run(*command.split(), **stranger)
        assert result.returncode > 0 and "mlx5_0" not in result.stdout, result.describe()
    assert "PORT_ACTIVE" in fabric.run("node1", "ibv_devinfo").stdout
