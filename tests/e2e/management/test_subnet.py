"""The built-in subnet manager: addresses, routes, partitions, tenants and routers."""

import pytest
from cabling import (
    TWO_SPINES,
    devices,
    fabric_file,
    port_files,
    rping,
    save,
    verbena,
    write_between,
)

ONE, TWO, THREE = (f"node{number}/mlx5_0" for number in (1, 2, 3))
RING = ",".join(f"node{n}/mlx5_0 sw{n}/1, sw{n}/2 sw{n % 5 + 1}/3" for n in range(1, 6))


@pytest.mark.parametrize("link_layer", ["infiniband", "ethernet"])
@pytest.mark.parametrize("engine", ["fat-tree", "up-down", "min-hop"])
def test_traffic_crosses_a_fat_tree(start_fabric, engine, link_layer):
    fabric = start_fabric("fat-tree:4", "--routing", engine, "--link-layer", link_layer)
    status = fabric.status()
    assert (status["manager"]["routing"], status["credit_loop"]) == (engine, [])
    assert write_between(fabric, ONE, "node16/mlx5_0")


def test_a_large_fabric_comes_up_routed(start_fabric):
    fabric = start_fabric("fat-tree:26")
    cards = devices(fabric).values()
    assert len({card["lid"] for card in cards if card["state"] == "active"}) == 4394
    assert write_between(fabric, ONE, "node4394/mlx5_0")


def test_adapters_cabled_back_to_back_need_no_switch(start_fabric, sandbox):
    fabric = start_fabric(fabric_file(sandbox, f"{ONE} {TWO}"))
    assert [(card["lid"], card["sm_lid"]) for card in devices(fabric).values()] == [(1, 1), (2, 1)]
    assert write_between(fabric, ONE, TWO)


def test_without_a_manager_ports_stay_in_init(start_fabric):
    fabric = start_fabric("--sm", "none")
    assert port_files(fabric, "node1", "state", "phys_state", "lid") == [
        "2: INIT",
        "5: LinkUp",
        "0x0",
    ]
    assert "PORT_INIT" in fabric.run("node1", "ibv_devinfo").stdout


def test_with_lmc_a_port_answers_to_each_of_its_lids(start_fabric):
    fabric = start_fabric("--lmc", 2)
    assert port_files(fabric, "node1", "lid", "lid_mask_count") == ["0x4", "2"]
    server = fabric.run("node2", "smpquery", "nodedesc", 7)
    assert "node1 mlx5_0" in server.stdout


def test_a_service_level_without_a_lane_is_dropped(start_fabric):
    fabric = start_fabric("--sl2vl", "0,15,1,1,1,1,1,1,2,2,2,2,3,3,3,3")
    assert write_between(fabric, ONE, TWO, "--sl", 2)
    assert not write_between(fabric, ONE, TWO, "--sl", 1)


def test_a_credit_loop_is_reported_and_up_down_avoids_it(start_fabric, sandbox):
    ring = fabric_file(sandbox, RING)
    warning = sandbox.run("verbena", "run", "--fabric", ring, "--routing", "min-hop", "true").stderr
    assert "credit loop" in warning and warning.count(" -> ") == 4
    looped = start_fabric(ring, "--routing", "min-hop")
    assert len(looped.status()["credit_loop"]) == 5
    assert "Credit loop: sw" in verbena(looped, "status").stdout
    status = start_fabric(ring, "--routing", "up-down").status()
    assert (status["manager"]["routing"], status["credit_loop"]) == ("up-down", [])


def test_limited_members_talk_only_in_a_partition_where_they_are_full(start_fabric, sandbox):
    partitions = save(
        sandbox, "partitions.conf", "Default=0x7fff: ALL, SELF=full; t=0x1: ALL=full;"
    )
    fabric = start_fabric("--partitions", partitions)
    assert port_files(fabric, "node2", "pkeys/0", "pkeys/1") == ["0x7fff", "0x8001"]
    assert write_between(fabric, ONE, TWO, "--pkey_index", 1)
    assert not write_between(fabric, ONE, TWO, "--pkey_index", 0)


def test_limited_members_reach_a_full_one_and_not_each_other(start_fabric, sandbox):
    storage = {"pkey": 5, "full": ["node1"], "limited": ["node[2-3]"], "index0": True}
    fabric = start_fabric(fabric_file(sandbox, TWO_SPINES, partitions=[storage]))
    assert write_between(fabric, ONE, THREE)
    assert not write_between(fabric, TWO, THREE)
    assert "rdma-ping-2:" in rping(fabric, "node1", "node3").stdout
    assert "RDMA_CM_EVENT_ADDR_ERROR" in rping(fabric, "node2", "node3").stderr


