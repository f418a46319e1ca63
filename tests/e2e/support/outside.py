"""Programs that Debian lacks, fetched into the build folder. Their tests are marked `outside`."""

import functools
import os
import shutil
import subprocess

import pytest
from harness import BUILD, REPOSITORY

FOLDER = BUILD.resolve() / "outside"
PACKAGES = ("ucx=1.22", "rdma-core", "libabseil", "gtest", "gmock", "magic_enum")
UNIT_TEST_ORIGIN = "https://github.com/google/rdma-unit-test"
UNIT_TEST_COMMIT = "1f368ab3324e4ffa6751175a3e8c74b0bd1c12ee"


def prepare(*command, advice=""):
    if not shutil.which(command[0]):
        pytest.fail(f"install {command[0]}, which these tests need", pytrace=False)
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        pytest.fail(f"{' '.join(words)}\n{done.stdout[-4000:]}{advice}", pytrace=False)


@functools.cache
def conda_prefix():
    """Installs conda-forge's packages, on first use."""
    prefix = FOLDER / "conda"
    done = FOLDER / "conda-packages.txt"
    if not done.exists() or done.read_text() != " ".join(PACKAGES):
        prepare("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *PACKAGES)
        done.write_text(" ".join(PACKAGES))
    return prefix


@functools.cache
def conda_environment(sandbox):
    """The variables that put conda-forge's programs and libraries ahead of Debian's."""
    copy = sandbox.folder("conda")  # The sandbox's user may be unable to reach the build folder.
    for part in ("bin", "lib"):
        shutil.copytree(conda_prefix() / part, copy / part, symlinks=True)
    return {"PATH": f"{copy}/bin:{sandbox.environment['PATH']}", "LD_LIBRARY_PATH": f"{copy}/lib"}


def build_rdma_unit_test():
    """Gives the suite's programs."""
    source, build = FOLDER / "rdma-unit-test", FOLDER / "rdma-unit-test-build"
    if not source.exists():
        origin = os.environ.get("RDMA_UNIT_TEST_ORIGIN", UNIT_TEST_ORIGIN)
        advice = "Without a network, set RDMA_UNIT_TEST_ORIGIN to a clone of the suite."
        prepare("git", "clone", "-q", "--no-checkout", origin, source, advice=advice)
    prepare("git", "-C", source, "checkout", "-q", UNIT_TEST_COMMIT)
    project = ("-S", REPOSITORY / "tests/middleware/rdma-unit-test", "-B", build, "-G", "Ninja")
    prepare("cmake", *project, f"-DSOURCE={source}", f"-DCMAKE_PREFIX_PATH={conda_prefix()}")
    prepare("cmake", "--build", build, "-j", len(os.sched_getaffinity(0)))
    return sorted(build.glob("*_test"))
