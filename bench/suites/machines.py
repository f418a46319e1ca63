"""Two network namespaces on a veth pair, beside UCX over TCP on the same link."""

import contextlib
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import namespaces
import rig
from namespaces import Namespace
from rig import Row, Trial, at_least, at_most

from suites import verbs
from suites.middleware import GBPS_PER_MIBPS
from suites.verbs import MIB

PORT = 18600
CORES = (rig.SERVER_CORE, rig.CLIENT_CORE)
# UCX finds net devices in sysfs, which shows those of the namespace that mounted it.
OWN_SYSFS = ("unshare", "--mount", "sh", "-c", 'mount -t sysfs sysfs /sys && exec "$@"', "sh")
Ends = tuple[Namespace, Namespace]


@dataclass(frozen=True)
class Link:
    """What to put before a command to run it at each end."""

    server: Sequence[str]
    client: Sequence[str]

    def trial(self, command: Sequence[str], column: int, scale: float = 1) -> Trial:
        server = [*self.server, *command, "-p", str(PORT)]
        client = [*self.client, *command, "-p", str(PORT), namespaces.ADDRESSES[0]]
        return lambda: rig.last_numbers(rig.run_pair(server, client, PORT))[column] * scale

    def perftest(self, program: str, size: int, column: int) -> Trial:
        repeats = "1000" if size == MIB else "20000"
        command = [program, "-s", str(size), "-n", repeats, "-F", "--report_gbits"]
        return self.trial(command, column)

    def write_bandwidth(self) -> Trial:
        return self.perftest("ib_write_bw", MIB, verbs.AVERAGE_GBPS)

    def ucx(self, transports: str, test: str, size: int) -> Trial:
        repeats = 1000 if size == MIB else 20000
        command = ["env", f"UCX_TLS={transports}", "ucx_perftest", "-f", "-t", test]
        if transports == "tcp":
            command.insert(1, f"UCX_NET_DEVICES={namespaces.DEVICE}")
        command += ["-s", str(size), "-n", str(repeats), "-w", str(repeats // 10)]
        if size == MIB:
            return self.trial(command, verbs.UCX_OVERALL_MIBPS, GBPS_PER_MIBPS)
        return self.trial(command, verbs.UCX_TYPICAL_US)


def bare(ends: Ends) -> Link:
    """Each machine has one core, for all that it runs."""
    return Link(*(rig.pinned(CORES[i], [*end.enter(), *OWN_SYSFS]) for i, end in enumerate(ends)))


@contextlib.contextmanager
def fabric(build: Path, ends: Ends, *options: str) -> Iterator[Link]:
    outside = bare(ends)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        file = Path(folder, "fabric.yaml")
        file.write_text(namespaces.FABRIC)
        prefixes = []
        for host, enter in (("node1", outside.server), ("node2", outside.client)):
            runtime = f"VERBENA_RUNTIME_DIR={tempfile.mkdtemp(dir=folder)}"
            verbena = [*enter, "env", runtime, str(build / "bin" / "verbena")]
            rig.output_of([*verbena, "up", str(file), "--hosts", host, *options])
            stack.callback(rig.output_of, [*verbena, "down"])
            prefixes.append([*verbena, "run", "--name", "default", "--"])
        yield Link(*prefixes)


def beside_tcp(build: Path, ends: Ends) -> Iterator[Row]:
    bandwidth = "UCX `tag_bw` over TCP", bare(ends).ucx("tcp", "tag_bw", MIB)
    latency = "UCX `tag_lat` over TCP", bare(ends).ucx("tcp", "tag_lat", 8)
    with fabric(build, ends) as link:
        for what, ours in (
            ("`ib_write_bw`", link.write_bandwidth()),
            ("UCX `tag_bw`", link.ucx("rc", "tag_bw", MIB)),
        ):
            yield rig.compare(f"{what}, 1 MiB", "Gb/s", ours, bandwidth, at_least(1))
        for what, ours in (
            ("`ib_send_lat`", link.perftest("ib_send_lat", 8, verbs.TYPICAL_US)),
            ("UCX `tag_lat`", link.ucx("rc", "tag_lat", 8)),
        ):
            yield rig.compare(f"{what}, 8 B", "µs", ours, latency, at_most(1))
    with tempfile.NamedTemporaryFile("w") as key:
        print(secrets.token_hex(32), file=key, flush=True)
        for what, options in (("VXLAN", ("--vxlan", "1")), ("encrypted", ("--key", key.name))):
            with fabric(build, ends, *options) as link:
                ours = link.write_bandwidth()
                yield rig.compare(f"`ib_write_bw`, 1 MiB, {what}", "Gb/s", ours, bandwidth, None)


def under_loss(build: Path, ends: Ends) -> Row:
    """The veth carries single packets here, or a drop would take a whole GSO send."""
    for end in ends:
        end.segment_early()
    with fabric(build, ends, "--adapter", "connectx-8") as link:

        def at_loss(percent: int) -> float:
            for end in ends:
                end.drop(percent)
            return link.write_bandwidth()()

        what = "`ib_write_bw`, 1 MiB, 1% loss, selective repeat"
        sound = "no loss", lambda: at_loss(0)
        return rig.compare(what, "Gb/s", lambda: at_loss(1), sound, at_least(0.8))


def measure(build: Path) -> Iterator[Row]:
    try:
        with namespaces.pair() as ends:
            yield from beside_tcp(build, ends)
            yield under_loss(build, ends)
    except namespaces.UnavailableError as reason:
        yield f"not run, for want of network namespaces: {reason}", "", "", ""
