"""`verbena link`, `switch` and `scenario`, and a job that runs through them."""

import os
import signal

import pytest
from cabling import TWO_SPINES, devices, fabric_file, port_files, save, verbena, write_between
from harness import wait_until
from mpi_jobs import CollectiveLoop

ONE, TWO, THREE, FOUR = (f"node{number}/mlx5_0" for number in (1, 2, 3, 4))
HOSTS = ("node1", "node2", "node3", "node4")


@pytest.fixture
def two_spines(sandbox):
    return fabric_file(sandbox, TWO_SPINES)


def all_active(fabric):
    return all(card["state"] == "active" for card in devices(fabric).values())


@pytest.mark.parametrize(
    ("link_layer", "unlinked"), [("infiniband", "2: Polling"), ("ethernet", "3: Disabled")]
)
def test_a_cable_is_pulled_at_either_end_and_put_back(start_fabric, link_layer, unlinked):
    fabric = start_fabric("--link-layer", link_layer)
    before = devices(fabric)[TWO]
    verbena(fabric, "link", "down", before["peer"])
    assert port_files(fabric, "node2", "state", "phys_state") == ["1: DOWN", unlinked]
    (link,) = fabric.status()["faulty_links"]
    assert (link["from"], link["to"], link["fault"]) == (TWO, before["peer"], "down")
    verbena(fabric, "link", "up", TWO)
    assert devices(fabric)[TWO] == before
    assert port_files(fabric, "node2", "counters/link_downed") == ["1"]
    assert write_between(fabric, ONE, TWO)


@pytest.mark.parametrize(
    ("rate", "shown"),
    [
        ("100", "100 Gb/sec (4X EDR)"),
        ("1x", "100 Gb/sec (1X NDR)"),
        ("1xSDR", "2.5 Gb/sec (1X SDR)"),
    ],
)
def test_a_degraded_link_stays_up_at_the_lower_rate(fabric, rate, shown):
    verbena(fabric, "link", "degrade", ONE, "--rate", rate)
    assert port_files(fabric, "node1", "rate", "counters/link_downed") == [shown, "0"]
    assert f"degraded to {shown.split()[0]} Gb/s" in verbena(fabric, "status").stdout
    verbena(fabric, "link", "up", ONE)
    assert port_files(fabric, "node1", "rate") == ["400 Gb/sec (4X NDR)"]
    assert fabric.status()["faulty_links"] == []


def test_a_link_flaps_as_often_as_asked(fabric):
    verbena(fabric, "link", "flap", ONE, "--count", 5, "--down", "1ms", "--up", "1ms")
    assert port_files(fabric, "node1", "counters/link_downed", "state") == ["5", "4: ACTIVE"]


def test_an_interrupted_flap_leaves_the_link_up(fabric):
    flapping = fabric.start("node2", "verbena", "link", "flap", ONE, "--down", "1h")
    flapping.wait_for(lambda: not all_active(fabric), "the link to go down")
    os.kill(flapping.pid, signal.SIGINT)
    flapping.wait()
    assert all_active(fabric)


def test_until_the_sweep_packets_follow_the_old_routes(start_fabric, two_spines):
    fabric = start_fabric(two_spines, "--sweep-delay", "1h")
    verbena(fabric, "switch", "down", "spine1", "--no-wait")
    assert fabric.status()["manager"]["sweep_due"]
    assert not write_between(fabric, ONE, THREE)
    assert write_between(fabric, TWO, FOUR)


def test_a_sweep_moves_only_the_entries_of_a_dead_link(start_fabric, two_spines):
    fabric = start_fabric(two_spines)
    verbena(fabric, "link", "down", FOUR)
    manager = fabric.status()["manager"]
    assert (manager["sweeps"], manager["moved_entries"]) == (2, 4)  # One LID in four switches.


def test_another_switch_takes_over_from_the_manager_s(start_fabric, two_spines):
    fabric = start_fabric(two_spines)
    lids = {switch["name"]: switch["lid"] for switch in fabric.status()["switches"]}
    assert devices(fabric)[THREE]["sm_lid"] == lids["leaf1"]
    verbena(fabric, "switch", "down", "leaf1")
    assert "Fault: leaf1 is down" in verbena(fabric, "status").stdout
    cards = devices(fabric)
    assert (cards[ONE]["state"], cards[THREE]["sm_lid"]) == ("down", lids["leaf2"])
    assert "SMINFO_MASTER" in fabric.run("node3", "sminfo").stdout
    verbena(fabric, "switch", "up", "leaf1")
    assert write_between(fabric, ONE, THREE)


