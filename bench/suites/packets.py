"""The packet path on one machine, beside memcpy, and on a lossy link beside a sound one."""

from collections.abc import Iterator
from pathlib import Path

import rig
from rig import Row, at_least

from suites.verbs import AVERAGE_GBPS, MIB, TYPICAL_US, baseline, perftest


def under_loss(build: Path, adapter: str, scheme: str, target: rig.Target | None) -> Row:
    options = ("--path", "packet", "--adapter", adapter)
    with rig.fabric(build, *options) as sound, rig.fabric(build, *options) as lossy:
        drop = ["link", "drop", "node1/mlx5_0", "--loss", "1%", "--name", lossy.name]
        rig.output_of([str(lossy.verbena), *drop])
        ours, theirs = (perftest(f, "ib_write_bw", MIB, AVERAGE_GBPS) for f in (lossy, sound))
        what = f"`ib_write_bw`, 1 MiB, 1% loss, {scheme}"
        return rig.compare(what, "Gb/s", ours, ("no loss", theirs), target)


def measure(build: Path) -> Iterator[Row]:
    memcpy = baseline(build, "memcpy", MIB)
    for layer in ("infiniband", "ethernet"):
        with rig.fabric(build, "--path", "packet", "--link-layer", layer) as fabric:
            ours = perftest(fabric, "ib_write_bw", MIB, AVERAGE_GBPS)
            what = f"`ib_write_bw`, 1 MiB, {layer}"
            yield rig.compare(what, "Gb/s", ours, memcpy, at_least(0.25))
    yield under_loss(build, "connectx-8", "selective repeat", at_least(0.8))
    yield under_loss(build, "connectx-7", "go-back-N", None)
    with rig.fabric(build, "--path", "packet") as fabric, rig.fabric(build) as direct:
        for program in ("ib_send_lat", "ib_write_lat", "ib_read_lat"):
            ours, theirs = (perftest(f, program, 8, TYPICAL_US) for f in (fabric, direct))
            yield rig.compare(f"`{program}`, 8 B", "µs", ours, ("direct path", theirs), None)
