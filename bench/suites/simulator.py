"""The simulator, on htsim's scenarios: a permutation of 2 MB flows on a three-tier fat tree.

HTSIM names csg-htsim's `htsim_roce`, to run beside it at 1,024 hosts; HTSIM_LARGE=1 adds 8,192,
which takes minutes. Otherwise the baseline is what htsim did on another machine, a 2.45 GHz EPYC.
"""

import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import rig
from rig import Row, at_least, at_most

FLOW_BYTES, FLOW_PACKETS = 2_000_000, 489
RUNS = min(rig.RUNS, 3)
PERMUTATION = ["--workload", "permutation", "--host-model", "ideal"]
# As htsim's RoCE, which acknowledges every packet. Its UEC acknowledges one in 3.7, and ours one in
# four and each that is marked.
ROCE = ["--ack-every", "1", "--pause-at", "61440"]
UEC = ["--cc", "nscc"]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    mib: float
    output: str


@dataclass(frozen=True)
class Speed:
    packets_per_s: float
    mib: float


@dataclass(frozen=True)
class Scenario:
    name: str
    ports: int
    options: list[str]
    size: int
    recorded: Speed

    @property
    def hosts(self) -> int:
        return self.ports * self.ports * self.ports // 4


# Broadcom/csg-htsim at 841d9e7b for RoCE, and ultraethernet/uet-htsim at 40ccb052 for UEC.
SCENARIOS = [
    Scenario("RoCE", 16, ROCE, FLOW_BYTES, Speed(30_900, 132)),
    Scenario("RoCE", 32, ROCE, FLOW_BYTES, Speed(16_800, 2205)),
    Scenario("UEC", 16, UEC, FLOW_BYTES, Speed(27_400, 177)),
    Scenario("UEC", 32, UEC, FLOW_BYTES // 2, Speed(15_000, 2417)),
]


def cost_of(command: Sequence[object], folder: Path) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        with subprocess.Popen([str(word) for word in command], stdout=output, cwd=folder) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        output.seek(0)
        cpu_s = usage.ru_utime + usage.ru_stime
        return Cost(cpu_s, time.monotonic() - start, usage.ru_maxrss / 1024, output.read())


@functools.cache
def fat_tree(verbena: Path, folder: Path, ports: int) -> Path:
    """400 Gb/s links of 1 µs, and switches that add no delay."""
    path = folder / f"fat-tree-{ports}.yaml"
    path.write_text(
        f"version: 1\nlink_layer: ethernet\nhosts:\n  - name: node[1-{ports**3 // 4}]\n"
        f"topology: {{kind: fat-tree, tiers: 3, ports: {ports}, split: true,"
        " host_cable: 200m, switch_cable: 200m}\n"
    )
    cabled = rig.output_of([str(verbena), "export", str(path)])
    path.write_text(cabled.replace("model: spectrum-4", "model: spectrum-4, latency: 0"))
    return path


def permutation(verbena: Path, folder: Path, scenario: Scenario, *more: object) -> Cost:
    fabric = fat_tree(verbena, folder, scenario.ports)
    options = [*PERMUTATION, "--size", scenario.size, *scenario.options, *more, "--json"]
    return cost_of([verbena, "sim", fabric, *options], folder)


def connection_matrix(hosts: int) -> str:
    """The pairs of `--workload permutation`."""
    targets, state = list(range(hosts)), 1
    for index in range(hosts - 1, 0, -1):
        state = (6364136223846793005 * state + 1442695040888963407) % 2**64
        other = (state >> 33) % index
        targets[index], targets[other] = targets[other], targets[index]
    flows = (f"{a}->{b} id {a + 1} start 0 size {FLOW_BYTES}\n" for a, b in enumerate(targets))
    return f"Nodes {hosts}\nConnections {hosts}\n{''.join(flows)}"


def baseline(folder: Path, scenario: Scenario) -> tuple[str, Speed]:
    htsim = os.environ.get("HTSIM")
    is_wanted = scenario.hosts == 1024 or "HTSIM_LARGE" in os.environ
    if not htsim or scenario.options != ROCE or not is_wanted:
        return "htsim as recorded", scenario.recorded
    (folder / "flows.cm").write_text(connection_matrix(scenario.hosts))
    options = f"-nodes {scenario.hosts} -tm flows.cm -strat ecmp_host -paths 1 -linkspeed 400000"
    options += " -mtu 4096 -hop_latency 1 -switch_latency 0 -q 1000 -pfc_thresholds 12 15"
    cost = cost_of([Path(htsim).resolve(), *f"{options} -seed 13 -end 1000".split()], folder)
    return "htsim here", Speed(scenario.hosts * FLOW_PACKETS / cost.cpu_s, cost.mib)


def against_htsim(verbena: Path, folder: Path, scenario: Scenario) -> Iterator[Row]:
    """The best run, as for the recorded figures."""
    runs = [permutation(verbena, folder, scenario) for _ in range(RUNS)]
    best = min(runs, key=lambda cost: cost.cpu_s)
    rate = json.loads(best.output)["data_packets"] / best.cpu_s
    name, theirs = baseline(folder, scenario)
    what = f"{scenario.name}, {scenario.hosts:,} hosts"
    yield (
        f"{what}: data packets a CPU second",
        f"{rate:,.0f}",
        f"{theirs.packets_per_s:,.0f}, {name}",
        at_least(15).judge(rate / theirs.packets_per_s),
    )
    ratio = at_most(0.25).judge(best.mib / theirs.mib)
    yield f"{what}: memory", f"{best.mib:.0f} MiB", f"{theirs.mib:,.0f} MiB, {name}", ratio


def scaling(verbena: Path, folder: Path) -> Iterator[Row]:
    def run(*more: object) -> Cost:
        return permutation(verbena, folder, SCENARIOS[0], *more)

    turns = [(run(), run("--threads", 2), run("--size", 10 * FLOW_BYTES)) for _ in range(RUNS)]
    one, two, _ = (statistics.median(c.wall_s for c in each) for each in zip(*turns, strict=True))
    yield "Two threads", f"{two:.2f} s", f"{one:.2f} s, one", at_least(1.6).judge(one / two)
    once, _, ten = (statistics.median(c.cpu_s for c in each) for each in zip(*turns, strict=True))
    yield "Ten times the traffic", f"{ten:.2f} s", f"{once:.2f} s", at_most(11).judge(ten / once)


def flow_level(verbena: Path, folder: Path) -> Iterator[Row]:
    words = "sim dgx-b300:16384 --workload all-reduce --size 1GiB --level flow"
    cost = cost_of([verbena, *words.split()], folder)
    what = "An all-reduce of 1 GiB on 131,072 GPUs, as flows"
    yield f"{what}: time", f"{cost.wall_s:.1f} s", "", at_most(60).judge(cost.wall_s, " s")
    yield f"{what}: memory", f"{cost.mib:.0f} MiB", "", at_most(4).judge(cost.mib / 1024, " GiB")


def measure(build: Path) -> Iterator[Row]:
    verbena = build / "bin" / "verbena"
    with tempfile.TemporaryDirectory() as name:
        for scenario in SCENARIOS:
            yield from against_htsim(verbena, Path(name), scenario)
        yield from scaling(verbena, Path(name))
        yield from flow_level(verbena, Path(name))