SCENARIO = """version: 1
faults:
  - {at: 30ms, switch: spine2, action: down}
  - {at: 0, link: node1/mlx5_0, action: flap, count: 2, down: 2ms}
  - {at: 20ms, link: leaf2/3, action: degrade, rate: 2x}
"""


def check_scenario_s_end(fabric):
    status = fabric.status()
    assert [s["name"] for s in status["switches"] if s["state"] == "down"] == ["spine2"]
    assert [(link["from"], link["rate_gbps"]) for link in status["faulty_links"]] == [
        ("leaf2/3", 200)
    ]
    assert port_files(fabric, "node1", "counters/link_downed") == ["2"]


def test_a_scenario_plays_on_a_running_fabric(start_fabric, sandbox, two_spines):
    fabric = start_fabric(two_spines)
    lines = verbena(fabric, "scenario", save(sandbox, "s.yaml", SCENARIO)).stdout.splitlines()
    assert (len(lines), lines[-1]) == (6, "0.030 s: switch down spine2")
    check_scenario_s_end(fabric)


def test_a_scenario_plays_from_a_fabric_s_start(start_fabric, sandbox, two_spines):
    fabric = start_fabric(two_spines, "--scenario", save(sandbox, "s.yaml", SCENARIO))
    wait_until(lambda: "spine2 is down" in verbena(fabric, "status").stdout, "the last fault")
    check_scenario_s_end(fabric)


def test_a_mistake_is_refused_and_changes_nothing(start_fabric, sandbox, two_spines):
    fabric = start_fabric(two_spines)
    late_mistake = save(sandbox, "s.yaml", SCENARIO + "  - {at: 1s, switch: spine3, action: down}")
    for line, mentions in [
        ("link down", "action port"),
        (f"link dwon {ONE}", "'dwon' down degrade"),
        ("link down node9/mlx5_0", "node9"),
        ("link down leaf1/9", "leaf1/9 cable"),
        (f"link down {ONE} {TWO}", TWO),
        (f"link down {ONE} --rate 100", "--rate degrade"),
        (f"link degrade {ONE}", "--rate"),
        (f"link degrade {ONE} --rate 800", "800"),
        (f"link flap {ONE} --count 0", "--count"),
        (f"link flap {ONE} --down soon", "--down soon"),
        ("switch down node1", "node1 leaf1"),
        ("switch off leaf1", "'off' down up"),
        (f"scenario {late_mistake}", "s.yaml:6 spine3"),
    ]:
        result = verbena(fabric, *line.split(), check=False)
        assert (result.returncode, result.stdout) == (2, ""), result.describe()
        assert all(word in result.stderr for word in mentions.split()), result.describe()
    status = fabric.status()
    assert (status["manager"]["sweeps"], status["faulty_links"]) == (1, [])


def run_job_while_spines_die(fabric, await_spine):
    """Each spine dies in turn, so whichever the job uses fails under it."""
    loop = CollectiveLoop(fabric, HOSTS)
    for spine in ("spine1", "spine2"):
        verbena(fabric, "switch", "down", spine)
        loop.wait_for_progress()
        verbena(fabric, "switch", "up", spine)
        await_spine()
    loop.finish()


@pytest.mark.parametrize("link_layer", ["infiniband", "ethernet"])
def test_an_mpi_job_is_right_though_spines_die_under_it(start_fabric, two_spines, link_layer):
    fabric = start_fabric(two_spines, "--link-layer", link_layer, "--sweep-delay", "100ms")
    run_job_while_spines_die(fabric, lambda: None)


def test_an_mpi_job_is_right_though_spines_die_under_opensm(start_fabric, sandbox, two_spines):
    fabric = start_fabric(two_spines, "--sm", "none")
    folder = sandbox.folder("opensm")
    places = {"OSM_CACHE_DIR": str(folder), "OSM_TMP_DIR": str(folder)}
    opensm = fabric.start("node1", "opensm", "-f", folder / "log", env=places)
    opensm.wait_for(lambda: all_active(fabric), "active ports")

    def all_links_active():
        return fabric.run("node1", "iblinkinfo", check=False).stdout.count("Active/") == 16

    run_job_while_spines_die(fabric, lambda: opensm.wait_for(all_links_active, "the spine's links"))
