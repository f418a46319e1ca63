"""Containers from bubblewrap: no root, every namespace their own, a 64 MiB /dev/shm, and the system
calls that Docker allows by default."""

import os
import shutil

import pytest

SYSTEM = ("/usr", "/etc", "/sys", "/bin", "/sbin", "/lib", "/lib64")


def bind(*paths, how="--bind"):
    return [word for path in paths for word in (how, path, path)]


def container(sandbox, *settings):
    """The words that go before a command. It sees the system, but nothing of Verbena's."""
    return [
        *("bwrap", "--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
        *("--size", 64 << 20, "--tmpfs", "/dev/shm", "--tmpfs", "/tmp", "--chdir", "/tmp"),
        *bind(*filter(os.path.exists, SYSTEM), sandbox.root / "tests", how="--ro-bind"),
        *("--setenv", "HOME", "/tmp", "--unsetenv", "VERBENA_RUNTIME_DIR"),
        *settings,
        "container-profile",
    ]


def installed(sandbox):
    return bind(sandbox.root / "bin", sandbox.root / "lib", how="--ro-bind")


def sharing_fabrics(sandbox):
    runtime = sandbox.runtime
    return [*installed(sandbox), *bind(runtime), "--setenv", "VERBENA_RUNTIME_DIR", runtime]


def require_containers(sandbox):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    trial = sandbox.run(*container(sandbox), "true", check=False)
    if trial.returncode != 0:
        pytest.skip(f"this machine allows no container: {trial.stderr.strip()}")


def stop_with(fabric, process):
    fabric._processes.append(process)
    return process
