"""Writes between two hosts' buffers on one GPU, beside cudaMemcpy within one process."""

import re
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, at_least


def measure(build: Path) -> Iterator[Row]:
    if not shutil.which("nvidia-smi"):
        yield "skipped: there is no NVIDIA GPU", "", "", ""
        return
    with rig.fabric(build) as fabric:
        command = fabric.on("node1", [str(build / "tests" / "gpu-bandwidth")])
        outputs = "".join(rig.output_of(command) for _ in range(rig.RUNS))

    def rate(name: str) -> float:
        return statistics.median(float(x) for x in re.findall(rf"^{name} (\d+)", outputs, re.M))

    baselines = {"queued": "`cudaMemcpy`, queued", "awaited": "`cudaMemcpy`, each awaited"}
    for ordering, what in (("relaxed", "relaxed ordering"), ("ordered", "last word last")):
        for baseline, name in baselines.items():
            ours, theirs = rate(ordering), rate(baseline)
            ratio = at_least(0.8).judge(ours / theirs)
            yield f"64 MiB writes, {what}", f"{ours:.0f} GB/s", f"{theirs:.0f} GB/s, {name}", ratio
