"""Bringing large subnets up, and the real management tools' speed, against ibsim."""

import functools
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import ibsim
import rig
from ibsim import Cost, Placer
from rig import Row, at_least, at_most

LARGE = "fat-tree:26"
HUGE = "fat-tree:56"
RUNS = min(rig.RUNS, 3)  # A run on ibsim takes half a minute.


@dataclass(frozen=True)
class Session:
    """OpenSM's first sweep and then ibnetdiscover, on a fabric that took `start` to appear."""

    start: Cost
    sweep: Cost
    discovery_s: float


def discovery_seconds(place: Placer, nodes: int) -> float:
    start = time.monotonic()
    text = rig.output_of(place(["ibnetdiscover"]))
    seconds = time.monotonic() - start
    if text.count("\nsysimgguid=") != nodes:
        raise SystemExit(f"ibnetdiscover did not find all {nodes} nodes")
    return seconds


def run_tools(place: Placer, nodes: int) -> tuple[Cost, float]:
    sweep = ibsim.first_sweep(place)
    return sweep, statistics.median(discovery_seconds(place, nodes) for _ in range(5))


def on_ibsim(net_file: Path, nodes: int) -> Session:
    start = time.monotonic()
    with ibsim.ibsim(net_file) as simulator:
        seconds = time.monotonic() - start
        sweep, discovery_s = run_tools(simulator.on, nodes)
        return Session(Cost(seconds, ibsim.peak_mib(simulator.pid)), sweep, discovery_s)


def on_verbena(build: Path, nodes: int) -> Session:
    start = bring_up(build, LARGE)[0]
    with rig.fabric(build, LARGE, "--sm", "none") as fabric:
        return Session(start, *run_tools(functools.partial(fabric.on, "node1"), nodes))


def bring_up(build: Path, preset: str) -> tuple[Cost, int]:
    """With the built-in manager. Also gives the number of active adapters."""
    start = time.monotonic()
    with rig.fabric(build, preset) as fabric:
        seconds = time.monotonic() - start
        ask = [str(fabric.verbena), "status", "--json", "--name", fabric.name]
        status = json.loads(rig.output_of(ask))
        cost = Cost(seconds, ibsim.peak_mib(status["daemon_pid"]))
        adapters = [adapter for host in status["hosts"] for adapter in host["adapters"]]
        ends = [str(adapter["lid"]) for adapter in (adapters[0], adapters[-1])]
        rig.output_of(fabric.on("node1", ["ibtracert", *ends]))
        return cost, sum(adapter["state"] == "active" for adapter in adapters)


def medians(sessions: list[Session]) -> Session:
    def cost(costs: list[Cost]) -> Cost:
        return Cost(*(statistics.median(each) for each in zip(*map(astuple, costs), strict=True)))

    return Session(
        cost([session.start for session in sessions]),
        cost([session.sweep for session in sessions]),
        statistics.median(session.discovery_s for session in sessions),
    )


def speed_up(what: str, ours_s: float, theirs_s: float, baseline: str, bound: float) -> Row:
    verdict = at_least(bound).judge(theirs_s / ours_s, " times as fast")
    return f"{what}, {LARGE}", f"{ours_s:.3g} s", f"{theirs_s:.3g} s, {baseline}", verdict


def measure(build: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        net_file = Path(folder, "fabric.net")
        rig.output_of([str(build / "bin" / "verbena"), "export", LARGE, "-o", str(net_file)])
        nodes = len(ibsim.nodes_in(net_file))
        pairs = [(on_verbena(build, nodes), on_ibsim(net_file, nodes)) for _ in range(RUNS)]
    ours, theirs = (medians(list(side)) for side in zip(*pairs, strict=True))

    both = "ibsim + OpenSM"
    yield speed_up(
        "up and routed", ours.start.seconds, theirs.start.seconds + theirs.sweep.seconds, both, 20
    )
    yield (
        f"peak memory, {LARGE}",
        f"{ours.start.peak_mib:.0f} MiB",
        f"{theirs.start.peak_mib + theirs.sweep.peak_mib:.0f} MiB, {both}",
        at_most(150).judge(ours.start.peak_mib, " MiB"),
    )
    yield speed_up("OpenSM's first sweep", ours.sweep.seconds, theirs.sweep.seconds, "ibsim", 1.5)
    ours_s, theirs_s = (side.sweep.seconds - side.sweep.routing_s for side in (ours, theirs))
    yield speed_up("the same without OpenSM's own routing", ours_s, theirs_s, "ibsim", 1.5)
    yield speed_up("ibnetdiscover", ours.discovery_s, theirs.discovery_s, "ibsim", 1.5)
    cost, active = bring_up(build, HUGE)
    figures = f"{cost.seconds:.3g} s, {cost.peak_mib:.0f} MiB"
    yield f"up and routed, {HUGE}", figures, "", at_least(40000).judge(active, " adapters")
