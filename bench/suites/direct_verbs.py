"""UCX over the mlx5 rings, beside UCX over verbs, and what the rings cost when they are idle."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, Trial, at_most

from suites import middleware, verbs
from suites.verbs import MIB

# An end has a second core for its adapter's thread where the machine has one to give.
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORES, CLIENT_CORES = (
    (CORES[:2], CORES[2:4]) if len(CORES) >= 4 else ([rig.SERVER_CORE], [rig.CLIENT_CORE])
)
BASELINE = "`rc_verbs`"


def on_cores(cores: list[int], command: list[str]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *command]


def perftest(transports: str, test: str, size: int, repeats: int) -> list[str]:
    sizes = ("-s", str(size), "-n", str(repeats), "-w", str(repeats // 10))
    return ["env", f"UCX_TLS={transports}", "ucx_perftest", "-t", test, *sizes, "-f"]


def between_hosts(fabric: rig.Fabric, command: list[str], column: int, scale: float) -> Trial:
    server = on_cores(SERVER_CORES, fabric.on("node1", command))
    client = on_cores(CLIENT_CORES, fabric.on("node2", [*command, "node1"]))
    return lambda: rig.last_numbers(rig.run_pair(server, client, verbs.UCX_PORT))[column] * scale


def compare_ucx(fabric: rig.Fabric) -> Iterator[Row]:
    where = "two cores an end" if len(SERVER_CORES) == 2 else "one core an end"
    for what, unit, test, column, scale in (
        ("8 B", "µs", ("tag_lat", 8, 10_000), verbs.UCX_TYPICAL_US, 1),
        ("8 B", "M/s", ("tag_bw", 8, 500_000), verbs.UCX_OVERALL_RATE, 1e-6),
        (
            "1 MiB",
            "Gb/s",
            ("tag_bw", MIB, 2000),
            verbs.UCX_OVERALL_MIBPS,
            middleware.GBPS_PER_MIBPS,
        ),
    ):
        rings, plain = (
            between_hosts(fabric, perftest(tls, *test), column, scale) for tls in ("rc_x", "rc_v")
        )
        yield rig.compare(f"`{test[0]}`, {what}, {where}", unit, rings, (BASELINE, plain), None)


def to_itself(fabric: rig.Fabric, transport: str) -> Trial:
    """One process, so that even two cores leave one for the adapter's thread."""
    test = ("-l", "-t", "fadd", "-x", transport, "-d", "mlx5_0:1", "-n", "100000", "-f")
    command = on_cores(CORES[:2], fabric.on("node1", ["ucx_perftest", *test]))
    return lambda: rig.last_numbers(rig.output_of(command))[verbs.UCX_TYPICAL_US]


def crowded_all_reduce(build: Path, fabric: rig.Fabric, transports: str) -> Trial:
    command = [
        *middleware.MPIRUN,
        *("--mca", "plm_rsh_agent", f"{fabric.verbena} ssh", "--host", "node1:4,node2:4"),
        *("--mca", "pml", "ucx", "-x", f"UCX_TLS={transports},self"),
        *("--mca", "mpi_yield_when_idle", "1"),
        *(str(build / "bench" / "mpi_timing"), "all-reduce", "8", "500"),
    ]
    job = on_cores(CORES[:2], fabric.on("node1", command))
    return lambda: rig.last_numbers(rig.output_of(job))[0]


def adapter_seconds(pid: int) -> float:
    """The processor time of a process's service thread."""
    (thread,) = (
        task
        for task in Path(f"/proc/{pid}/task").iterdir()
        if (task / "comm").read_text() == "verbena\n"
    )
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def idle_percent(fabric: rig.Fabric) -> float:
    """Of a server that has opened its rings, and has no client."""
    script = "echo $$; UCX_TLS=rc_x UCX_SOCKADDR_TLS_PRIORITY=rdmacm exec io_demo -q >/dev/null"
    command = fabric.on("node1", ["sh", "-c", script])
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            pid = int(server.stdout.readline())
            time.sleep(0.5)
            before = adapter_seconds(pid)
            time.sleep(1)
            return 100 * (adapter_seconds(pid) - before)
        finally:
            server.terminate()


def measure(build: Path) -> Iterator[Row]:
    with rig.fabric(build, "--direct-verbs") as fabric, rig.fabric(build) as without:
        yield from compare_ucx(fabric)
        rings, plain = (to_itself(fabric, transport) for transport in ("rc_mlx5", "rc_verbs"))
        yield rig.compare("`fadd` to itself, two cores", "µs", rings, (BASELINE, plain), None)
        rings, plain = (crowded_all_reduce(build, fabric, tls) for tls in ("rc_x", "rc_v"))
        what = "MPI all-reduce, 8 B, 8 yielding ranks on two cores"
        yield rig.compare(what, "µs", rings, (BASELINE, plain), None)
        on, off = (verbs.perftest(f, "ib_send_lat", 8, verbs.TYPICAL_US) for f in (fabric, without))
        baseline = "without the option", off
        yield rig.compare("`ib_send_lat`, which uses no rings", "µs", on, baseline, at_most(1.1))
        yield rig.median_of("Idle rings", "% of a core", lambda: idle_percent(fabric), at_most(1))
