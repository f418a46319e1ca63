"""Checked traffic under faults, and a daemon among members that spoil what they share with it."""

import contextlib
import os
import shutil
import subprocess

import pytest
from chaos import WAYS, Chaos, CrampedSandbox
from harness import REPOSITORY

SEED = int(os.environ.get("VERBENA_SOAK_SEED", 1))
SOAK_FAULTS = int(os.environ.get("VERBENA_SOAK_FAULTS", 1000))


@pytest.fixture(scope="module")
def cramped():
    with CrampedSandbox() as box:
        yield box


def survive(sandbox, way, faults, pause_s=0):
    with contextlib.closing(Chaos(sandbox, way, SEED)) as chaos:
        chaos.run(faults, pause_s)
        chaos.finish()
    assert chaos.way.carrier is None or chaos.moved[chaos.way.carrier] > 0, chaos.moved
    return chaos


@pytest.mark.parametrize("way", WAYS)
def test_traffic_stays_right_under_faults(cramped, way):
    survive(cramped, way, 10)


@pytest.mark.outside
@pytest.mark.parametrize("way", WAYS)
def test_soak(cramped, way):
    chaos = survive(cramped, way, -(-SOAK_FAULTS // len(WAYS)), pause_s=0.1)
    print(f"\n{way}: {chaos.faults.total()} faults {dict(chaos.faults)}, {chaos.totals}")


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("flip", "a wrong byte"),
        ("add", "a wrong byte"),
        ("lose", "a completion was lost"),
        ("repeat", "a completion was repeated"),
        ("hang", "a hang"),
    ],
)
def test_the_checks_catch_a_faulty_adapter(cramped, fault, verdict):
    with contextlib.closing(Chaos(cramped, "mapped", SEED)) as chaos:
        chaos.patience_s = 0.1 if fault == "hang" else chaos.patience_s
        chaos.peers[0].order("sabotage", fault)
        with pytest.raises(AssertionError, match=verdict):
            chaos.settle()
            chaos.settle()


def test_the_checks_catch_leaks(cramped):
    with contextlib.closing(Chaos(cramped, "mapped", SEED)) as chaos:
        held = chaos.fabric.run("node1", "chaos-arena", "audit").stdout
        assert all(kind in held for kind in ("process", "visitor", "queue pairs", "keys", "area"))

        member = chaos.fabric.start("node1", "chaos-arena", "fill", stdin=subprocess.PIPE)
        member.wait_for(lambda: member.stdout, "a member to join")
        chaos.await_no_leak = lambda condition, what: condition() or pytest.fail(what)
        with pytest.raises(pytest.fail.Exception, match="the daemon's descriptors"):
            chaos.inflict(chaos.linger)
        with pytest.raises(pytest.fail.Exception, match="members"):
            chaos.finish()


@pytest.mark.parametrize(
    "words", ["fat-tree:4", "star:4 --link-layer ethernet", "two-sites.yaml", "tenants.yaml"]
)
def test_scribbling_members_cannot_harm_the_daemon(
    sanitized_sandbox, start_sanitized_fabric, words
):
    if words.endswith(".yaml"):  # These have routers, and virtual functions.
        shutil.copy(REPOSITORY / "examples/fabrics" / words, sanitized_sandbox.home)
    fabric = start_sanitized_fabric(*words.split())
    host = next(iter(fabric.addresses))
    fabric.run(host, "chaos-scribbler", SEED)
    assert fabric.status()["usage"]["processes"] == 0


def test_unmapping_registered_memory_while_packets_land(start_fabric):
    start_fabric("pair", "--path", "packet", "--memory", "copy").run("node1", "chaos-unmapping")
