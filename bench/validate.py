"""Makes the validation page: `validate.py BUILD [FILE]`. It fails when an error is too large."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from published import FOLDER, LARGE_BYTES, Row, compare, median_and_worst, simulate, table

MEDIAN_BOUND, WORST_BOUND, LEVELS_BOUND = 5, 15, 5
BOTH_LEVELS = [
    "dgx-h100:2 --workload all-reduce --size 256MiB",
    "dgx-b200:4 --workload all-reduce --size 64MiB",
    "dgx-h100:10 --gpus-per-node 4 --workload all-gather --size 64MiB",
    "dgx-h100:10 --workload all-to-all --size 8MiB",
    "dgx-b300:8 --workload broadcast --size 32MiB --link-layer ethernet",
    "dgx-b200:48 --workload all-reduce --size 8MiB --sharp",
    "dgx-b200:128 --workload all-reduce --size 4MiB",
]
# Shown, and not held to the bound: flows that collide on a lossless fabric also block others.
COLLIDING = (
    "fat-tree:4 --workload all-reduce --size 16MiB --algorithm ring --routing ecmp"
    " --placement scattered"
)


def size_text(size: int) -> str:
    unit = next(power for power in (3, 2, 1, 0) if size >= 0.999 * 1024**power)
    return f"{size / 1024**unit:.0f} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


def markdown(header: str, alignment: str, rows: Iterable[Sequence[object]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |" for row in rows)
    return "\n".join([f"| {header} |", f"|{alignment}|", *lines])


def summary(rows: list[Row]) -> str:
    groups = {
        "collectives of 64 MiB and more": [row for row in rows if row.size >= LARGE_BYTES],
        "smaller collectives": [r for r in rows if r.is_collective and r.size < LARGE_BYTES],
        "perftest, up to 8 MiB": [row for row in rows if not row.is_collective],
    }
    cells = (
        (name, len(group), *(f"{error:.1f}%" for error in median_and_worst(group)))
        for name, group in groups.items()
    )
    return markdown("measurements | rows | median error | worst error", "---|--:|--:|--:", cells)


def cluster_sections(rows: list[Row]) -> Iterator[str]:
    for cluster in table("clusters.csv"):
        cells = (
            (
                row.operation,
                size_text(row.size),
                f"{row.measured_us:.2f}",
                f"{row.simulated_us:.2f}",
                f"{round(row.error, 1) + 0:+.1f}%",
                row.method,
            )
            for row in rows
            if row.cluster == cluster["cluster"]
        )
        header = "operation | size | measured, µs | simulated, µs | error | run as"
        yield (
            f"### {cluster['description']}\n\n[Source]({cluster['source']}). "
            f"Simulated as `{cluster['arguments']}`. Link rate: {cluster['link_rate']}.\n\n"
            + markdown(header, "---|--:|--:|--:|--:|---", cells)
        )


def both_levels(verbena: Path, words: str) -> tuple[float, float, float]:
    packet, flow = (
        simulate(verbena, [*words.split(), "--level", level])["time_us"]
        for level in ("packet", "flow")
    )
    return packet, flow, 100 * (flow / packet - 1)


def main() -> None:
    verbena = Path(sys.argv[1]).resolve() / "bin" / "verbena"
    rows = compare(verbena)
    levels = {words: both_levels(verbena, words) for words in [*BOTH_LEVELS, COLLIDING]}
    cells = (
        (f"`{words}`", f"{packet:.1f}", f"{flow:.1f}", f"{round(difference, 1) + 0:+.1f}%")
        for words, (packet, flow, difference) in levels.items()
    )
    page = (FOLDER / "page.md").read_text()
    page = page.format(
        summary=summary(rows),
        levels=markdown("run | packets, µs | flows, µs | difference", "---|--:|--:|--:", cells),
        clusters="\n\n".join(cluster_sections(rows)),
    )
    if len(sys.argv) > 2:
        Path(sys.argv[2]).write_text(page)
    else:
        print(page, end="")
    median, worst = median_and_worst(row for row in rows if row.size >= LARGE_BYTES)
    apart = max(abs(levels[words][2]) for words in BOTH_LEVELS)
    if median > MEDIAN_BOUND or worst > WORST_BOUND or apart > LEVELS_BOUND:
        raise SystemExit(f"median {median:.1f}%, worst {worst:.1f}%, levels {apart:.1f}% apart")


if __name__ == "__main__":
    main()
