"""What `verbena run --sanitize` adds to the run time of real clients."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import rig
from rig import Row, Trial, at_most

from suites.middleware import mpi_pair
from suites.verbs import KIB, MIB, PERFTEST_PORT, UCX_PORT, ucx_command

LIBFABRIC_PORT = 47592


def seconds(run: Callable[[], object]) -> Trial:
    def trial() -> float:
        start = time.monotonic()
        run()
        return time.monotonic() - start

    return trial


def clients(build: Path, fabric: rig.Fabric) -> Iterator[tuple[str, Callable[[], object]]]:
    for words in (
        "ib_write_lat -s 8 -n 500000",
        "ib_send_lat -s 8 -n 500000",
        "ib_write_bw -s 8 -n 5000000",
        "ib_write_bw -s 65536 -n 50000 -q 4",
    ):
        yield f"`{words}`", partial(fabric.run_pair, [*words.split(), "-F"], PERFTEST_PORT)
    for test, size, label in (("tag_lat", 8, "8 B"), ("tag_bw", MIB, "1 MiB")):
        command = ucx_command("rc", test, size)
        yield f"UCX `{test}`, {label}", partial(fabric.run_pair, command, UCX_PORT)
    timing = str(build / "bench" / "mpi_timing")
    for what, size, label, repeats in (
        ("ping-pong", 4 * KIB, "4 KiB", 100_000),
        ("all-reduce", MIB, "1 MiB", 1000),
    ):
        yield (
            f"MPI {what}, {label}",
            mpi_pair(fabric, 2, [timing, what, str(size), str(repeats)])[0],
        )
    command = ["fi_pingpong", "-p", "verbs", "-e", "msg", "-S", "64", "-I", "200000"]
    yield "`fi_pingpong`, 64 B", partial(fabric.run_pair, command, LIBFABRIC_PORT)


def measure(build: Path) -> Iterator[Row]:
    with rig.fabric(build) as fabric:
        sanitized = clients(build, replace(fabric, run_options=("--sanitize",)))
        for (what, ours), (_, plain) in zip(sanitized, clients(build, fabric), strict=True):
            baseline = "not sanitized", seconds(plain)
            yield rig.compare(f"{what}, sanitized", "s", seconds(ours), baseline, at_most(5))
