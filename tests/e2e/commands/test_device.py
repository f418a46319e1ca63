"""`verbena device`: firmware, and the link type."""

import json
import shutil

import pytest
from harness import EXCHANGE_PORT, REPOSITORY

PINGPONG = ("ibv_rc_pingpong", "-e", "-c", "-n", "10")


def device(fabric, *words, **options):
    return fabric.sandbox.run("verbena", "device", *words, "--name", fabric.name, **options)


def card(fabric, name="node1/mlx5_0"):
    (found,) = json.loads(device(fabric, "query", name, "--json").stdout)["devices"]
    return found


def switch(fabric, host, link_type):
    device(fabric, "set", f"{host}/mlx5_0", f"LINK_TYPE_P1={link_type}")
    return device(fabric, "reset", f"{host}/mlx5_0").stderr


def devinfo(fabric, host="node1", name="mlx5_0"):
    lines = fabric.run(host, "ibv_devinfo", "-d", name).stdout.splitlines()
    fields = dict(line.split()[:2] for line in lines if len(line.split()) > 1)
    return fields["link_layer:"], fields["state:"], int(fields["port_lid:"])


def example(sandbox, name):
    return shutil.copy(REPOSITORY / "examples/fabrics" / name, sandbox.folder("fabric"))


def test_query_agrees_with_verbs(fabric):
    found, shown = card(fabric), fabric.run("node1", "ibv_devinfo").stdout
    assert found["firmware"] in shown and found["board_id"] in shown
    assert found["ports"] == [
        {"number": 1, "device": "mlx5_0", "link_layer": "infiniband", "state": "active"}
        | {"link_up": True, "rate_gbps": 400, "lanes": 4, "peer": "leaf1/1", "obstacle": None}
    ]
    text = device(fabric, "query").stdout
    assert text.count("infiniband, active, 400 Gb/s on 4 lanes") == 2


def test_a_port_that_leaves_its_switchs_layer_has_no_link(fabric):
    before = devinfo(fabric)
    assert "device reset" in device(fabric, "set", "node1/mlx5_0", "link_type_p1=2").stderr
    setting = card(fabric)["configuration"]["LINK_TYPE_P1"]
    assert (setting["current"], setting["next"], devinfo(fabric)) == ("IB(1)", "ETH(2)", before)

    assert "the far end speaks InfiniBand" in device(fabric, "reset", "node1/mlx5_0").stderr
    fabric.sandbox.run("verbena", "link", "up", "node1/mlx5_0", "--name", fabric.name)
    assert devinfo(fabric) == ("Ethernet", "PORT_DOWN", 0)
    assert devinfo(fabric, "node2")[:2] == ("InfiniBand", "PORT_ACTIVE")
    script = "cat /sys/class/infiniband/mlx5_0/ports/1/link_layer; ibstat; ip link show ib0"
    shown = fabric.run("node1", "sh", "-ec", script).stdout
    assert shown.startswith("Ethernet\n") and "layer: Ethernet" in shown and "link/ether" in shown

    assert switch(fabric, "node1", "IB") == ""
    assert devinfo(fabric) == before
    fabric.between_hosts(*PINGPONG)


@pytest.mark.parametrize("start", ["infiniband", "ethernet"])
def test_traffic_follows_two_cards_that_both_change(sandbox, start_fabric, start):
    fabric = start_fabric(example(sandbox, "back-to-back.yaml"), "--link-layer", start)
    gids = ("sh", "-c", "ls /sys/class/infiniband/mlx5_0/ports/1/gids | wc -l")
    for link_type in ["ETH", "IB"] if start == "infiniband" else ["IB", "ETH"]:
        assert "has no link" in switch(fabric, "node1", link_type)
        assert devinfo(fabric, "node2")[1] == "PORT_DOWN"
        assert switch(fabric, "node2", link_type) == ""
        seen = devinfo(fabric), card(fabric)["ports"][0]["rate_gbps"]
        if link_type == "ETH":
            assert seen == (("Ethernet", "PORT_ACTIVE", 0), 400)
            _, client = fabric.between_hosts(*PINGPONG, "-g", "3")
            assert f"GID ::ffff:{fabric.addresses['node1']}" in client.stdout
            fabric.between_hosts(*PINGPONG, "-g", "1")
        else:
            assert seen == (("InfiniBand", "PORT_ACTIVE", 1), 800)
            fabric.between_hosts(*PINGPONG, "-g", "0")
        assert int(fabric.run("node1", *gids).stdout) == (255 if link_type == "ETH" else 8)


def test_virtual_functions_follow_their_card(sandbox, start_fabric):
    fabric = start_fabric(example(sandbox, "tenants.yaml"))
    assert card(fabric)["configuration"]["NUM_OF_VFS"]["current"] == "2"
    assert "virtual function" in device(fabric, "reset", "node1/mlx5_1", check=False).stderr
    switch(fabric, "node1", "ETH")
    assert devinfo(fabric, name="mlx5_1") == ("Ethernet", "PORT_DOWN", 0)
    switch(fabric, "node1", "IB")
    fabric.between_hosts(*PINGPONG, "-d", "mlx5_1")


def test_a_card_in_use_is_not_reset(fabric):
    fabric.serve("node1", EXCHANGE_PORT, *PINGPONG)
    refused = device(fabric, "reset", "node1/mlx5_0", check=False)
    assert refused.returncode == 1 and "a program on node1" in refused.stderr
    device(fabric, "reset", "node2/mlx5_0")
    fabric.run("node2", *PINGPONG, "node1")


def test_what_cannot_be_set_is_refused_whole(start_fabric):
    fabric = start_fabric("--adapter", "connectx-6-dx")
    before = card(fabric)
    assert not before["configuration"]["LINK_TYPE_P1"]["writable"]
    for words, status, message in [
        ("set node1/mlx5_0 LINK_TYPE_P1=IB", 1, "ConnectX-6 Dx does not support the link type IB"),
        ("set node1/mlx5_0 NUM_OF_VFS=4", 1, "read-only"),
        ("set node1/mlx5_0 LINK_TYPE_P2=2", 2, "no setting 'LINK_TYPE_P2'"),
        ("set node1/mlx5_0 LINK_TYPE_P1=3", 2, "link type '3'"),
        ("set node1/mlx5_0 LINK_TYPE_P1", 2, "needs a value"),
        ("set node1/mlx5_0", 2, "needs a device and a setting"),
        ("reset leaf1/1", 2, "host 'leaf1'"),
        ("query node1", 2, "as in node1/mlx5_0"),
        ("flash", 2, "action 'flash'"),
    ]:
        refused = device(fabric, *words.split(), check=False)
        assert (refused.returncode, message in refused.stderr) == (status, True), refused.describe()
    assert card(fabric) == before
