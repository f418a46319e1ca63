"""Running pinned programs, on a fabric or without one, and comparing their medians."""

import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

# What is measured, Verbena's figure, the baseline's, and the ratio with its target.
Row = tuple[str, str, str, str]
Trial = Callable[[], float]

RUNS = int(os.environ.get("BENCH_RUNS", "7"))
TIMEOUT_S = 120
SERVER_CORE, CLIENT_CORE = (sorted(os.sched_getaffinity(0)) * 2)[:2]


def pinned(core: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "-c", str(core), *command]


def output_of(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    if done.returncode != 0:
        raise SystemExit(f"failed: {' '.join(command)}\n{done.stdout}{done.stderr}")
    return done.stdout


def is_listening(pid: int, port: int) -> bool:
    """In the network namespace of that process."""
    tables = (Path(f"/proc/{pid}/net", name) for name in ("tcp", "tcp6"))
    rows = (line.split() for t in tables if t.exists() for line in t.read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


def run_pair(server: Sequence[str], client: Sequence[str], port: int | None) -> str:
    """Gives the client's output. With no port, the client waits for the server itself."""
    with subprocess.Popen(server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as serving:
        try:
            while (
                port is not None and serving.poll() is None and not is_listening(serving.pid, port)
            ):
                time.sleep(0.005)
            return output_of(client)
        finally:
            serving.kill()


def last_numbers(output: str) -> list[float]:
    """The numbers on the last line that has nothing else, but for a label ending in a colon."""
    for line in reversed(output.splitlines()):
        with contextlib.suppress(ValueError):
            if numbers := [float(word) for word in line.rpartition(":")[2].split()]:
                return numbers
    raise SystemExit(f"no figures in:\n{output}")


@dataclass(frozen=True)
class Fabric:
    verbena: Path
    name: str
    run_options: tuple[str, ...] = ()

    def on(self, host: str, command: Sequence[str]) -> list[str]:
        options = ("--name", self.name, "--host", host, *self.run_options)
        return [str(self.verbena), "run", *options, "--", *command]

    def run_pair(self, command: Sequence[str], port: int, client_host: str = "node2") -> str:
        """Runs a program as the server on node1, and again with that name added as the client."""
        server = pinned(SERVER_CORE, self.on("node1", command))
        return run_pair(
            server, pinned(CLIENT_CORE, self.on(client_host, [*command, "node1"])), port
        )


@contextlib.contextmanager
def fabric(build: Path, *options: str) -> Iterator[Fabric]:
    started = Fabric(build / "bin" / "verbena", f"bench-{os.getpid()}-{time.monotonic_ns()}")
    output_of([str(started.verbena), "up", "--name", started.name, *options])
    try:
        yield started
    finally:
        output_of([str(started.verbena), "down", "--name", started.name])


@dataclass(frozen=True)
class Target:
    bound: float
    at_least: bool

    def judge(self, value: float, unit: str = "") -> str:
        met = value >= self.bound if self.at_least else value <= self.bound
        sign = "≥" if self.at_least else "≤"
        return f"{value:.2f}{unit} ({sign} {self.bound:g}{'' if met else ', missed'})"


def at_least(bound: float) -> Target:
    return Target(bound, at_least=True)


def at_most(bound: float) -> Target:
    return Target(bound, at_least=False)


def compare(
    what: str, unit: str, ours: Trial, baseline: tuple[str, Trial], target: Target | None
) -> Row:
    """The two take turns, so that a change in the machine's speed reaches both."""
    name, theirs = baseline
    pairs = [(ours(), theirs()) for _ in range(RUNS)]
    our, their = (statistics.median(values) for values in zip(*pairs, strict=True))
    ratio = target.judge(our / their) if target else f"{our / their:.2f}"
    return what, f"{our:.3g} {unit}", f"{their:.3g} {unit}, {name}", ratio


def median_of(what: str, unit: str, trial: Trial, target: Target) -> Row:
    value = statistics.median(trial() for _ in range(RUNS))
    return what, f"{value:.4g} {unit}", "", target.judge(value, f" {unit}")
