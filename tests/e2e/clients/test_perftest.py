"""Debian's perftest, in every combination of transport and mode that it accepts."""

import itertools
import re
from dataclasses import dataclass

import pytest

TOOLS = [f"ib_{v}_{kind}" for v in ("send", "write", "read", "atomic") for kind in ("bw", "lat")]
TRANSPORTS = ["RC", "UC", "UD", "XRC"]
MODES = ["-a", "-b", "-q8", "-e"]
ITERATIONS = 5  # The least that perftest takes.
UD_MTU = 4096


@dataclass
class Run:
    tool: str
    transport: str = "RC"
    modes: tuple = ()

    def __str__(self):
        return "".join((self.tool, "-", self.transport, *self.modes))

    def command(self):
        iterations = ITERATIONS
        if (self.tool, self.transport) == ("ib_send_bw", "XRC") and "-q8" in self.modes:
            # With fewer iterations than queue pairs it posts no receive at all, and waits for ever.
            iterations = 16 if "-b" in self.modes else 8
        return (self.tool, "-F", "-n", iterations, "-c", self.transport, *self.modes)

    def lightened(self):
        """With -a, perftest fills 16 MiB for each queue pair, a byte at a time."""
        fewer = tuple(mode.replace("-q8", "-q2") for mode in self.modes)
        return Run(self.tool, self.transport, fewer) if "-a" in self.modes else self

    def is_accepted(self):
        _, verb, kind = self.tool.split("_")
        return not (
            (self.transport == "UD" and verb != "send")
            or (self.transport == "UC" and verb in ("read", "atomic"))
            or (kind == "lat" and ("-b" in self.modes or "-q8" in self.modes))
            or (verb == "write" and "-e" in self.modes)
            or (verb == "atomic" and "-a" in self.modes)
        )

    def sizes(self):
        largest = UD_MTU if self.transport == "UD" else 8 << 20
        if "-a" in self.modes:
            return [1 << power for power in range(1, largest.bit_length())]
        if "atomic" in self.tool:
            return [8]
        return [2 if self.tool.endswith("lat") else min(65536, largest)]


RUNS = [
    Run(tool, transport, modes)
    for tool in TOOLS
    for transport in TRANSPORTS
    for count in range(len(MODES) + 1)
    for modes in itertools.combinations(MODES, count)
]
ACCEPTED = [run for run in RUNS if run.is_accepted()]


def sizes_reported(output):
    return [int(size) for size in re.findall(r"^ *(\d+)[ \t]+\d+[ \t]", output, re.M)]


def exchange(fabric, *command):
    _, client = fabric.perftest(*command)
    return sizes_reported(client.stdout)


def check(fabric, run):
    assert exchange(fabric, *run.command()) == run.sizes()
    payload = sum(run.sizes()) * (ITERATIONS - 1)
    moved = "sent_bytes" if "read" in run.tool else "received_bytes"
    assert fabric.counters("node1")[moved] >= payload


@pytest.mark.parametrize("run", [run.lightened() for run in ACCEPTED], ids=str)
def test_accepted_combination(fabric, run):
    check(fabric, run)


@pytest.mark.outside
@pytest.mark.parametrize("run", [run for run in ACCEPTED if run != run.lightened()], ids=str)
def test_every_size_on_eight_queue_pairs(fabric, run):
    check(fabric, run)


def test_perftest_itself_refuses_every_other_combination(fabric):
    refused = [" ".join(map(str, run.command())) for run in RUNS if not run.is_accepted()]
    script = "".join(f"{line} 2>&1 | tr -d '\\n'; echo\n" for line in refused)
    messages = fabric.run("node1", "sh", "-c", script).stdout.splitlines()
    for command, message in zip(refused, messages, strict=True):
        assert re.search("only (available|possible)|not (available|possible)|cannot be", message), (
            command
        )


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    "options",
    [
        ("--memory", "copy"),
        ("--link-layer", "ethernet"),
        # perftest does not know this card, and so uses ibv_post_send in place of ibv_wr_*.
        ("--adapter", "connectx-8"),
    ],
    ids=lambda options: options[1],
)
def test_other_fabrics(start_fabric, options, tool):
    check(start_fabric("pair", *options), Run(tool))


@pytest.mark.parametrize("tool", TOOLS)
def test_dynamic_connections_need_no_rings(fabric, tool):
    check(fabric, Run(tool, "DC"))


@pytest.mark.parametrize(
    "run", [Run("ib_write_bw", "DC", ("-q8",)), Run("ib_send_lat", "UD", ("-e",))], ids=str
)
def test_with_direct_verbs(start_fabric, run):
    check(start_fabric("pair", "--direct-verbs"), run)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("transport", ["RC", "XRC"])
def test_under_sanitizers(start_sanitized_fabric, tool, transport):
    check(start_sanitized_fabric("pair"), Run(tool, transport))


@pytest.mark.parametrize(
    "line",
    [
        "ib_write_lat -s 4097 -n 20",  # One byte over the MTU.
        "ib_send_bw -s 64 -n 20000",  # Each queue wraps around many times.
        "ib_send_bw -s 64 -n 20000 -e",
        "ib_send_bw -s 64 -n 20000 -b -q 8 --use-srq",
        "ib_write_bw -s 64 -n 20000 -l 16 -Q 16",
        "ib_write_bw -s 64 -n 1000 -I 64 --use_old_post_send",
        "ib_read_bw -s 4096 -n 1000 --odp",
        "ib_atomic_bw -A CMP_AND_SWAP -n 1000",
        "ib_write_bw -s 4096 -n 1000 -x 0",
    ],
)
def test_other_options(fabric, line):
    size = re.search(r"-s (\d+)", line)
    assert exchange(fabric, *line.split(), "-F") == [int(size[1]) if size else 8]
