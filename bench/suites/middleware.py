"""UCX and Open MPI through Verbena, beside the same programs over their own shared memory."""

from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, Trial, at_least, at_most

from suites import verbs
from suites.verbs import MIB

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
GBPS_PER_MIBPS = 8 * MIB / 1e9


def ucx(fabric: rig.Fabric, test: str, size: int, column: int, scale: float = 1) -> Trial:
    command = verbs.ucx_command("rc", test, size)
    return lambda: rig.last_numbers(fabric.run_pair(command, verbs.UCX_PORT))[column] * scale


def compare_ucx(fabric: rig.Fabric) -> Iterator[Row]:
    for what, unit, arguments, target in (
        ("1 MiB", "Gb/s", ("tag_bw", MIB, verbs.UCX_OVERALL_MIBPS, GBPS_PER_MIBPS), at_least(1.3)),
        ("8 B", "µs", ("tag_lat", 8, verbs.UCX_TYPICAL_US, 1), at_most(1.5)),
    ):
        own = "its shared memory", verbs.ucx_shared_memory(*arguments)
        yield rig.compare(
            f"UCX `{arguments[0]}`, {what}", unit, ucx(fabric, *arguments), own, target
        )


def mpi_pair(fabric: rig.Fabric, ranks: int, program: list[str]) -> tuple[Trial, Trial]:
    """The microseconds that a program reports through Verbena, and over shared memory."""
    cores = f"{rig.SERVER_CORE},{rig.CLIENT_CORE}"
    if ranks == 2:
        own_core = (
            f"exec taskset -c $((OMPI_COMM_WORLD_RANK ? {rig.CLIENT_CORE} : {rig.SERVER_CORE}))"
        )
        program = ["sh", "-c", f'{own_core} "$@"', "sh", *program]
    hosts = ",".join(f"node{n + 1}:{max(ranks // 4, 1)}" for n in range(min(ranks, 4)))
    through_verbena = [
        *("--mca", "plm_rsh_agent", f"{fabric.verbena} ssh", "--host", hosts),
        *("--mca", "pml", "ucx", "-x", "UCX_TLS=rc,self", "--mca", "mpi_yield_when_idle", "0"),
    ]
    shared_memory = [
        *("-np", str(ranks), "--mca", "pml", "ob1", "--mca", "btl", "vader,self"),
        *("--mca", "mpi_yield_when_idle", str(int(ranks > 2))),
    ]
    ours = ["taskset", "-c", cores, *fabric.on("node1", [*MPIRUN, *through_verbena, *program])]
    theirs = ["taskset", "-c", cores, *MPIRUN, *shared_memory, *program]
    return (
        lambda: rig.last_numbers(rig.output_of(ours))[0],
        lambda: rig.last_numbers(rig.output_of(theirs))[0],
    )


def as_gbps(microseconds: Trial) -> Trial:
    return lambda: 8 * MIB / microseconds() / 1e3


def compare_mpi(build: Path, fabric: rig.Fabric) -> Iterator[Row]:
    timing = str(build / "bench" / "mpi_timing")
    own = "its shared memory"
    ours, theirs = map(as_gbps, mpi_pair(fabric, 2, [timing, "ping-pong", str(MIB), "1500"]))
    yield rig.compare("MPI ping-pong, 1 MiB", "Gb/s", ours, (own, theirs), at_least(1.3))
    ours, theirs = mpi_pair(fabric, 2, [timing, "ping-pong", "8", "300000"])
    yield rig.compare("MPI ping-pong, 8 B", "µs", ours, (own, theirs), at_most(1.5))
    for size, label, repeats in ((8, "8 B", 3000), (MIB, "1 MiB", 50)):
        ours, theirs = mpi_pair(fabric, 16, [timing, "all-reduce", str(size), str(repeats)])
        what = f"MPI all-reduce, 16 ranks on 2 cores, {label}"
        yield rig.compare(what, "µs", ours, (f"{own}, yielding", theirs), at_most(2))


def connections_per_second(build: Path, fabric: rig.Fabric) -> float:
    program = str(build / "bench" / "connections")
    server = rig.pinned(rig.SERVER_CORE, fabric.on("node1", [program, "serve"]))
    client = rig.pinned(rig.CLIENT_CORE, fabric.on("node2", [program, "node1", "5000"]))
    return float(rig.run_pair(server, client, None).split()[0])


def measure(build: Path) -> Iterator[Row]:
    with rig.fabric(build, "star:4") as fabric:
        yield from compare_ucx(fabric)
        yield from compare_mpi(build, fabric)
        yield rig.median_of(
            "rdma_cm connections set up and torn down",
            "/s",
            lambda: connections_per_second(build, fabric),
            at_least(5000),
        )