def test_rdma_cm_takes_the_service_level_of_its_partition(start_fabric, sandbox):
    partitions = save(sandbox, "partitions.conf", "Default=0x7fff, sl=1: ALL=full;")
    lanes = ",".join("1" if level == 1 else "15" for level in range(16))
    fabric = start_fabric("--partitions", partitions, "--sl2vl", lanes)
    assert "rdma-ping-2:" in rping(fabric, "node1", "node2").stdout


def test_tenants_cannot_reach_one_another(start_fabric, sandbox):
    functions = [{"name": "red", "pkey": 0x8001}, {"name": "blue", "pkey": 0x8002}]
    hosts = [{"name": "node[1,3]", "adapters": [{"virtual_functions": functions}]}]
    cables = f"{ONE} leaf1/1, {THREE} leaf2/1, leaf1/2 leaf2/2"
    fabric = start_fabric(fabric_file(sandbox, cables, hosts=hosts))
    cards = devices(fabric)
    assert len({card["guid"] for card in cards.values()}) == 6
    assert (cards["node3/blue"]["pkeys"], cards["node3/blue"]["function_of"]) == (
        ["0x8002"],
        "mlx5_0",
    )
    assert write_between(fabric, "node1/red", "node3/red")
    assert write_between(fabric, "node1/blue", "node3/blue")
    for stranger in ("node3/blue", "node1/blue", THREE):
        assert not write_between(fabric, "node1/red", stranger)

    verbena(fabric, "link", "down", ONE)
    assert port_files(fabric, "node1", "state", device="red") == ["1: DOWN"]
    verbena(fabric, "link", "up", ONE)
    assert write_between(fabric, "node1/red", "node3/red")


def test_routers_join_subnets_and_stand_in_for_each_other(start_fabric, sandbox):
    cables = (
        f"{ONE} east/1, {TWO} west/1, east/2 router1/1, east/3 router2/1,"
        "middle/1 router1/2, middle/2 router2/2, middle/3 router3/1, west/2 router3/2"
    )
    fabric = start_fabric(fabric_file(sandbox, cables))
    assert len({card["subnet_prefix"] for card in devices(fabric).values()}) == 2
    assert "rdma-ping-2:" in rping(fabric, "node1", "node2").stdout
    verbena(fabric, "switch", "down", "router1")
    assert "rdma-ping-2:" in rping(fabric, "node1", "node2").stdout
    verbena(fabric, "switch", "down", "router2")
    assert "RDMA_CM_EVENT_ADDR_ERROR" in rping(fabric, "node1", "node2").stderr


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        ("--routing updown", "'updown' up-down min-hop"),
        ("--lmc 8", "--lmc 7"),
        ("--fabric fat-tree:12 --lmc 7", "49151 LIDs"),
        ("--sl2vl 0,1,2", "--sl2vl 16"),
        ("--sl2vl 0,1,2,3,4,0,0,0,0,0,0,0,0,0,0,0", "level 4"),
        ("--sweep-delay 5", "--sweep-delay"),
        ("--time-scale 0", "--time-scale '0'"),
        ("--time-scale nan", "--time-scale"),
        ("--sm none --lmc 1", "--lmc built-in"),
        ("--sm none --link-layer ethernet", "Ethernet"),
        ("--lmc 1 --link-layer ethernet", "--lmc Ethernet"),
        ("--partitions absent.conf", "absent.conf"),
    ],
)
def test_a_bad_option_is_refused_and_leaves_nothing(sandbox, line, mentions):
    runtime = sandbox.folder("runtime")
    command = ("verbena", "run", *line.split(), "true")
    result = sandbox.run(*command, check=False, env={"VERBENA_RUNTIME_DIR": str(runtime)})
    assert result.returncode == 2, result.describe()
    assert all(word in result.stderr for word in mentions.split()), result.stderr
    assert not any(runtime.iterdir())


def test_joining_a_fabric_cannot_change_its_settings(start_fabric):
    fabric = start_fabric("--lmc", 1, "--time-scale", 100)
    join = ("verbena", "run", "--name", fabric.name)
    fabric.sandbox.run(*join, "--lmc", 1, "--paced", "--time-scale", "1e2", "true")
    for option in ("--lmc=2", "--time-scale=10", "--sm=none", "--routing=min-hop"):
        result = fabric.sandbox.run(*join, option, "true", check=False)
        assert result.returncode == 2 and "already up" in result.stderr
