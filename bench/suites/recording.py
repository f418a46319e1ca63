"""What `verbena run --record` adds to an MPI program's time."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import rig
from rig import Row, at_most

from suites.middleware import mpi_pair
from suites.verbs import KIB, MIB


def measure(build: Path) -> Iterator[Row]:
    timing = str(build / "bench" / "mpi_timing")
    with rig.fabric(build) as fabric, tempfile.TemporaryDirectory() as folder:
        recorded = replace(fabric, run_options=("--record", f"{folder}/bench.trace"))
        for what, size, label, repeats in (
            ("ping-pong", 8, "8 B", 200_000),
            ("ping-pong", 4 * KIB, "4 KiB", 100_000),
            ("all-reduce", MIB, "1 MiB", 1000),
        ):
            program = [timing, what, str(size), str(repeats)]
            ours, plain = (mpi_pair(chosen, 2, program)[0] for chosen in (recorded, fabric))
            name = f"MPI {what}, {label}, recorded"
            yield rig.compare(name, "µs", ours, ("not recorded", plain), at_most(1.1))
