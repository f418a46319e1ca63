"""Two network namespaces on a veth pair, which stand for two machines in benchmarks and tests.

They belong to a user namespace of their own, so they need no root and reach nothing else.
"""

import contextlib
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEVICE = "wire0"
ADDRESSES = ("10.99.0.1", "10.99.0.2")
HOLD = ("sh", "-c", "echo; exec cat")
SEARCH_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
FABRIC = f"""\
version: 1
link_layer: ethernet
hosts:
  - {{name: 'node[1-2]', address: {ADDRESSES[0]}}}
topology: {{kind: star}}
"""


class UnavailableError(Exception):
    """This machine cannot make them; the message says why."""


@dataclass(frozen=True)
class Namespace:
    pid: int
    address: str
    owner: dict[str, Any]  # For subprocess: who runs the commands.

    def enter(self) -> list[str]:
        """What to put before a command."""
        return ["nsenter", "--preserve-credentials", "-U", "-n", "-t", str(self.pid)]

    def run(self, *command: str, text: str | None = None) -> str:
        done = subprocess.run(
            [*self.enter(), *command],
            input=text,
            capture_output=True,
            text=True,
            check=False,
            env={"PATH": SEARCH_PATH},
            **self.owner,
        )
        if done.returncode != 0:
            raise UnavailableError(f"{' '.join(command)}: {done.stderr.strip()}")
        return str(done.stdout)

    def tcp_tables(self) -> Path:
        return Path(f"/proc/{self.pid}/net")

    def segment_early(self) -> None:
        """Makes the veth carry single packets, as a cable does, and not whole GSO sends."""
        self.run("ip", "link", "set", DEVICE, "gso_max_segs", "1")

    def drop(self, percent: int, match: str = "meta l4proto udp") -> None:
        """From now on nftables drops this share of what comes in and matches, at random."""
        rules = (
            "flush ruleset\n"
            "table netdev loss { chain in {\n"
            f"type filter hook ingress device {DEVICE} priority 0;\n"
            f"{match} numgen random mod 100 < {percent} counter drop\n"
            "}\n}\n"
        )
        self.run("nft", "-f", "-", text=rules)

    def dropped(self) -> int:
        return int(self.run("nft", "list", "ruleset").partition("packets")[2].split()[0])


@contextlib.contextmanager
def held(command: list[str], owner: dict[str, Any]) -> Iterator[int]:
    """Gives the id of a process that keeps its namespaces alive until its input ends."""
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, *HOLD], text=True, **pipes, **owner) as holder:
        if holder.stdout is None or not holder.stdout.readline():
            raise UnavailableError(holder.communicate()[1].strip())
        yield holder.pid


@contextlib.contextmanager
def pair(mtu: int = 9000, **owner: Any) -> Iterator[tuple[Namespace, Namespace]]:
    for tool in ("unshare", "nsenter", "ip", "nft"):
        if shutil.which(tool, path=SEARCH_PATH) is None:
            raise UnavailableError(f"{tool} is not installed")
    with held(["unshare", "--map-root-user", "--net"], owner) as first_pid:
        first = Namespace(first_pid, ADDRESSES[0], owner)
        with held([*first.enter(), "unshare", "--net"], owner) as second_pid:
            second = Namespace(second_pid, ADDRESSES[1], owner)
            peer = ("peer", "name", DEVICE, "netns", str(second_pid))
            first.run("ip", "link", "add", "name", DEVICE, "type", "veth", *peer)
            for end in (first, second):
                steps = (
                    "link set lo up\n"
                    f"address add {end.address}/24 dev {DEVICE}\n"
                    f"link set {DEVICE} mtu {mtu} up\n"
                )
                end.run("ip", "-batch", "-", text=steps)
            while any(
                "state UP" not in end.run("ip", "link", "show", DEVICE) for end in (first, second)
            ):
                time.sleep(0.01)
            yield first, second
