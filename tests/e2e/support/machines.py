"""One fabric on two machines, which are network namespaces."""

import copy
import shlex
import socket

import namespaces
from harness import EXCHANGE_PORT, Fabric, Sandbox

WITHOUT_PRIVILEGE = ("setpriv", "--bounding-set=-all")
NAME = "lab"


def view_from(sandbox, namespace, ssh_folder):
    """The sandbox as it is on one machine, which has its own runtime folder."""
    view = copy.copy(sandbox)
    view.runtime = sandbox.folder("runtime")
    view.environment = sandbox.environment | {
        "PATH": f"{ssh_folder}:{sandbox.environment['PATH']}",
        "TMPDIR": str(sandbox.folder("tmp")),
        "VERBENA_RUNTIME_DIR": str(view.runtime),
        # The user is root in the namespaces' eyes.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }

    def start(*command, **options):
        dropped = WITHOUT_PRIVILEGE if command[:2] == ("verbena", "up") else ()
        return Sandbox.start(view, *namespace.enter(), *dropped, *command, **options)

    view.start = start
    return view


class Machine(Fabric):
    """One machine's part of the fabric, which is one host."""

    def __init__(self, view, namespace, host, *arguments):
        self.namespace = namespace
        self.host = host
        self.tcp_tables = namespace.tcp_tables()
        super().__init__(view, "--hosts", host, *arguments, name=NAME)

    def datagrams(self):
        return self.status()["tunnel"]["datagrams"]


class Site:
    """Two machines, on which nothing is up yet."""

    def __init__(self, sandbox, ends, stack):
        self.sandbox = sandbox
        self.ends = ends
        self._stack = stack
        self.folder = sandbox.folder("site")
        self.file = self.folder / "fabric.yaml"
        self.file.write_text(namespaces.FABRIC)
        self.views = [view_from(sandbox, end, self.folder) for end in ends]
        self._install_ssh()

    def _install_ssh(self):
        """A stand-in, which starts a command on the second machine with a fresh environment."""
        settings = [f"{name}={value}" for name, value in self.views[1].environment.items()]
        enter = ["nsenter", "-n", "-t", str(self.ends[1].pid), "env", "-i", *settings]
        ssh = self.folder / "ssh"
        ssh.write_text(
            "#!/bin/sh\n"
            'while [ "${1#-}" != "$1" ]; do shift; done\n'
            f'[ "$1" = {self.ends[1].address} ] || exit 255\n'
            "shift\n"
            f'exec {shlex.join(enter)} sh -c "$*"\n'
        )
        ssh.chmod(0o755)

    def key(self, digit="7"):
        path = self.folder / f"key-{digit}"
        self.sandbox.run("sh", "-c", f"umask 077; echo {digit * 64} > {path}")
        return path

    def up(self, index, *options):
        machine = Machine(
            self.views[index], self.ends[index], f"node{index + 1}", self.file, *options
        )
        self._stack.callback(machine.close)
        return machine

    def both(self, *options):
        return self.up(0, *options), self.up(1, *options)

    def drop(self, percent):
        for end in self.ends:
            end.segment_early()
            end.drop(percent)

    def send(self, index, payloads, source=None, port=4791):
        """Sends UDP datagrams from one machine to the other."""
        program = (
            "import socket, sys\n"
            "s = socket.socket(type=socket.SOCK_DGRAM)\n"
            f"s.bind(('{source or self.ends[index].address}', 49999))\n"
            "for line in sys.stdin:\n"
            f"    s.sendto(bytes.fromhex(line), ('{self.ends[1 - index].address}', {port}))\n"
        )
        text = "".join(f"{payload.hex()}\n" for payload in payloads)
        self.ends[index].run("/usr/bin/python3", "-c", program, text=text)


class Sniffer:
    """Keeps the IPv4 frames that cross a machine's device, both ways, as they are on the link."""

    PROGRAM = f"""
import select, socket, sys
s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, {socket.htons(3)})
s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
s.bind(('{namespaces.DEVICE}', 0))
print('ready', file=sys.stderr, flush=True)
while s in select.select([s, sys.stdin], [], [])[0]:
    frame = s.recv(65536)
    if frame[12:14] == b'\\x08\\x00' and frame[23] == socket.IPPROTO_UDP:
        print(frame.hex())
"""

    def __init__(self, view):
        self.process = view.start("/usr/bin/python3", "-c", self.PROGRAM, stdin=-1)
        self.process.wait_for(lambda: "ready" in self.process.stderr, "the sniffer")

    def finish(self):
        self.process.popen.stdin.close()
        return [bytes.fromhex(line) for line in self.process.wait().stdout.split()]


def between(first, second, *command, **options):
    """Runs a server with a TCP side channel on the first machine, and its client on the second."""
    server = first.serve(first.host, EXCHANGE_PORT, *command, **options)
    client = second.run(second.host, *command, first.host, check=False, **options)
    assert client.returncode == 0, f"{client.describe()}\n{server.describe()}"
    return server.wait(), client
