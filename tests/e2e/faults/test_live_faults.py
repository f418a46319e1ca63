"""Faults and rates as verbs programs see them. Times have only lower bounds, which load keeps."""

import re

import pytest
from cabling import devices, save

TWO_SPINES = """\
version: 1
hosts:
  - name: node[1-2]
    adapters: [connectx-7]
switches:
  - {name: "leaf[1-2]", model: quantum-2}
  - {name: "spine[1-2]", model: quantum-2}
links:
  - {from: node1/mlx5_0, to: leaf1/1}
  - {from: node2/mlx5_0, to: leaf2/1}
  - {from: leaf1/2, to: spine1/1 TRUNK}
  - {from: leaf1/3, to: spine2/1 TRUNK}
  - {from: leaf2/2, to: spine1/2 TRUNK}
  - {from: leaf2/3, to: spine2/2 TRUNK}
"""
TYPICAL_US, AVERAGE_GBPS = 4, 3


@pytest.fixture
def two_spines(sandbox, start_fabric):
    def start(*options, trunk=""):
        file = save(sandbox, "two-spines.yaml", TWO_SPINES.replace(" TRUNK", trunk))
        return start_fabric(file, *options)

    return start


def run_case(fabric, name, **environment):
    result = fabric.run("node1", "live-faults", name, env=environment)
    assert "[  PASSED  ] 1 " in result.stdout + result.stderr, result.describe()


def figure(fabric, column, *command):
    _, client = fabric.between_hosts(*command, "-F", "--report_gbits")
    (row,) = re.findall(r"^ *\d+ +\d+ +[\d.].*", client.stdout, re.MULTILINE)
    return float(row.split()[column])


@pytest.mark.parametrize("options", [(), ("--paced",)])
@pytest.mark.parametrize(
    "name",
    [
        "port_events_follow_the_cable",
        "request_outlasts_an_outage_within_its_retries",
        "connection_is_rerouted_round_either_spine",
        "connection_fails_when_no_route_is_left",
    ],
)
def test_fault(two_spines, name, options):
    run_case(two_spines(*options), name)


def test_connection_migrates_when_its_spine_dies(two_spines):
    fabric = two_spines("--lmc", "1", "--sweep-delay", "1000s")
    one, two = (card["lid"] for card in devices(fabric).values())

    def lid_through_spine1(source, base):
        traces = {lid: fabric.run("node1", "ibtracert", source, lid) for lid in (base, base + 1)}
        (lid,) = (lid for lid, trace in traces.items() if "spine1" in trace.stdout)
        return str(lid)

    lids = {"NODE1_LID": lid_through_spine1(two, one), "NODE2_LID": lid_through_spine1(one, two)}
    run_case(fabric, "connection_migrates_when_its_spine_dies", **lids)


def test_packets_above_a_links_mtu_are_lost(two_spines):
    run_case(two_spines(trunk=", mtu: 1024"), "packets_above_a_links_mtu_are_lost")


def test_100_km_cost_half_a_millisecond_each_way(two_spines):
    fabric = two_spines("--paced", trunk=", length: 50km")
    assert figure(fabric, TYPICAL_US, "ib_send_lat", "-n", 20) >= 495
    assert figure(fabric, TYPICAL_US, "ib_read_lat", "-n", 20) >= 990


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
def test_paced_traffic_keeps_to_the_slowest_link(two_spines, tool):
    fabric = two_spines("--time-scale", "100", trunk=", width: 1x")
    assert 0 < figure(fabric, AVERAGE_GBPS, tool, "-n", 200) <= 1.02
