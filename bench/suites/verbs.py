"""perftest, with its default options, beside memcpy and UCX over shared memory."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, Trial, at_least, at_most

KIB, MIB = 1 << 10, 1 << 20
PERFTEST_PORT = 18515
UCX_PORT = 13337
# Columns of the programs' reports.
TYPICAL_US, AVERAGE_GBPS, MESSAGES_MPPS = 4, 3, 4
UCX_TYPICAL_US, UCX_OVERALL_MIBPS, UCX_OVERALL_RATE = 1, 5, 7


def perftest(
    fabric: rig.Fabric, program: str, size: int, column: int, host: str = "node2"
) -> Trial:
    command = [program, "-s", str(size), "-F", "--report_gbits"]
    return lambda: rig.last_numbers(fabric.run_pair(command, PERFTEST_PORT, host))[column]


def ucx_command(transports: str, test: str, size: int) -> list[str]:
    repeats = 500_000 if size < KIB else 3_000
    command = ["ucx_perftest", "-t", test, "-s", str(size), "-n", str(repeats), "-f"]
    return ["env", f"UCX_TLS={transports}", *command, "-w", str(repeats // 10)]


def ucx_shared_memory(test: str, size: int, column: int, scale: float = 1) -> Trial:
    command = ucx_command("sm,self", test, size)
    server = rig.pinned(rig.SERVER_CORE, command)
    client = rig.pinned(rig.CLIENT_CORE, [*command, "localhost"])
    return lambda: rig.last_numbers(rig.run_pair(server, client, UCX_PORT))[column] * scale


def baseline(build: Path, way: str, size: int) -> tuple[str, Trial]:
    command = rig.pinned(rig.CLIENT_CORE, [str(build / "bench" / "baseline"), way, str(size)])
    return f"`{way}`", lambda: float(rig.output_of(command))


def small_messages(fabric: rig.Fabric) -> Iterator[Row]:
    for program, test, bound in (
        ("ib_write_lat", "ucp_put_lat", 1.5),
        ("ib_send_lat", "tag_lat", 1),
    ):
        ucx = f"UCX `{test}`", ucx_shared_memory(test, 8, UCX_TYPICAL_US)
        ours = perftest(fabric, program, 8, TYPICAL_US)
        yield rig.compare(f"`{program}`, 8 B", "µs", ours, ucx, at_most(bound))
    ucx = "UCX `tag_bw`", ucx_shared_memory("tag_bw", 8, UCX_OVERALL_RATE, 1e-6)
    ours = perftest(fabric, "ib_write_bw", 8, MESSAGES_MPPS)
    yield rig.compare("`ib_write_bw`, 8 B", "M/s", ours, ucx, at_least(1.5))


def large_messages(build: Path, fabric: rig.Fabric) -> Iterator[Row]:
    for program in ("ib_write_bw", "ib_read_bw", "ib_send_bw"):
        for size, label in ((64 * KIB, "64 KiB"), (MIB, "1 MiB")):
            target = at_least(0.8 if (program, size) == ("ib_send_bw", 64 * KIB) else 0.9)
            ours = perftest(fabric, program, size, AVERAGE_GBPS)
            theirs = baseline(build, "memcpy", size)
            yield rig.compare(f"`{program}`, {label}", "Gb/s", ours, theirs, target)


def start_up_ms(verbena: Path) -> float:
    start = time.perf_counter()
    rig.output_of([str(verbena), "run", "--", "true"])
    return (time.perf_counter() - start) * 1e3


def idle_mib(fabric: rig.Fabric) -> float:
    command = [str(fabric.verbena), "status", "--json", "--name", fabric.name]
    status = json.loads(rig.output_of(command))
    pages = int(Path(f"/proc/{status['daemon_pid']}/statm").read_text().split()[1])
    return float(pages * 4 * KIB + status["usage"]["shared_bytes"]) / MIB


def measure(build: Path) -> Iterator[Row]:
    with rig.fabric(build) as fabric:
        yield from small_messages(fabric)
        yield from large_messages(build, fabric)
    with rig.fabric(build, "--memory", "copy") as fabric:
        ours = perftest(fabric, "ib_write_bw", MIB, AVERAGE_GBPS)
        theirs = baseline(build, "process_vm_writev", MIB)
        what = "`ib_write_bw`, 1 MiB, `--memory copy`"
        yield rig.compare(what, "Gb/s", ours, theirs, at_least(0.9))
    with rig.fabric(build) as fabric:
        yield rig.median_of("an idle fabric", "MiB", lambda: idle_mib(fabric), at_most(10))
        what = "`verbena run -- true`"
        yield rig.median_of(what, "ms", lambda: start_up_ms(fabric.verbena), at_most(50))
