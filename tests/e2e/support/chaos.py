"""Seeded faults under the checked traffic of tests/chaos. docs/faults.md says what is checked."""

import collections
import contextlib
import os
import random
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import TIMEOUT_S, Fabric, Sandbox, has_ended, wait_until

PEERS = 3
ROUNDS = 8  # That each link must carry, each way, after each fault.


@dataclass
class Way:
    options: tuple
    carrier: str | None = None  # Which count of `moved_bytes` must rise.
    arguments: tuple = ()
    launcher: tuple = ()


WAYS = {
    "mapped": Way((), "mapped"),
    "helped": Way((), "helped", arguments=("threaded",)),
    "copy": Way(("--memory", "copy"), "copy"),
    "memory-file": Way(("--memory", "copy"), "copy", launcher=("forbid-process-vm",)),
    "packet": Way(("--path", "packet")),
    "selective": Way(("--path", "packet", "--adapter", "connectx-8", "--link-layer", "ethernet")),
}


class CrampedSandbox(Sandbox):
    """Keeps its fabrics on a small tmpfs of its own, where users may make one."""

    def __init__(self):
        super().__init__()
        self._entry = ()
        script = 'mount -t tmpfs -o size=64k none "$0" && echo mounted && exec cat'
        self._holder = self.start(
            "unshare", "-Urm", "sh", "-c", script, self.runtime, stdin=subprocess.PIPE
        )
        wait_until(lambda: self._holder.stdout or self._holder.returncode is not None, "a tmpfs")
        self.is_cramped = bool(self._holder.stdout)
        if self.is_cramped:
            self._entry = ("nsenter", "--preserve-credentials", "-U", "-m", "-t", self._holder.pid)
            self.runtime = Path(f"/proc/{self._holder.pid}/root{self.runtime}")

    def __exit__(self, *_):
        self._holder.kill()
        super().__exit__()

    def start(self, *command, **options):
        return super().start(*self._entry, *command, **options)


