"""Checks that includes point down the layers of docs/architecture.md, and never up or across."""

import re
import sys
from pathlib import Path

# A folder may include itself and the folders of earlier rows.
LAYERS = [
    ["base"],
    ["model", "wire"],
    ["congestion", "reduction", "routing"],
    ["transport", "switching"],
    ["live/fabric", "sim", "debug"],
    ["live/shared", "plan"],
    ["live/process", "live/tunnel", "daemon", "capture", "check"],
    ["live/memory", "ui"],
    ["live/adapter"],
    ["live/packet", "live/rings"],
    ["relay", "sharp", "compat/watch"],
    ["compat/verbs", "compat/rdmacm", "compat/umad", "compat/host", "compat/mlx5", "cli"],
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}
# The daemon and the simulator are programs of their own: only commands start them.
PRIVATE = {"daemon": {"cli"}, "sim": {"cli", "plan", "check", "ui"}}
# Engines are also run on a virtual clock, so they have no clock and no I/O of their own.
ENGINES = {"transport", "switching", "routing", "congestion", "reduction"}
FORBIDDEN_IN_ENGINES = re.compile(r"base/clock\.h|(time|unistd|stdio|pthread|fcntl|sys/.*)\.h")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])(.+?)[">]')


def layer_of(path: str) -> str | None:
    return next((folder for folder in RANKS if path.startswith(f"{folder}/")), None)


def fault_in(own: str, header: str, ours: bool) -> str | None:
    if own in ENGINES and FORBIDDEN_IN_ENGINES.fullmatch(header):
        return f"an engine may not include {header}"
    if ours and header.startswith(".."):
        return f"name {header} from the top of src/"
    other = layer_of(header) if ours else None
    if other is None or other == own:
        return None
    if RANKS[other] >= RANKS[own] or own not in PRIVATE.get(other, {own}):
        return f"{own} may not include {header}"
    return None


def faults(source: Path) -> list[str]:
    found = []
    for file in sorted(source.rglob("*.[ch]")):
        own = layer_of(file.relative_to(source).as_posix())
        if own is None:
            found.append(f"{file}: its folder is in no layer")
            continue
        for number, line in enumerate(file.read_text().splitlines(), start=1):
            match = INCLUDE.match(line)
            if match and (fault := fault_in(own, match[2], match[1] == '"')):
                found.append(f"{file}:{number}: {fault}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
