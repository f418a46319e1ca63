"""Debian's OpenSM as the manager of a fabric that was started with `--sm none`."""

import re

from harness import EXCHANGE_PORT, wait_until
from management import (
    adapters,
    await_log,
    await_reachable,
    counters,
    fault,
    lids,
    managed,
    records,
    start_opensm,
    traced,
)
from mpi_jobs import CollectiveLoop

PINGPONG = ("ibv_rc_pingpong", "-n", 10)


def test_ports_stay_in_init_until_opensm_has_run(start_fabric):
    fabric = start_fabric("pair", "--sm", "none")
    before = fabric.run("node2", "ibstat").stdout
    assert all(line in before for line in ("State: Initializing", "LinkUp", "Base lid: 0"))
    assert "node1 mlx5_0" in fabric.run("node2", "ibhosts").stdout

    log = start_opensm(fabric, "node1", "--once").wait().log.read_text()
    assert "SUBNET UP" in log
    assert "ERR" not in log
    ports = [(own["state"], own["rate_gbps"]) for own in adapters(fabric).values()]
    assert ports == [("active", 400)] * 2
    fabric.between_hosts(*PINGPONG)


def test_a_standby_takes_over_when_the_master_is_killed(start_fabric):
    fabric = start_fabric("star:3", "--sm", "none")
    master = await_log(start_opensm(fabric, "node1", "--priority", 5), "SUBNET UP")
    standby = start_opensm(fabric, "node2", settings="sminfo_polling_timeout 100")
    await_log(standby, "Entering STANDBY state")
    before = lids(fabric)
    assert f"sm lid {before['node1']} " in fabric.run("node3", "sminfo").stdout

    fabric.start("node3", "mckey", "-m", "239.1.2.3", "-b", fabric.addresses["node3"])

    def has_group():
        return "::f01:203" in fabric.run("node2", "saquery", "-g", check=False).stdout

    wait_until(has_group, "the join")

    master.kill()
    await_log(standby, "SUBNET UP")
    assert re.search(rf"sm lid {before['node2']} .*MASTER", fabric.run("node3", "sminfo").stdout)
    assert lids(fabric) == before
    wait_until(has_group, "the port to join again")
    fault(fabric, "link", "down", "node3/mlx5_0")
    fault(fabric, "link", "up", "node3/mlx5_0")
    await_reachable(fabric, "node3")


def test_opensm_stands_by_for_the_built_in_manager(fabric):
    await_log(start_opensm(fabric, "node1"), "Entering STANDBY state")
    assert "priority 15 state 3" in fabric.run("node2", "sminfo").stdout


def test_a_wrong_table_loses_packets(start_fabric):
    fabric = start_fabric("star:3", "--sm", "none")
    start_opensm(fabric, "node1", "--once").wait()
    lid = lids(fabric)
    table = fabric.run("node1", "ibroute", lid["leaf1"]).stdout
    wrong = fabric.sandbox.folder("tables") / "wrong"
    wrong.write_text(table.replace(f"0x{lid['node3']:04x} 003", f"0x{lid['node3']:04x} 009"))
    start_opensm(fabric, "node1", "--once", "-R", "file", "-U", wrong).wait()

    fabric.between_hosts(*PINGPONG)
    fabric.serve("node3", EXCHANGE_PORT, *PINGPONG)
    client = fabric.run("node2", *PINGPONG, "node3", check=False)
    assert "transport retry counter exceeded" in client.stderr
    assert counters(fabric, lid["leaf1"], 9)["PortXmitDiscards"] > 0


def test_partitions_and_lmc_reach_the_ports(start_fabric):
    fabric = start_fabric("star:3", "--sm", "none")
    guids = {host: own["guid"] for host, own in adapters(fabric).items()}
    partitions = fabric.sandbox.folder("partitions") / "partitions.conf"
    partitions.write_text(
        "Default=0x7fff : ALL=limited, SELF=full;\n"
        f"red=0x10 : {guids['node1']}=full, {guids['node2']}=full;\n"
    )
    await_log(start_opensm(fabric, "node3", "-P", partitions, "--lmc", 2), "SUBNET UP")
    pkeys = [f"/sys/class/infiniband/mlx5_0/ports/1/pkeys/{index}" for index in range(2)]
    assert sorted(fabric.run("node1", "cat", *pkeys).stdout.split()) == ["0x7fff", "0x8010"]
    ends = ("--sgid-to-dgid", "fe80::2:c903:0:1-fe80::2:c903:0:2")
    paths = records(fabric.run("node1", "saquery", *ends).stdout)
    assert len({path["dlid"] for path in paths}) == 4
    assert {path["pkey"] for path in paths} == {"0x8010"}


def test_opensm_makes_up_a_group_for_a_wildcard_join(start_fabric):
    fabric = managed(start_fabric, "opensm", "pair")
    member = fabric.start("node2", "mckey", "-m", "0.0.0.0", "-b", fabric.addresses["node2"])
    member.wait_for(lambda: "ff12:a01b:" in fabric.run("node1", "saquery", "-g").stdout, "a group")


def test_an_mpi_job_survives_the_death_of_a_spine(start_fabric):
    fabric = managed(start_fabric, "opensm", "fat-tree:4")
    lid = lids(fabric)

    def spine_in_use():
        return traced(fabric, lid["node1"], lid["node3"])[1][1]

    loop = CollectiveLoop(fabric, ["node1", "node3", "node9"])
    spine = spine_in_use()
    fault(fabric, "switch", "down", spine)
    await_log(fabric.opensm, "SUBNET UP", 2)
    loop.wait_for_progress()
    assert spine_in_use() != spine

    fault(fabric, "switch", "up", spine)
    wait_until(lambda: lids(fabric).get(spine) == lid[spine], "the spine's return")
    loop.wait_for_progress()
    loop.finish()