def descriptors_of(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


class Peer:
    def __init__(self, fabric, way, board, rank):
        self.orders, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = (*way.launcher, "chaos-peer", board, rank, PEERS, *way.arguments)
        with theirs:
            self.process = fabric.start(f"node{rank + 1}", *command, stdin=theirs)
        self.pid = self.process.pid

    def order(self, *words):
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.orders.send(" ".join(map(str, words)).encode())

    def reap(self, status):
        with self.orders:
            assert self.process.wait(check=False).returncode == status, self.process.describe()


class Chaos:
    """Each fault is a method, which mends what it broke before it returns."""

    def __init__(self, sandbox, way, seed, patience_s=TIMEOUT_S):
        self.sandbox = sandbox
        self.way = WAYS[way]
        self.random = random.Random(f"{way} {seed}")
        self.patience_s = patience_s
        self.board = sandbox.folder("board") / "board"
        self.faults = collections.Counter()
        self.moved = collections.Counter()
        self.totals = {}
        self.start()

    def start(self):
        self.fabric = Fabric(self.sandbox, f"star:{PEERS}", *self.way.options)
        self.daemon = self.fabric.status()["daemon_pid"]
        self.peers = [self.start_peer(rank) for rank in range(PEERS)]
        self.settle()
        # The daemon closes the connection of `status` a moment after that has ended.
        self.daemon_descriptors = descriptors_of(self.daemon)
        self.peer_descriptors = max(descriptors_of(peer.pid) for peer in self.peers)

    def close(self):
        if not has_ended(self.daemon):
            os.kill(self.daemon, signal.SIGCONT)
        self.fabric.close()

    def start_peer(self, rank):
        return Peer(self.fabric, self.way, self.board, rank)

    def order_all(self, *words):
        for peer in self.peers:
            peer.order(*words)

    def settle(self):
        """Returns once every link has carried traffic both ways, and the peers rest."""
        self.order_all("settle", ROUNDS)
        waiting = {peer.orders for peer in self.peers}
        deadline = time.monotonic() + self.patience_s
        while waiting:
            ready, _, _ = select.select(waiting, [], [], max(0, deadline - time.monotonic()))
            assert ready, f"a hang\n{self.describe_peers()}"
            for orders in ready:
                with contextlib.suppress(ConnectionResetError):
                    if answer := orders.recv(100).split():
                        names = ("completions", "bytes", "sessions")
                        self.totals = dict(zip(names, map(int, answer), strict=True))
                        waiting.remove(orders)
                assert orders not in waiting, f"a peer has ended\n{self.describe_peers()}"

    def describe_peers(self):
        self.order_all("describe")
        time.sleep(0.2)  # A peer that hangs says nothing.
        return "".join(peer.process.describe() for peer in self.peers)

    def verbena(self, *words):
        self.sandbox.run("verbena", *words, "--name", self.fabric.name)

    def linger(self):
        """For less or for longer than a connection's retries last."""
        time.sleep(self.random.choice([0.001, 0.005, 0.05]) * self.random.random())

    def strike(self, number):
        """Signals a peer: mostly by a timer of its own, which finds it at work."""
        rank = self.random.randrange(PEERS)
        if self.random.random() < 0.8:
            self.peers[rank].order("strike", int(number), self.random.randrange(3000))
        else:
            self.linger()
            os.kill(self.peers[rank].pid, number)
        return rank

    def kill_client(self):
        rank = self.strike(signal.SIGKILL)
        self.peers[rank].reap(-signal.SIGKILL)
        self.peers[rank] = self.start_peer(rank)
        if self.random.random() < 0.25:  # Again, while it starts.
            time.sleep(self.random.uniform(0, 0.02))
            self.peers[rank].process.kill()
            self.peers[rank].reap(-signal.SIGKILL)
            self.peers[rank] = self.start_peer(rank)

    def stop_client(self):
        victim = self.peers[self.strike(signal.SIGSTOP)]
        victim.process.wait_for(lambda: is_stopped(victim.pid), "a peer to stop")
        if self.random.random() < 0.7:  # The others take away what it may be in the midst of.
            for peer in self.peers:
                if peer is not victim:
                    peer.order("reconnect")
        self.linger()
        os.kill(victim.pid, signal.SIGCONT)

    def stop_daemon(self):
        os.kill(self.daemon, signal.SIGSTOP)
        if self.random.random() < 0.5:
            self.kill_client()
        self.linger()
        os.kill(self.daemon, signal.SIGCONT)

    def kill_daemon(self):
        self.note_ways()
        os.kill(self.daemon, signal.SIGKILL)
        self.settle()
        self.dismiss_peers()
        self.clear_away()
        self.start()

    def any_port(self):
        return f"node{self.random.randrange(PEERS) + 1}/mlx5_0"

    def flap_link(self):
        down = f"{self.random.choice([1, 10, 50])}ms"
        self.verbena("link", "flap", self.any_port(), "--count", 1, "--down", down)

    def impair_link(self):
        port = self.any_port()
        faults = [f"--{name}=1%" for name in ("loss", "corrupt", "duplicate", "reorder")]
        self.verbena("link", "drop", port, *faults, "--seed", self.random.randrange(1000))
        self.linger()
        self.verbena("link", "up", port)

    def fill_arena(self):
        filler = self.fabric.start("node1", "chaos-arena", "fill", stdin=subprocess.PIPE)
        filler.wait_for(lambda: filler.stdout, "the arena to be full")
        self.kill_client()
        self.linger()
        filler.popen.stdin.close()
        filler.wait()

    def fill_folder(self):
        filler = '"$VERBENA_RUNTIME_DIR/filler"'
        full = self.sandbox.run("sh", "-c", f"head -c 1M /dev/zero >{filler}", check=False)
        assert "No space left" in full.stderr
        self.kill_client()
        self.settle()
        self.sandbox.run("sh", "-c", f"rm {filler}")

    def weighted_faults(self):
        weights = {
            self.kill_client: 30,
            self.stop_client: 30,
            self.stop_daemon: 8,
            self.kill_daemon: 2,
            self.flap_link: 10,
            self.impair_link: 10,
            self.fill_arena: 5,
        }
        return weights | ({self.fill_folder: 5} if self.sandbox.is_cramped else {})

    def inflict(self, fault):
        self.order_all("go")
        fault()
        self.settle()
        self.faults[fault.__name__] += 1
        self.await_no_leak(
            lambda: descriptors_of(self.daemon) <= self.daemon_descriptors,
            "the daemon's descriptors",
        )
        # A peer may keep one for the memory of each slot, and slots are reused.
        most = self.peer_descriptors + 2 * PEERS
        assert all(descriptors_of(peer.pid) <= most for peer in self.peers), "a leak: descriptors"

    def run(self, count, pause_s=0):
        """Each kind of fault once, and then any."""
        weights = self.weighted_faults()
        faults = [*weights, *self.random.choices([*weights], [*weights.values()], k=count)]
        for fault in faults[:count]:
            self.inflict(fault)
            time.sleep(pause_s)

    def await_no_leak(self, condition, what):
        wait_until(condition, f"the end of a leak: {what}", self.patience_s)

    def note_ways(self):
        self.moved.update(self.fabric.status()["usage"]["moved_bytes"])

    def dismiss_peers(self):
        for peer in self.peers:
            peer.orders.shutdown(socket.SHUT_WR)
        for peer in self.peers:
            peer.reap(0)

    def clear_away(self):
        self.fabric.close()
        self.await_no_leak(lambda: has_ended(self.daemon), "the daemon")
        assert not list(self.sandbox.runtime.iterdir()), "a leak: folders"

    def finish(self):
        self.dismiss_peers()
        self.await_no_leak(lambda: not self.fabric.holdings(), "members")
        held = self.fabric.run("node1", "chaos-arena", "audit").stdout
        assert not held, f"a leak in the arena:\n{held}"
        self.note_ways()
        self.clear_away()
