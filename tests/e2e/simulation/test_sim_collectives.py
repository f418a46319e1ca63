"""The simulator's collectives: closed forms, the two levels, and published measurements."""

import subprocess
import sys

import pytest
from harness import BUILD, REPOSITORY
from pytest import approx
from simulator import LEVELS, MIB, refusal, run, simulate, wire_us, write


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("workload", "laps"), [("all-reduce", 2), ("all-gather", 1)])
def test_a_ring_takes_its_steps(level, workload, laps):
    def time_us(size):
        words = f"star:8 --workload {workload} --algorithm ring --protocol simple --routing static"
        result = simulate(words, f"--level {level} --size {size}")
        assert result["bytes_sent"] == laps * 7 * size
        assert result["busbw_GBps"] == approx(laps * 7 / 8 * size / result["time_us"] / 1000)
        return result["time_us"]

    assert time_us(16 * MIB) - time_us(8 * MIB) == approx(laps * 7 * wire_us(MIB), rel=0.001)


def test_a_folded_ring_takes_as_many_steps_as_a_small_one():
    def step_us(hosts):
        words = f"star:{hosts} --workload all-reduce --algorithm ring --protocol ll --level flow"
        launch_us = 6.6
        return (simulate(words, "--size", hosts * MIB)["time_us"] - launch_us) / (hosts - 1)

    assert step_us(250) == approx(step_us(8), rel=1e-4)


@pytest.mark.parametrize(
    ("words", "times_the_size"),
    [
        ("--workload all-reduce --algorithm tree", 2 * 4),
        ("--workload all-reduce --algorithm nvls", 2 * 4),
        ("--workload all-reduce --sharp", 5),
        ("--workload reduce-scatter", 5 * 39 / 40),
        ("--workload broadcast", 4),
        ("--workload all-to-all", 40 * 4 / 5),
    ],
)
def test_the_adapters_send_what_the_algorithm_needs(words, times_the_size):
    result = simulate("dgx-h100:5 --size 40MiB --protocol simple --level flow", words)
    assert result["adapter_bytes"] == approx(times_the_size * 40 * MIB, rel=1e-6)


@pytest.mark.parametrize(
    "words",
    [
        "dgx-h100:8 --workload all-reduce --size 1KiB",
        "dgx-h100:8 --workload all-reduce --size 32MiB",
        "dgx-h100:7 --workload all-reduce --size 16MiB --algorithm tree",
        "dgx-b200:4 --workload all-reduce --size 128MiB --algorithm nvls",
        "dgx-b300:4 --workload all-reduce --size 32MiB --link-layer ethernet",
        "dgx-h100:40 --workload all-reduce --size 4MiB --sharp",
        "dgx-h100:64 --workload all-gather --size 2MiB",
        "dgx-h100:6 --workload reduce-scatter --size 16MiB --gpus-per-node 3",
        "dgx-h100:8 --workload broadcast --size 16MiB",
        "dgx-h100:8 --workload all-to-all --size 4MiB",
        "gb200-nvl72:2 --nodes 30 --workload all-reduce --size 64MiB",
        "fat-tree:4 --workload all-to-all --size 8MiB --routing ecmp",
    ],
)
def test_the_flow_level_is_near_the_packet_level(words):
    packet, flow = (simulate(words, "--level", level) for level in LEVELS)
    assert flow["time_us"] == approx(packet["time_us"], rel=0.05)
    assert flow["data_packets"] == packet["data_packets"]
    assert packet["drops"] == 0


def test_the_algorithm_is_chosen_by_size():
    sweep = simulate("dgx-h100:16 --workload all-reduce --size 1K..16G --factor 16 --level flow")
    chosen = [(each["algorithm"], each["protocol"]) for each in sweep["sweep"]]
    assert chosen[0] == ("tree", "ll")
    assert ("nvls", "simple") in chosen
    assert chosen[-1] == ("ring", "simple")
    times = [each["time_us"] for each in sweep["sweep"]]
    assert times == sorted(times)


def test_a_sweep_has_the_columns_of_nccl_tests():
    done = run("dgx-h100:2 --workload all-gather --size 1M..4M --level flow")
    rows = [line.split() for line in done.stdout.splitlines() if not line.startswith("#")]
    assert [row[:5] for row in rows] == [
        [str(size), str(size // 4 // 16), "float", "none", "-1"] for size in (MIB, 2 * MIB, 4 * MIB)
    ]
    size, *_, time_us, algbw, busbw, _ = rows[-1]
    assert len(rows[-1]) == 13
    assert float(algbw) == approx(int(size) / float(time_us) / 1000, abs=0.02)
    assert float(busbw) == approx(float(algbw) * 15 / 16, abs=0.02)


@pytest.mark.parametrize(
    ("system", "kind", "has_trees"),
    [
        ("dgx-a100", "rail-optimized", True),
        ("dgx-a100", "top-of-rack", False),  # Quantum has one tree a switch, and rails share them.
        ("dgx-h100", "top-of-rack", True),
    ],
)
def test_each_generation_of_sharp_has_its_limit_on_trees(tmp_path, system, kind, has_trees):
    hosts = f'hosts: [{{name: "n[1-48]", system: {system}}}]'
    text = f"version: 1\n{hosts}\ntopology: {{kind: {kind}}}"
    fabric = write(tmp_path, "fabric.yaml", text)
    result = simulate(fabric, "--workload all-reduce --size 1MiB --sharp --level flow")
    assert (result["algorithm"] == "sharp") == has_trees
    assert ("without SHARP" in result.get("note", "")) != has_trees


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("dgx-h100:2 --workload all-reduce --sharp --link-layer ethernet", "InfiniBand switches"),
        ("dgx-h100:2 --workload all-gather --sharp", "--sharp is for"),
        ("dgx-a100:2 --workload all-reduce --algorithm nvls", "Hopper or later"),
        ("dgx-h100:2 --workload all-gather --algorithm tree", "trees are for all-reduce"),
    ],
)
def test_what_the_hardware_cannot_do_is_refused(words, message):
    assert message in refusal(words, "--size 1MiB")


def test_the_validation_page_is_current_and_within_its_bounds():
    """The script fails when the errors pass their bounds."""
    command = [sys.executable, "-B", REPOSITORY / "bench" / "validate.py", BUILD]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert page == (REPOSITORY / "docs" / "validation.md").read_text(), "run `make validation`"
