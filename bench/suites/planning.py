"""The time that `verbena check` takes on 10,000 adapters, with the simulations of its costs."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rig
from rig import Row, at_most

# Each has eight adapters for its GPUs, and two more in the north-south plane.
NODES = 1250
DAMAGE = (
    (r"(node5/mlx5_0, to: )leaf1/5(}\n.*)leaf2/5", r"\1leaf2/5\2leaf1/5", 1),
    (r"(name: leaf3, model: )quantum-2", r"\1quantum", 1),
    (r"(from: node\d+/mlx5_7,.*)}", r"\1, width: 2x}", 1000),
    (r"  - {from: leaf20/40,.*\n", "", 1),
    (r"rail: 4", "rail: 4, pcie_generation: 4", 1),
)


def seconds_to_check(verbena: Path, words: list[str], findings: int) -> float:
    start = time.monotonic()
    done = subprocess.run([verbena, "check", "--json", *words], capture_output=True, check=False)
    seconds = time.monotonic() - start
    found = json.loads(done.stdout)["findings"]
    if len(found) != findings or not all(finding["cost"] for finding in found):
        raise SystemExit(f"expected {findings} findings with costs from: check {' '.join(words)}")
    return seconds


def measure(build: Path) -> Iterator[Row]:
    verbena = build / "bin" / "verbena"
    text = rig.output_of([str(verbena), "plan", "--system=dgx-b200", f"--nodes={NODES}", "-o", "-"])
    with tempfile.TemporaryDirectory() as folder:
        sound, faulty = Path(folder, "sound.yaml"), Path(folder, "faulty.yaml")
        sound.write_text(text)
        for pattern, replacement, count in DAMAGE:
            text = re.sub(pattern, replacement, text, count=count)
        faulty.write_text(text)
        for what, words, findings in (
            ("sound", [str(sound)], 0),
            ("five kinds of fault", [str(faulty)], len(DAMAGE)),
            ("the same, against the plan", [str(faulty), "--against", str(sound)], len(DAMAGE)),
        ):
            yield rig.median_of(
                f"`check` of {NODES * 10:,} adapters, {what}",
                "s",
                partial(seconds_to_check, verbena, words, findings),
                at_most(5),
            )
