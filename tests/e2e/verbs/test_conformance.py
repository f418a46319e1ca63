"""Runs the programs of tests/conformance on each way to memory, and in hostile surroundings."""

import os
import re
from dataclasses import dataclass, field

import pytest
from harness import REPOSITORY, wait_until
from programs import expect_passed

ALL_TOPICS = {source.stem for source in (REPOSITORY / "tests/conformance").glob("*.c")}
# The others need fabrics of their own.
TOPICS = sorted(ALL_TOPICS - {"lowered_limits", "dynamic_connections", "out_of_order"})
BUSY = {"CONFORMANCE_BUSY": "1"}
PACKETS = {"CONFORMANCE_PACKETS": "1"}


@dataclass
class Setting:
    options: tuple
    way: str | None
    environment: dict = field(default_factory=dict)
    launcher: tuple = ()


SETTINGS = {
    "copy": Setting(("--memory", "copy"), "copy"),
    "mapped": Setting(("--memory", "auto"), "mapped"),
    "helped": Setting(("--memory", "auto"), "helped", BUSY),
    "ethernet": Setting(("--link-layer", "ethernet"), "mapped"),
    "paced": Setting(("--paced",), "mapped"),
    "memory-file": Setting(("--memory", "copy"), "copy", launcher=("forbid-process-vm",)),
    "seccomp": Setting(("--memory", "auto"), "helped", BUSY, ("forbid-process-vm",)),
    "packet": Setting(("--path", "packet"), None, PACKETS),
}
SELECTIVE = Setting(
    ("--path", "packet", "--adapter", "connectx-8", "--link-layer", "ethernet", "--memory", "copy"),
    None,
    PACKETS,
)
# These move enough between processes that the way meant for them must have carried some.
DATA_PATH_TOPICS = {"transfers", "ordering", "deregistration", "incast", "random_operations"}
MEMORY_TOPICS = DATA_PATH_TOPICS | {"memory_kinds", "regions", "remapping", "forking", "faults"}
PROTOCOL_TOPICS = {"transfers", "datagrams", "errors", "retries", "states", "paths", "device"}


def run_topic(start, topic, setting):
    if setting.way == "helped" and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a target can help only while it runs beside the initiator")
    fabric = start("pair", *setting.options)
    command = (*setting.launcher, f"conformance-{topic}")

    def passes_on_its_way():
        expect_passed(fabric.run("node1", *command, env=setting.environment, check=False))
        # The tests destroy little and kill many, so this is the daemon's clean-up.
        wait_until(lambda: not fabric.holdings(), "the fabric's resources to be freed", timeout=20)
        moved = fabric.status()["usage"]["moved_bytes"]
        if setting.way == "copy":
            assert moved["helped"] == moved["mapped"] == 0, moved
        return setting.way is None or topic not in DATA_PATH_TOPICS or moved[setting.way] > 0

    # On a loaded machine a whole run may pass without a target being there to help.
    wait_until(passes_on_its_way, f"bytes to move the {setting.way} way")


def runs(**topics):
    return [(name.replace("_", "-"), topic) for name in topics for topic in sorted(topics[name])]


# Each way to memory, and the packet path, gets the whole suite; the rest get what they can affect.
@pytest.mark.parametrize(
    ("name", "topic"),
    runs(copy=TOPICS, mapped=TOPICS, helped=TOPICS, packet=TOPICS)
    + runs(
        ethernet=PROTOCOL_TOPICS, paced=PROTOCOL_TOPICS | {"ordering", "posting", "tag_matching"}
    )
    + runs(memory_file=MEMORY_TOPICS, seccomp=DATA_PATH_TOPICS),
)
def test_conformance(start_fabric, name, topic):
    run_topic(start_fabric, topic, SETTINGS[name])


