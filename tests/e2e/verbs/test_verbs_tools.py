"""The programs of ibverbs-utils."""

import re

import pytest
from harness import EXCHANGE_PORT

# Model: part number, then the speed of one of four lanes on InfiniBand and on Ethernet, in Gb/s.
MODELS = {
    "connectx-5": (4119, 25, 25),
    "connectx-6": (4123, 50, 50),
    "connectx-6-dx": (4125, None, 50),
    "connectx-7": (4129, 100, 100),
    "connectx-8": (4131, 200, 100),
    "connectx-9": (4133, 200, 200),
    "bluefield-3": (41692, 100, 100),
}
CARDS = [
    (model, part, layer, speed)
    for model, (part, *speeds) in MODELS.items()
    for layer, speed in zip(("InfiniBand", "Ethernet"), speeds, strict=True)
    if speed
]
PINGPONGS = [f"ibv_{kind}_pingpong" for kind in ("rc", "uc", "ud", "srq", "xsrq")]
EXCHANGES = 600  # More than the 500 receives that the programs post at a time.


def test_ibv_devices_lists_each_hosts_own_adapter(start_fabric):
    fabric = start_fabric("star:3")
    guids = set()
    for host in fabric.status()["hosts"]:
        guid = host["adapters"][0]["guid"].removeprefix("0x")
        rows = fabric.run(host["name"], "ibv_devices").stdout.splitlines()[2:]
        assert [row.split() for row in rows] == [["mlx5_0", guid]]
        guids.add(guid)
    assert len(guids) == 3


@pytest.mark.parametrize(("model", "part", "layer", "speed"), CARDS)
def test_ibv_devinfo_shows_the_card(sandbox, model, part, layer, speed):
    options = ("--adapter", model, "--link-layer", layer.lower())
    result = sandbox.run("verbena", "run", *options, "--", "ibv_devinfo", "-v")
    shown = dict(re.findall(r"^\s*(\w+):[ \t]+(.*)$", result.stdout, re.M))
    expected = {
        "hca_id": "mlx5_0",
        "vendor_id": "0x02c9",
        "vendor_part_id": str(part),
        "state": "PORT_ACTIVE (4)",
        "phys_state": "LINK_UP (5)",
        "link_layer": layer,
        "active_width": "4X (2)",
        "atomic_cap": "ATOMIC_HCA (1)",
    }
    if layer == "Ethernet":
        del expected["phys_state"]
    assert {name: shown.get(name) for name in expected} == expected
    # A release that has no active_speed_ex sees XDR as NDR, as it does on a real card.
    assert float(shown["active_speed"].split()[0]) in (speed, min(speed, 100))
    assert (shown["port_lid"] != "0") == (layer == "InfiniBand")
    assert "Verbena" in shown["fw_ver"] and "Verbena" in shown["board_id"]
    assert result.stderr == ""


def play(fabric, program, *options):
    # In ibv_xsrq_pingpong, -c is a number of clients.
    data_check = () if "xsrq" in program else ("-c",)
    for side in fabric.between_hosts(program, "-n", EXCHANGES, *data_check, *options):
        assert "invalid data" not in side.stdout
        assert re.search(f"{EXCHANGES} iters in|success", side.stdout), side.describe()
    assert fabric.counters("node1")["received_packets"] >= EXCHANGES


@pytest.mark.parametrize("program", PINGPONGS)
@pytest.mark.parametrize("waiting", [(), ("-e",)], ids=["polling", "events"])
@pytest.mark.parametrize("memory", ["auto", "copy"])
def test_pingpong(start_fabric, program, waiting, memory):
    play(start_fabric("pair", "--memory", memory), program, *waiting)


@pytest.mark.parametrize("program", PINGPONGS)
@pytest.mark.parametrize("layer", ["infiniband", "ethernet"])
def test_pingpong_by_gid(start_fabric, program, layer):
    play(start_fabric("pair", "--link-layer", layer), program, "-g", 0, "-e", "-s", 1024)


@pytest.mark.parametrize("program", PINGPONGS)
def test_pingpong_under_sanitizers(start_sanitized_fabric, program):
    play(start_sanitized_fabric("pair"), program, "-e")


@pytest.mark.parametrize(
    "options",
    ["--odp", "--iodp", "--odp --prefetch", "--ts", "--dm", "--new_send", "-s 1", "-s 100000"],
)
def test_rc_pingpong_options(fabric, options):
    play(fabric, "ibv_rc_pingpong", *options.split())


def test_xsrq_pingpong_answers_each_client_through_the_others_connections(fabric):
    server = fabric.serve("node1", EXCHANGE_PORT, "ibv_xsrq_pingpong", "-c", 3)
    clients = [fabric.start("node2", "ibv_xsrq_pingpong", "node1") for _ in range(3)]
    for side in (*clients, server):
        assert "success" in side.wait().stdout
