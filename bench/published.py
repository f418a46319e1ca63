"""Published measurements, and the simulator's figure for each."""

import csv
import json
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).with_name("validation")
LARGE_BYTES = 64_000_000  # nccl-tests rounds 64 MiB down to a multiple of its ranks.
WORKLOADS = {
    "all_reduce": "all-reduce",
    "all_gather": "all-gather",
    "reduce_scatter": "reduce-scatter",
    "alltoall": "all-to-all",
}
STREAM_BYTES = 32 << 20


@dataclass(frozen=True)
class Row:
    cluster: str
    operation: str
    size: int
    measured_us: float
    simulated_us: float
    method: str

    @property
    def error(self) -> float:
        """Of the time, in percent."""
        return 100 * (self.simulated_us / self.measured_us - 1)

    @property
    def is_collective(self) -> bool:
        return self.operation in WORKLOADS


def table(name: str) -> list[dict[str, str]]:
    with (FOLDER / name).open(newline="") as file:
        return list(csv.DictReader(file))


def simulate(verbena: Path, arguments: Sequence[object]) -> dict[str, Any]:
    command = [str(verbena), "sim", *map(str, arguments), "--json"]
    result: dict[str, Any] = json.loads(subprocess.check_output(command, cwd=FOLDER))
    return result


def collective(verbena: Path, fabric: list[str], row: dict[str, str]) -> tuple[float, float, str]:
    workload = ["--workload", WORKLOADS[row["operation"]], "--size", row["bytes"]]
    result = simulate(verbena, [*fabric, *workload, "--level", "flow"])
    # Where only the bus bandwidth was printed, the time follows from it.
    measured = row["time_us"] or result["time_us"] * result["busbw_GBps"] / float(row["GBps"])
    return float(measured), result["time_us"], f"{result['algorithm']}, {result['protocol']}"


def perftest(verbena: Path, fabric: list[str], row: dict[str, str]) -> tuple[float, float, str]:
    """The time of one message, alone or in a stream."""
    size = int(row["bytes"])
    count = 1 if row["time_us"] else max(4, min(5000, STREAM_BYTES // size))
    result = simulate(verbena, [*fabric, "--workload", "stream", "--size", size, "--count", count])
    measured = row["time_us"] or size / float(row["GBps"]) / 1000
    return float(measured), result["time_us"] / count, "packet level"


def compare(verbena: Path) -> list[Row]:
    fabrics = {row["cluster"]: row["arguments"].split() for row in table("clusters.csv")}
    return [
        Row(
            row["cluster"],
            row["operation"],
            int(row["bytes"]),
            *(collective if row["operation"] in WORKLOADS else perftest)(
                verbena, fabrics[row["cluster"]], row
            ),
        )
        for row in table("measured.csv")
    ]


def median_and_worst(rows: Iterable[Row]) -> tuple[float, float]:
    errors = [abs(row.error) for row in rows]
    return statistics.median(errors), max(errors)