@pytest.mark.parametrize(
    ("name", "topic"), runs(mapped=TOPICS, copy=DATA_PATH_TOPICS, helped=DATA_PATH_TOPICS)
)
def test_conformance_under_sanitizers(start_sanitized_fabric, name, topic):
    run_topic(start_sanitized_fabric, topic, SETTINGS[name])


@pytest.mark.parametrize("topic", ["datagrams", "random_operations", "retries"])
def test_selective_repeat_under_sanitizers(start_sanitized_fabric, topic):
    run_topic(start_sanitized_fabric, topic, SELECTIVE)


@pytest.mark.parametrize("path", ["direct", "packet"])
def test_lowered_limits(start_fabric, path):
    limits = (
        "max_qp=3,max_cq=4,max_mr=5,max_pd=6,max_ah=7,max_srq=2,max_qp_wr=100,max_sge=8,"
        "max_cqe=300,max_srq_wr=50,max_mr_size=1MiB,max_qp_rd_atom=2,max_inline_data=200"
    )
    options = ("--path", path, "--limit", limits, "--memlock", "ulimit", "--fast-timers", "100000")
    run_topic(start_fabric, "lowered_limits", Setting(options, None))


@pytest.mark.parametrize("name", ["mapped", "ethernet", "paced", "packet"])
def test_dynamic_connections(start_fabric, name):
    usual = SETTINGS[name]
    setting = Setting((*usual.options, "--direct-verbs"), None, usual.environment)
    run_topic(start_fabric, "dynamic_connections", setting)


def test_out_of_order_placement(sandbox, start_fabric):
    fabric = start_fabric("pair", "--adapter", "connectx-8", "--direct-verbs")
    sandbox.run(
        "verbena", "link", "drop", "--name", fabric.name, "node1/mlx5_0", "--reorder", "20%"
    )
    expect_passed(fabric.run("node1", "conformance-out_of_order", check=False))


def test_no_out_of_order_placement_before_connectx_8(start_fabric):
    setting = Setting(("--direct-verbs",), None, {"CONFORMANCE_OLDER_ADAPTER": "1"})
    run_topic(start_fabric, "out_of_order", setting)


def test_a_given_limit_on_locked_memory_stops_a_real_client(sandbox):
    command = ("verbena", "run", "--memlock", "64KiB", "--explain", "--", "ibv_rc_pingpong")
    result = sandbox.run(*command, "-s", "65537", check=False)
    assert result.returncode == 1, result.describe()
    assert re.search(r"ibv_reg_mr: it would lock \d+ bytes .* is 65536\n", result.stderr)


@pytest.mark.outside
def test_as_many_completion_queues_as_advertised(start_fabric):
    setting = Setting((), None, {"CONFORMANCE_EXHAUSTIVE": "1"})
    run_topic(start_fabric, "provider_limits", setting)


def run_on_small_file_system(sandbox, limit, preparation, *command):
    """Runs a command on a private fabric, whose folder is on a tmpfs of its own."""
    if sandbox.run("unshare", "-Urm", "true", check=False).returncode != 0:
        pytest.skip("this machine does not let users make mount namespaces")
    script = (
        f'mount -t tmpfs -o {limit} none "$VERBENA_RUNTIME_DIR" || exit 99; {preparation}; '
        'exec verbena run -- "$@"'
    )
    return sandbox.run("unshare", "-Urm", "sh", "-c", script, "sh", *command, check=False)


def test_a_fabric_needs_no_room_in_the_shared_memory_file_system(sandbox):
    fill = 'cat /dev/zero >"$VERBENA_RUNTIME_DIR/filler" 2>/dev/null'
    expect_passed(run_on_small_file_system(sandbox, "size=64k", fill, "conformance-transfers"))


def test_file_system_without_inodes_is_a_clear_error(sandbox):
    result = run_on_small_file_system(sandbox, "nr_inodes=3", "true", "conformance-transfers")
    assert result.returncode == 1, result.describe()
    assert "No space left on device" in result.stderr
