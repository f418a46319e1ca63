"""Runs Verbena as its users do: through the command line, and without root."""

import contextlib
import functools
import itertools
import json
import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("VERBENA_BUILD", REPOSITORY / "build"))
TIMEOUT_S = int(os.environ.get("VERBENA_TEST_TIMEOUT", 120))
# `VERBENA_TEST_PATH=packet` puts every fabric that chooses no path on the packet path.
PATH = os.environ.get("VERBENA_TEST_PATH", "direct")
# `VERBENA_TEST_OPTIONS=--direct-verbs` gives those options to every fabric from `verbena up`.
OPTIONS = os.environ.get("VERBENA_TEST_OPTIONS", "").split()
EXCHANGE_PORT = 18515  # Where perftest's and the pingpong programs' servers listen.


def wait_until(condition, what, timeout=TIMEOUT_S):
    """Looks less often as the wait grows, to leave the cores to what it waits for."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, f"timed out waiting for {what}"
        time.sleep(min(0.004 + waited / 4, 0.05))
    return result


def has_ended(pid):
    """For a process that is not our child, and that nobody may ever reap."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Process:
    """A command in the background, in its own process group. Its output goes to files."""

    def __init__(self, command, launcher=(), **popen):
        self.command = [str(word) for word in command]
        self._files = [tempfile.TemporaryFile("a+", errors="replace") for _ in range(2)]  # noqa: SIM115
        popen.setdefault("stdin", subprocess.DEVNULL)
        self.popen = subprocess.Popen(
            [*launcher, *self.command],
            stdout=self._files[0],
            stderr=self._files[1],
            start_new_session=True,
            **popen,
        )
        self.pid = self.popen.pid

    def _read(self, index):
        descriptor = self._files[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._read(0)

    @property
    def stderr(self):
        return self._read(1)

    @property
    def returncode(self):
        return self.popen.poll()

    def describe(self):
        return f"{' '.join(self.command)} -> {self.returncode}\n{self.stdout}{self.stderr}"

    def wait(self, check=True, timeout=TIMEOUT_S):
        if self.returncode is None:
            with open(os.pidfd_open(self.pid), "rb", 0) as end:  # Popen's own wait polls.
                if not select.select([end], [], [], timeout)[0]:
                    self.kill()
                    raise AssertionError(f"timed out: {self.describe()}")
            self.popen.wait()
        assert not check or self.returncode == 0, self.describe()
        return self

    def wait_for(self, condition, what):
        """Waits for something that this process should bring about before it ends."""
        wait_until(lambda: condition() or self.returncode is not None, what)
        assert condition(), f"ended before {what}: {self.describe()}"

    def kill(self):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class Sandbox:
    """A copy of the build, a home and a runtime folder, for an ordinary user."""

    def __init__(self, build=BUILD, keep_root=False):
        self.root = Path(tempfile.mkdtemp(prefix="verbena-test-"))
        self.root.chmod(0o755)
        for part in ("bin", "lib", "tests"):
            ignored = shutil.ignore_patterns("CMakeFiles", "*.cmake", "*.a")
            shutil.copytree(
                build / part,
                self.root / part,
                symlinks=True,
                ignore=ignored,
                copy_function=link_or_copy,
            )
        self.verbena = self.root / "bin" / "verbena"
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 and not keep_root else None
        self.home = self.folder("home")
        self.runtime = self.folder("runtime")
        self.environment = {
            "PATH": f"{self.root}/bin:{self.root}/tests:/usr/bin:/bin:/usr/sbin:/sbin",
            "HOME": str(self.home),
            "LC_ALL": "C",
            "VERBENA_RUNTIME_DIR": str(self.runtime),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.root)

    def folder(self, name):
        """A new folder that the user may write to."""
        path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.root))
        if self.user:
            os.chown(path, self.user.pw_uid, self.user.pw_gid)
        return path

    def preloading(self, *names):
        """The environment that loads these libraries of tests/surroundings into a program."""
        paths = [self.environment.get("LD_PRELOAD"), *(f"{self.root}/tests/{n}.so" for n in names)]
        return {"LD_PRELOAD": ":".join(filter(None, paths))}

    def hasty(self):
        """The environment for a perftest whose rates nobody reads."""
        return self.preloading("hasty_clock", "cheap_rand")

    def start(self, *command, env=None, user=None, group=None, **popen):
        popen.setdefault("cwd", self.home)
        environment = self.environment | (env or {})
        if not self.user:
            return Process(command, env=environment, **popen)
        # Popen can change the user itself, but then it copies all of this process in a fork.
        user = self.user.pw_uid if user is None else user
        group = self.user.pw_gid if group is None else group
        launcher = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "env", "-i"]
        launcher += [f"{name}={value}" for name, value in environment.items()]
        return Process(command, launcher, env={"PATH": os.defpath}, **popen)

    def run(self, *command, check=True, **options):
        return self.start(*command, **options).wait(check)


