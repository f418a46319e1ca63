"""Paced links against their rates, and a long route against a short one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from rig import Row, Trial, at_least, at_most

from suites.verbs import AVERAGE_GBPS, KIB, PERFTEST_PORT, TYPICAL_US, perftest

TIME_SCALE = 20
LINK_GBPS = {"connectx-7": 400, "connectx-8": 800}


def constant(name: str, gbps: float) -> tuple[str, Trial]:
    return name, lambda: gbps


def seconds_of_writes(fabric: rig.Fabric, host: str, port: int = PERFTEST_PORT) -> Trial:
    command = ["ib_write_bw", "-F", "--report_gbits", "-D", "2", "-f", "0", "-p", str(port)]
    return lambda: rig.last_numbers(fabric.run_pair(command, port, host))[AVERAGE_GBPS]


def paced(build: Path) -> Iterator[Row]:
    for adapter, gbps in LINK_GBPS.items():
        with rig.fabric(build, "--adapter", adapter, "--time-scale", str(TIME_SCALE)) as fabric:
            link = constant(f"the link, {TIME_SCALE} times slower", gbps / TIME_SCALE)
            for program in ("ib_write_bw", "ib_read_bw", "ib_send_bw"):
                ours = perftest(fabric, program, 64 * KIB, AVERAGE_GBPS)
                yield rig.compare(f"`{program}`, {gbps}G paced", "Gb/s", ours, link, at_least(0.97))
    with rig.fabric(build, "--adapter", "connectx-5", "--paced") as fabric:
        ours = perftest(fabric, "ib_write_bw", 64 * KIB, AVERAGE_GBPS)
        link = constant("the link", 100)
        yield rig.compare("`ib_write_bw`, 100G paced", "Gb/s", ours, link, at_least(0.97))


def shared_link(build: Path) -> Row:
    with rig.fabric(build, "star:3", "--time-scale", "100") as fabric, ThreadPoolExecutor() as pool:
        trials = [seconds_of_writes(fabric, f"node{n}", PERFTEST_PORT + n) for n in (2, 3)]

        def lesser_share() -> float:
            running = [pool.submit(trial) for trial in trials]
            return min(future.result() for future in running)

        half = constant("half the link, 100 times slower", 2)
        return rig.compare("the slower of two senders", "Gb/s", lesser_share, half, at_least(0.97))


def long_route(build: Path) -> Iterator[Row]:
    """In this tree node2 shares node1's switch, and node16 is five switches away."""
    with rig.fabric(build, "fat-tree:4") as fabric:
        for program, size, column, unit, target in (
            ("ib_write_lat", 8, TYPICAL_US, "µs", at_most(1.1)),
            ("ib_write_bw", 64 * KIB, AVERAGE_GBPS, "Gb/s", at_least(0.9)),
        ):
            far, near = (perftest(fabric, program, size, column, h) for h in ("node16", "node2"))
            yield rig.compare(
                f"`{program}`, five switches", unit, far, ("one switch", near), target
            )


def measure(build: Path) -> Iterator[Row]:
    yield from paced(build)
    yield shared_link(build)
    yield from long_route(build)
