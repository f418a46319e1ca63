"""The reduction kernel beside memcpy, and MPI_Allreduce through SHARP beside MPI's own."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, Trial, at_least

from suites.middleware import MPIRUN
from suites.verbs import MIB

RANKS = 8


def kernel(build: Path, kind: str, size: int) -> Trial:
    command = [str(build / "bench" / "reduction_speed"), kind, str(size)]
    return lambda: float(rig.output_of(rig.pinned(rig.SERVER_CORE, command)))


def all_reduces_per_second(build: Path, fabric: rig.Fabric, size: int, repeats: int) -> Trial:
    job = [
        *MPIRUN,
        *("--mca", "plm_rsh_agent", f"{fabric.verbena} ssh"),
        *("--host", ",".join(f"node{rank + 1}" for rank in range(RANKS))),
        *("--mca", "pml", "ucx", "-x", "UCX_TLS=rc,self"),
        *(str(build / "bench" / "mpi_timing"), "all-reduce", str(size), str(repeats)),
    ]
    command = ["taskset", "-c", f"{rig.SERVER_CORE},{rig.CLIENT_CORE}", *fabric.on("node1", job)]
    return lambda: 1e6 / rig.last_numbers(rig.output_of(command))[0]


def measure(build: Path) -> Iterator[Row]:
    for kind in ("int32", "fp16", "bf16", "fp32", "fp64"):
        ours, copy = (kernel(build, which, 16 * MIB) for which in (kind, "memcpy"))
        yield rig.compare(f"Sum of {kind}, 16 MiB", "GB/s", ours, ("`memcpy`", copy), at_least(0.8))
    with rig.fabric(build, f"star:{RANKS}") as plain:
        sharp = dataclasses.replace(plain, run_options=("--sharp",))
        for size, label, repeats, target in (
            (16 * MIB, "16 MiB", 20, at_least(1.5)),
            (8, "8 B", 5000, None),
        ):
            ours, own = (all_reduces_per_second(build, on, size, repeats) for on in (sharp, plain))
            what = f"`MPI_Allreduce`, {RANKS} ranks on 2 cores, {label}"
            yield rig.compare(what, "/s", ours, ("its own over the fabric", own), target)
