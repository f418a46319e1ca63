"""The simulator's links, switches and transport, against closed forms."""

import csv

import pytest
from pytest import approx
from simulator import (
    EXAMPLES,
    LEAF_SPINE,
    LEVELS,
    LINK_BYTES_PER_US,
    MIB,
    MTU,
    refusal,
    scenario,
    simulate,
    wire_us,
    write,
)

ONE_MESSAGE = "--workload stream --count 1 --routing static"
INCAST = "star:9 --workload incast --size 4MiB --routing static"
ETHERNET = "--link-layer ethernet"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("link_layer", "switch_us"), [("infiniband", 0.24), ("ethernet", 0.6)])
def test_one_flow_takes_its_serialization_and_the_delays(level, link_layer, switch_us):
    options = f"--size 1MiB --host-model ideal --link-layer {link_layer} --level {level}"
    result = simulate("pair", ONE_MESSAGE, options)
    cables_us = 2 * 0.025
    expected_us = wire_us(MIB + MTU, link_layer) + cables_us + switch_us
    assert result["time_us"] == approx(expected_us, abs=0.001)
    assert (result["data_packets"], result["bytes_sent"]) == (256, MIB)


@pytest.mark.parametrize("size", [1, 4095, 4097, 1_000_003])
def test_every_byte_arrives_in_the_fewest_packets(size):
    result = simulate("fat-tree:4 --workload permutation --size", size)
    assert result["bytes_delivered"] == 16 * size
    assert result["data_packets"] == 16 * -(-size // MTU)


def test_a_transfer_above_the_largest_message_is_cut():
    result = simulate("star:2 --workload incast --size 1025MiB --routing static")
    assert result["bytes_delivered"] == 1025 * MIB
    assert result["time_us"] == approx(wire_us(1025 * MIB), rel=0.001)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("link_layer", ["infiniband", "ethernet"])
def test_a_shared_bottleneck_is_full_fair_and_lossless(level, link_layer):
    result = simulate(INCAST, f"--link-layer {link_layer} --level {level}")
    assert result["time_us"] == approx(wire_us(32 * MIB, link_layer), rel=0.005)
    assert result["completion_us"]["p50"] == approx(result["time_us"], rel=0.03)
    assert (result["drops"], result["resent_packets"]) == (0, 0)
    assert (result["bottleneck"]["kind"], result["bottleneck"]["place"]) == ("link", "leaf1/1")
    assert (result["paused_ports"] == 8) == (level == "packet")
    assert (result["pauses"] > 0) == (level == "packet" and link_layer == "ethernet")


def test_credits_bound_the_queue():
    lane_buffer = 2048 * 64
    assert 0.9 < simulate(INCAST)["peak_queue_bytes"] / (8 * lane_buffer) <= 1


def test_pauses_spread_to_flows_that_avoid_the_congestion(tmp_path):
    victim = "8,1,2MiB\n"  # From the second leaf to a neighbour of the incast's target.
    incast = "".join(f"{source},0,4MiB\n" for source in range(9, 32))

    def victim_us(flows, options):
        path = write(tmp_path, "flows.csv", flows)
        series = tmp_path / "series.csv"
        options += " --routing spray --workload flows --interval 10us --file"
        simulate(LEAF_SPINE, options, path, "--series", series)
        rows = csv.DictReader(series.open())
        return max(int(row["time_us"]) for row in rows if row["port"] == "node2/mlx5_0")

    alone = victim_us(victim, "")
    assert victim_us(victim + incast, "--pause-at 64KiB") > 5 * alone
    assert victim_us(victim + incast, "--cc nscc") < 2 * alone


@pytest.mark.parametrize("recovery", ["go-back-n", "selective"])
def test_a_lossy_fabric_drops_and_still_delivers_all(recovery):
    result = simulate(INCAST, ETHERNET, "--size 1MiB --flow-control lossy --recovery", recovery)
    assert result["bytes_delivered"] == 8 * MIB
    assert result["pauses"] == 0
    assert result["resent_packets"] >= result["drops"] > 0
    assert result["peak_queue_bytes"] <= 2560 << 10


def test_ultra_ethernet_trims_and_resends_just_that():
    result = simulate("star:33 --workload incast --size 1MiB --cc nscc", ETHERNET)
    assert (result["routing"], result["flow_control"]) == ("spray", "trim")
    assert result["resent_packets"] == result["trims"] == result["naks"] > 0
    assert (result["drops"], result["timeouts"]) == (0, 0)
    assert result["time_us"] < 1.05 * wire_us(32 * MIB, "ethernet")


@pytest.mark.parametrize(
    ("cc", "link_layer", "least_use"),
    [
        ("dcqcn", "ethernet", 0.5),
        ("swift", "ethernet", 0.95),
        ("hpcc", "ethernet", 0.85),
        ("nscc", "ethernet", 0.95),
        ("ib", "infiniband", 0.85),
    ],
)
def test_congestion_control_keeps_the_queue_short(tmp_path, cc, link_layer, least_use):
    def run(name):
        series = tmp_path / "series.csv"
        options = f"--size 16MiB --link-layer {link_layer} --cc {name} --interval 20us --series"
        result = simulate(INCAST, options, series)
        rows = [row for row in csv.DictReader(series.open()) if row["port"] == "leaf1/1"]
        return result, sorted(int(row["queue_bytes"]) for row in rows)[len(rows) // 2]

    result, median_queue = run(cc)
    assert median_queue < run("none")[1] / 5
    assert result["drops"] == 0
    assert wire_us(128 * MIB, link_layer) / result["time_us"] > least_use


def test_too_little_headroom_drops_under_pfc(tmp_path):
    text = (EXAMPLES / "fabrics" / "100km.yaml").read_text().replace("quantum-2", "spectrum-4")
    text = text.replace("to: west/1}", "to: west/1, rate: 100G}")
    options = f"{ONE_MESSAGE} {ETHERNET} --size 16MiB --recovery selective"
    assert simulate(write(tmp_path, "short.yaml", text), options)["drops"] > 0
    deep = text.replace("spectrum-4}", "spectrum-4, buffer: 128MiB}")
    result = simulate(write(tmp_path, "deep.yaml", deep), options, "--pause-at 1MiB")
    assert result["drops"] == 0
    assert result["pauses"] > 0


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("words", "GBps"),
    [
        ("dgx-h100:2 --adapter connectx-8", 63.015 * 0.775),
        ("dgx-b300:2", 121 * 0.775),
        ("dgx-b300:2 --link-layer ethernet", 121 * 0.775),
        ("dgx-h100:2 --host-model staged", 63.015 * 256 / 288 / 2),
    ],
)
def test_pcie_holds_an_adapter_back(level, words, GBps):
    result = simulate(words, ONE_MESSAGE, f"--size 128MiB --level {level}")
    assert 128 * MIB / result["time_us"] / 1000 == approx(GBps, rel=0.005)
    assert result["bottleneck"]["kind"] == "pcie"


@pytest.mark.parametrize(("link_layer", "word"), [("infiniband", "credit"), ("ethernet", "PFC")])
def test_a_deadlock_is_reported_with_its_cycle(tmp_path, link_layer, word):
    links = [f"{{from: node{i}/mlx5_0, to: s{i}/1}}" for i in range(1, 6)]
    links += [f"{{from: s{i}/2, to: s{i % 5 + 1}/3, rate: 400G}}" for i in range(1, 6)]
    model = "quantum-2" if link_layer == "infiniband" else "spectrum-4"
    fabric = f"""
        version: 1
        link_layer: {link_layer}
        hosts: [{{name: "node[1-5]"}}]
        switches: [{{name: "s[1-5]", model: {model}, buffer: 256KiB}}]
        links: [{", ".join(links)}]"""
    flows = "".join(f"{i},{(i + 2) % 5},4MiB\n" for i in range(5))
    words = (write(tmp_path, "ring.yaml", fabric), "--workload flows --file")
    words += (write(tmp_path, "flows.csv", flows),)
    stuck = simulate(*words, "--routing-engine min-hop", status=1)
    assert (stuck["deadlock"], stuck["completed"]) == (True, False)
    assert stuck["failure"].startswith(f"{word} deadlock")
    assert sorted(stuck["failure"].split()[-5:]) == [f"s{i}/2" for i in range(1, 6)]
    assert simulate(*words)["completed"]


@pytest.mark.parametrize("level", LEVELS)
def test_a_link_degrades_and_recovers_in_mid_run(tmp_path, level):
    faults = scenario(
        tmp_path,
        "at: 20us, link: leaf1/2, action: degrade, rate: 100G",
        "at: 60us, link: leaf1/2, action: up",
    )
    words = ("pair", ONE_MESSAGE, f"--size 4MiB --level {level}")
    lost_us = simulate(*words, "--scenario", faults)["time_us"] - simulate(*words)["time_us"]
    assert lost_us == approx(40 * 3 / 4, abs=0.5)


@pytest.mark.parametrize("routing", ["static", "adaptive", "spray"])
def test_traffic_goes_around_a_switch_that_fails(tmp_path, routing):
    faults = scenario(tmp_path, "at: 10us, switch: spine1, action: down")
    words = (LEAF_SPINE, "--workload permutation --size 1MiB --ack-timeout 200us")
    result = simulate(*words, "--reroute-after 5us --routing", routing, "--scenario", faults)
    assert result["bytes_delivered"] == 64 * MIB
    assert result["resent_packets"] > 0
    assert result["drops"] > 0


@pytest.mark.parametrize("level", LEVELS)
def test_a_host_that_is_cut_off_fails_the_run(tmp_path, level):
    faults = scenario(tmp_path, "at: 5us, link: node2/mlx5_0, action: down")
    words = ("pair", ONE_MESSAGE, f"--size 1MiB --level {level} --scenario", faults)
    result = simulate(*words, status=1)
    assert "from node1/mlx5_0 to node2/mlx5_0 failed" in result["failure"]
    assert result["bytes_delivered"] <= 5 * LINK_BYTES_PER_US


def test_hosts_without_a_route_are_refused(tmp_path):
    text = (EXAMPLES / "fabrics" / "100km.yaml").read_text().rpartition("  - {from: east")[0]
    message = refusal(write(tmp_path, "apart.yaml", text), ONE_MESSAGE, "--size 1")
    assert "no route from node1/mlx5_0 to node2/mlx5_0" in message


def test_a_lane_of_its_own_shields_a_job_from_anothers_incast():
    words = "fat-tree:4 --placement scattered --routing spray --workload permutation --size 1MiB"
    other = "--and --workload incast --size 4MiB"
    alone = simulate(words, "--nodes 8")["time_us"]
    assert simulate(words, other)["jobs"][0]["time_us"] > 3 * alone
    assert simulate(words, other, "--isolate")["jobs"][0]["time_us"] < 1.5 * alone