class SanitizedSandbox(Sandbox):
    """For the build with ASan and UBSan. Reports go to files, as the daemon has no stderr."""

    def __init__(self):
        super().__init__(BUILD / "sanitized")
        self._reports = self.folder("reports")
        # An abort ends all processes of a test at once; a plain exit would leave the rest waiting.
        options = f"abort_on_error=1:log_path={self._reports}/report"
        runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
        self.environment |= {
            "ASAN_OPTIONS": f"{options}:detect_leaks=0",  # Most clients free little at exit.
            "UBSAN_OPTIONS": options,
            "LD_PRELOAD": runtime.strip(),
        }

    def take_reports(self):
        files = sorted(self._reports.iterdir())
        text = "".join(file.read_text() for file in files)
        for file in files:
            file.unlink()
        return text


class Fabric:
    """A fabric from `verbena up`, and the processes started on its hosts."""

    _numbers = itertools.count()
    tcp_tables = Path("/proc/net")

    def __init__(self, sandbox, *arguments, name=None):
        self.sandbox = sandbox
        self.name = name or f"test-{next(self._numbers)}"
        self._processes = []
        sandbox.run("verbena", "up", "--name", self.name, "--path", PATH, *OPTIONS, *arguments)
        (self.folder,) = sandbox.runtime.glob(f"*/{self.name}")

    @functools.cached_property
    def addresses(self):
        return {host["name"]: host["address"] for host in self.status()["hosts"]}

    def close(self):
        for process in self._processes:
            process.kill()
        self.sandbox.run("verbena", "down", "--name", self.name, check=False)

    def status(self):
        return json.loads(
            self.sandbox.run("verbena", "status", "--json", "--name", self.name).stdout
        )

    def holdings(self):
        """The counts, where not zero, of what the fabric's members hold."""
        usage = self.status()["usage"]
        kinds = ("processes", "queue_pairs", "memory_keys")
        return {kind: usage[kind] for kind in kinds if usage[kind]}

    def counters(self, host):
        (found,) = (entry for entry in self.status()["hosts"] if entry["name"] == host)
        return found["adapters"][0]["counters"]

    def start(self, host, *command, **options):
        prefix = ("verbena", "run", "--name", self.name, "--host", host, "--")
        self._processes.append(self.sandbox.start(*prefix, *command, **options))
        return self._processes[-1]

    def run(self, host, *command, check=True, **options):
        return self.start(host, *command, **options).wait(check)

    def is_listening(self, host, port):
        """Whether a TCP server listens on a host's port. Connecting would use up its accept."""
        address = int.from_bytes(socket.inet_aton(self.addresses[host]), "little")
        wanted = f"{address:08X}:{port:04X}"
        for table in ("tcp", "tcp6"):
            with contextlib.suppress(FileNotFoundError):
                for line in (self.tcp_tables / table).read_text().splitlines()[1:]:
                    _, local, _, state, *_ = line.split()
                    if local.endswith(wanted) and state == "0A":
                        return True
        return False

    def serve(self, host, port, *command, **options):
        """Starts a server, and returns once it listens on its TCP port."""
        server = self.start(host, *command, **options)
        server.wait_for(lambda: self.is_listening(host, port), f"a listener on {host}:{port}")
        return server

    def between_hosts(self, *command, **options):
        """Runs a server on node1 and its client, which names it, on node2. Both must succeed."""
        server = self.serve("node1", EXCHANGE_PORT, *command, **options)
        client = self.run("node2", *command, "node1", check=False, **options)
        assert client.returncode == 0, f"{client.describe()}\n{server.describe()}"
        return server.wait(), client

    def perftest(self, *command):
        """As between_hosts, without perftest's waits."""
        return self.between_hosts(*command, env=self.sandbox.hasty())
