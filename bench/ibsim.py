"""The baseline for management: ibsim's pretend fabric, and timing OpenSM on it or on Verbena."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from rig import output_of

# Turns a command into one that runs on a fabric's first host.
Placer = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Ibsim:
    pid: int
    socket_name: str
    folder: Path

    def on(self, command: Sequence[str]) -> list[str]:
        # The preloaded library writes a sysfs of its own into the working directory.
        settings = ["-C", str(self.folder), f"IBSIM_SOCKNAME={self.socket_name}"]
        return ["env", *settings, "ibsim-run", *command]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    routing_s: float = 0  # The part of a sweep in which OpenSM assigns LIDs and computes routes.


def peak_mib(pid: int) -> float:
    """The most that a process has had resident, shared memory included."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def nodes_in(net_file: Path) -> list[list[str]]:
    lines = net_file.read_text().splitlines()
    return [line.split() for line in lines if line.startswith(("Switch", "Hca", "Ca"))]


@contextlib.contextmanager
def ibsim(net_file: Path) -> Iterator[Ibsim]:
    """Runs ibsim on a file from `verbena export`, and yields once it has read it."""
    nodes = nodes_in(net_file)
    switches = sum(words[0] == "Switch" for words in nodes)
    ports = sum(int(words[1]) + 1 for words in nodes)
    limits = ["-N", str(len(nodes) + 1), "-S", str(switches + 1), "-P", str(ports + 1)]
    name = f"bench-{os.getpid()}-{time.monotonic_ns()}"
    command = ["env", f"IBSIM_SOCKNAME={name}", "ibsim", "-s", "-n", *limits, str(net_file)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running,
    ):
        try:
            while f"@{name}:ctl" not in Path("/proc/net/unix").read_text():
                if running.poll() is not None:
                    raise SystemExit(f"failed: {' '.join(command)}")
                time.sleep(0.005)
            yield Ibsim(running.pid, name, Path(folder))
        finally:
            running.kill()


def logged_at(log: str, event: str) -> datetime:
    for line in log.splitlines():
        if event in line:
            return datetime.strptime(" ".join(line.split()[2:4]), "%H:%M:%S %f")
    raise SystemExit(f"OpenSM never logged '{event}':\n{log[-2000:]}")


def first_sweep(place: Placer) -> Cost:
    """Runs OpenSM, with its defaults and no cache, until the subnet is up."""
    with tempfile.TemporaryDirectory() as folder:
        log, peak = Path(folder, "log"), Path(folder, "peak")
        opensm = [f"OSM_CACHE_DIR={folder}", f"OSM_TMP_DIR={folder}", "opensm", "-o", "-f", log]
        command = place(["env", *map(str, opensm)])
        start = time.monotonic()
        output_of(["time", "-f", "%M", "-o", str(peak), *command])
        seconds = time.monotonic() - start
        events = ("Entering MASTER state", "tables configured", "SUBNET UP")
        master, routed, _ = (logged_at(log.read_text(), event) for event in events)
        routing_s = (routed - master).total_seconds() % timedelta(days=1).total_seconds()
        return Cost(seconds, int(peak.read_text()) / 1024, routing_s)
