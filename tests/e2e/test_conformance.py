"""Runs the programs of tests/conformance on each way to memory, and in hostile surroundings."""

import os
import re
from dataclasses import dataclass, field

import pytest
from harness import BUILD, REPOSITORY, Fabric, Sandbox, wait_until

TOPICS = sorted(source.stem for source in (REPOSITORY / "tests/conformance").glob("*.c"))
BUSY = {"CONFORMANCE_BUSY": "1"}
# An abort ends all processes of a test at once; a plain exit would leave the others waiting.
SANITIZERS = {"ASAN_OPTIONS": "abort_on_error=1", "UBSAN_OPTIONS": "abort_on_error=1"}


@dataclass
class Setting:
    options: tuple
    way: str
    environment: dict = field(default_factory=dict)


SETTINGS = {
    "copy": Setting(("--memory", "copy"), "copy"),
    "mapped": Setting(("--memory", "auto"), "mapped"),
    "helped": Setting(("--memory", "auto"), "helped", BUSY),
    "ethernet": Setting(("--link-layer", "ethernet"), "mapped"),
}
# These move enough between processes that the way meant for them must have carried some.
DATA_PATH_TOPICS = {"transfers", "ordering", "deregistration", "incast", "random_operations"}


def expect_passed(process):
    report = process.stdout + process.stderr
    assert process.returncode == 0, process.describe()
    assert re.search(r"\[  PASSED  \] [1-9]", report), report


def run_topic(fabric, topic, setting):
    program = f"conformance-{topic}"
    expect_passed(fabric.run("node1", program, env=SANITIZERS | setting.environment, check=False))

    # The tests destroy little and kill many, so this is the daemon's clean-up.
    wait_until(lambda: not fabric.holdings(), "the fabric's resources to be freed", timeout=20)
    moved = fabric.status()["usage"]["moved_bytes"]
    if topic in DATA_PATH_TOPICS:
        assert moved[setting.way] > 0, moved
    if setting.way == "copy":
        assert moved["helped"] == moved["mapped"] == 0, moved


@pytest.mark.parametrize("topic", TOPICS)
@pytest.mark.parametrize("name", SETTINGS)
def test_conformance(start_fabric, name, topic):
    run_topic(start_fabric("pair", *SETTINGS[name].options), topic, SETTINGS[name])


@pytest.fixture(scope="module")
def sanitized_sandbox():
    if not (BUILD / "sanitized").exists():
        pytest.skip("there is no sanitized build; `make sanitized` makes one")
    with Sandbox(BUILD / "sanitized") as box:
        yield box


@pytest.mark.parametrize(
    ("name", "topic"),
    [("mapped", topic) for topic in TOPICS]
    + [("helped", topic) for topic in sorted(DATA_PATH_TOPICS)],
)
def test_conformance_under_sanitizers(sanitized_sandbox, name, topic):
    fabric = Fabric(sanitized_sandbox, "pair", *SETTINGS[name].options)
    try:
        run_topic(fabric, topic, SETTINGS[name])
    finally:
        fabric.close()


def run_on_small_file_system(sandbox, size, preparation, *command):
    """Runs a command on a private fabric, whose folder is on a tmpfs of its own."""
    if sandbox.run("unshare", "-Urm", "true", check=False).returncode != 0:
        pytest.skip("this machine does not let users make mount namespaces")
    script = (
        f'mount -t tmpfs -o size={size} none "$VERBENA_RUNTIME_DIR" || exit 99; {preparation}; '
        'exec verbena run -- "$@"'
    )
    return sandbox.run("unshare", "-Urm", "sh", "-c", script, "sh", *command, check=False)


def test_regions_may_be_larger_than_the_shared_memory_file_system(sandbox):
    expect_passed(run_on_small_file_system(sandbox, "1m", "true", "conformance-transfers"))


def test_full_shared_memory_file_system_is_a_clear_error(sandbox):
    fill = 'cat /dev/zero >"$VERBENA_RUNTIME_DIR/filler" 2>/dev/null'
    result = run_on_small_file_system(sandbox, "64k", fill, "conformance-transfers")
    assert result.returncode == 1, result.describe()
    assert "No space left on device" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_another_user_cannot_join_a_fabric(sandbox, fabric):
    sandbox.runtime.chmod(0o755)  # As /dev/shm is open to all.
    lines = fabric.run("node1", "env").stdout.splitlines()
    inside = dict(line.split("=", 1) for line in lines)
    assert "mlx5_0" in sandbox.run("ibv_devices", env=inside).stdout

    stranger = {"user": sandbox.user.pw_uid - 1, "group": sandbox.user.pw_gid - 1}
    result = sandbox.run("ibv_devices", env=inside, cwd="/", check=False, **stranger)
    assert "mlx5_0" not in result.stdout
    assert result.returncode >= 0, result.describe()


def test_down_after_a_killing_leaves_nothing_behind(sandbox, fabric):
    victim = fabric.start("node1", "conformance-scale")
    wait_until(lambda: fabric.holdings(), "the victim's first objects", timeout=20)
    assert list(sandbox.runtime.glob(f"*/{fabric.name}"))
    victim.kill()
    sandbox.run("verbena", "down", "--name", fabric.name)
    assert not list(sandbox.runtime.glob(f"*/{fabric.name}"))
