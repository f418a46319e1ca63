"""The direction and the size of what each of examples/sim shows."""

import json
import os
import subprocess

from harness import TIMEOUT_S
from pytest import approx
from simulator import EXAMPLES, MIB, VERBENA, wire_us


def example(name):
    environment = {**os.environ, "VERBENA": str(VERBENA)}
    command = [EXAMPLES / name, "--json"]
    output = subprocess.check_output(command, env=environment, text=True, timeout=TIMEOUT_S)
    return json.loads("[" + output.replace("}\n{", "},{") + "]")


def bandwidths(name):
    return [result["busbw_GBps"] for result in example(name)]


def test_connectx_8_needs_pcie_6():
    connectx_7, connectx_8, on_pcie_5 = bandwidths("connectx-8")
    assert 1.8 < connectx_8 / connectx_7 < 2
    assert on_pcie_5 == approx(connectx_7, rel=0.02)


def test_slow_ports_halve_fast_cards():
    fast, slow = example("slow-ports")
    assert 1.8 < fast["busbw_GBps"] / slow["busbw_GBps"] < 2
    assert slow["bottleneck"]["kind"] == "link"


def test_rails_escape_oversubscription():
    rails, top_of_rack = bandwidths("rails")
    assert 1.5 < rails / top_of_rack < 2


def test_sharp_halves_the_traffic():
    without, with_sharp = example("sharp")
    assert with_sharp["adapter_bytes"] / without["adapter_bytes"] == approx(0.5, abs=0.01)
    assert 1.9 < with_sharp["busbw_GBps"] / without["busbw_GBps"] < 2.4


def test_adaptive_routing_needs_direct_data_placement():
    ecmp, placed, go_back_n = example("adaptive-routing")
    assert placed["time_us"] < 1.2 * wire_us(2 * MIB, "ethernet")
    assert 2.5 < ecmp["time_us"] / placed["time_us"] < 5
    assert placed["resent_packets"] == 0
    assert go_back_n["resent_packets"] > go_back_n["data_packets"]
    assert go_back_n["time_us"] > ecmp["time_us"]


def test_congestion_control_spares_an_incast_its_pauses():
    pfc, dcqcn, plugin = example("incast")
    assert [each["drops"] for each in (pfc, dcqcn, plugin)] == [0, 0, 0]
    assert pfc["pauses"] > 10 * dcqcn["pauses"]
    assert 1 < dcqcn["time_us"] / pfc["time_us"] < 1.6
    assert (plugin["cc"], plugin["pauses"]) == ("aimd", 0)
    assert plugin["peak_queue_bytes"] < pfc["peak_queue_bytes"] / 10
    assert plugin["time_us"] == approx(pfc["time_us"], rel=0.01)


def test_ethernet_needs_adaptive_routing_to_match_infiniband():
    infiniband, ecmp, adaptive = bandwidths("ethernet")
    assert 0.3 < ecmp / infiniband < 0.7
    assert 0.97 < adaptive / infiniband <= 1


def test_nvl72_keeps_an_all_to_all_off_the_network():
    nvl72, servers = example("nvl72")
    assert nvl72["adapter_bytes"] == 0
    assert 12 < nvl72["busbw_GBps"] / servers["busbw_GBps"] < 15


def test_a_long_link_carries_one_buffer_in_a_round_trip():
    short, buffered = example("long-link")
    lane_bits_per_round_trip_ns = 8 * 2048 * 64 / 1e6
    assert short["network_Gbps"] == approx(lane_bits_per_round_trip_ns, rel=0.08)
    assert (short["bottleneck"]["kind"], short["bottleneck"]["place"]) == ("buffer", "east/2")
    assert buffered["network_Gbps"] > 370
