"""`--sanitize`, on small programs with one bug each (tests/debugging) and on their mended twins."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import REPOSITORY, Fabric

SOURCE = (REPOSITORY / "tests/debugging/misuse.c").read_text().splitlines()
OUTSIDE = pytest.mark.outside

# The kind of each scenario's finding, and how many steps it has at least.
BUGS = {
    "buffer_changed": ("buffer-changed", 1),
    "buffer_changed_in_batch": ("buffer-changed", 2),
    "deregistered_in_flight": ("deregistered-in-flight", 3),
    "deregistered_under_receive": ("deregistered-in-flight", 3),
    "freed_in_flight": ("freed-in-flight", 3),
    "unmapped_in_flight": ("unmapped-in-flight", 3),
    "stale_lkey": ("stale-key", 3),
    "stale_rkey": ("stale-key", 3),
    "unordered_writes": ("unordered-writes", 2),
    "unordered_writes_of_two": ("unordered-writes", 2),
    "send_queue_overrun": ("queue-overrun", 2),
    "receive_queue_overrun": ("queue-overrun", 2),
    "completion_queue_overrun": ("queue-overrun", 2),
    "never_signalled": ("never-signalled", 2),
    "no_receive": ("no-receive", 1),
    "leak": ("leak", 2),
    "teardown_order": ("teardown-order", 3),
    "destroyed_twice": ("teardown-order", 3),
}
NOTES = {
    "stream_changed": "buffer-changed",
    "receiver_behind": "no-receive",
    "left_at_exit": "leak",
}


@pytest.fixture(scope="module")
def pair(sandbox):
    with contextlib.closing(Fabric(sandbox, "pair")) as fabric:
        yield fabric


def sanitize(fabric, *command, options=(), **keywords):
    words = ("verbena", "run", "--name", fabric.name, "--sanitize", *options, "--", *command)
    return fabric.sandbox.run(*words, check=False, **keywords)


def each(program, scenarios, *arguments):
    """One command for all the scenarios, which fails if one of them does."""
    script = f'for name; do {program} "$name" {" ".join(arguments)} || exit; done'
    return ("sh", "-c", script, "sh", *scenarios)


def check_findings(done, scenarios):
    result = json.loads(done.stdout)
    assert (done.returncode, result["command_status"]) == (1, 0), done.describe()
    assert [f["kind"] for f in result["findings"]] == [BUGS[name][0] for name in scenarios]
    for name, finding in zip(scenarios, result["findings"], strict=True):
        assert len(finding["steps"]) >= BUGS[name][1], finding
        for number, step in enumerate(finding["steps"], start=1):
            assert (step["function"], Path(step["file"]).name) == (name, "misuse.c"), finding
            assert number > BUGS[name][1] or f"/* {number} */" in SOURCE[step["line"] - 1], finding
            assert f" in {name} at {step['file']}:{step['line']}" in done.stderr


def test_its_own_frees_are_not_the_programs(pair):
    done = sanitize(pair, "misuse", "registrations_on_the_heap", options=["--strict"])
    assert (done.returncode, done.stderr) == (0, "")


def test_each_bug_is_found_with_its_call_sites(pair):
    check_findings(sanitize(pair, *each("misuse", BUGS), options=["--json"]), BUGS)


def test_mended_twins_are_clean(pair):
    scenarios = [*BUGS, *NOTES, "event_unacknowledged"]
    done = sanitize(pair, *each("misuse", scenarios, "mended"), options=["--strict"])
    assert (done.returncode, done.stderr) == (0, "")


@OUTSIDE
@pytest.mark.parametrize("seed", range(2, 6))
@pytest.mark.parametrize(
    "shape", [("--path", "packet"), ("--memory", "copy"), ("--paced",)], ids=lambda s: s[-1]
)
def test_other_seeds_and_paths(start_fabric, shape, seed):
    fabric = start_fabric("pair", *shape, "--sanitize", "--seed", seed)
    check_findings(sanitize(fabric, *each("misuse", BUGS), options=["--json"]), BUGS)
    done = sanitize(fabric, *each("misuse", BUGS, "mended"), options=["--strict"])
    assert (done.returncode, done.stderr) == (0, "")


@OUTSIDE
@pytest.mark.parametrize("topic", ["posting", "threads", "forking", "windows", "errors"])
def test_the_awkward_adapter_still_conforms(pair, topic):
    """These misuse verbs on purpose, so only their own verdict counts."""
    done = sanitize(pair, f"conformance-{topic}", options=["--json"])
    assert json.loads(done.stdout)["command_status"] == 0, done.describe()


def test_notes_fail_only_a_strict_run(pair):
    lenient = sanitize(pair, *each("misuse", NOTES), options=["--json"])
    result = json.loads(lenient.stdout)
    assert (lenient.returncode, result["findings"]) == (0, [])
    assert {note["kind"] for note in result["notes"]} == set(NOTES.values())
    assert "--strict" in lenient.stderr
    strict = sanitize(pair, "misuse", "left_at_exit", options=["--strict"])
    assert strict.returncode == 1
    assert "1. created in left_at_exit at " in strict.stderr


def test_unoptimized_program_with_asan(pair):
    scenarios = ["buffer_changed_in_batch", "freed_in_flight", "stale_lkey"]
    done = sanitize(pair, *each("misuse-asan", scenarios), options=["--json"])
    check_findings(done, scenarios)


@OUTSIDE
@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
def test_under_valgrind(pair):
    program = "valgrind -q --fair-sched=yes --leak-check=full --error-exitcode=9 misuse"
    scenarios = ["buffer_changed_in_batch", "freed_in_flight", "stale_rkey"]
    check_findings(sanitize(pair, *each(program, scenarios), options=["--json"]), scenarios)
    done = sanitize(pair, *each(program, scenarios, "mended"))
    assert done.returncode == 0, done.describe()


@OUTSIDE
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_a_finding(pair):
    script = ("set breakpoint pending on", "break verbena_on_finding", "run", "bt", "continue")
    words = [word for line in script for word in ("-ex", line)]
    done = sanitize(pair, "gdb", "-batch", *words, "--args", "misuse", "stale_lkey")
    assert done.returncode == 1, done.describe()
    assert re.search(r"#\d+ .*stale_lkey \(\) at .*misuse.c", done.stdout), done.describe()
    assert "exited normally" in done.stdout


@OUTSIDE
def test_a_destruction_that_would_hang_is_told_of(start_fabric):
    process = start_fabric("pair", "--sanitize").start("node1", "misuse", "event_unacknowledged")
    process.wait_for(lambda: "1 of its events unacknowledged" in process.stderr, "the report")


def test_the_seed_decides_how_queue_pairs_interleave(pair):
    def orders(seed):
        done = sanitize(pair, *each("observe", ["interleaving"] * 2), options=["--seed", seed])
        assert done.returncode == 0, done.describe()
        return done.stdout.split()

    assert pair.run("node1", "observe", "interleaving").stdout == "a" * 16 + "b" * 16 + "\n"
    seen = [order for seed in (1, 2, 3) for order in orders(seed)]
    assert all(order.count("a") == order.count("b") == 16 for order in seen)
    assert len(set(seen)) > 1
    # The timer may take a hand in a run that is descheduled, but hardly in all of them.
    assert any(order.startswith(".") and "ba" in order.replace(".", "") for order in seen)


def test_progress_while_the_program_spins_or_sleeps(pair):
    done = sanitize(pair, *each("observe", ["spinning", "sleeping"]), options=["--strict"])
    assert (done.returncode, done.stderr) == (0, "")


def test_findings_of_all_hosts_reach_every_run_around_them(sandbox):
    output = sandbox.folder("findings") / "all.json"
    inner = "verbena run --host node2 -- misuse leak; echo inner $?; verbena ssh node1 misuse leak"
    words = ("verbena", "run", "--sanitize", "-o", output, "--", "sh", "-c", inner)
    done = sandbox.run(*words, check=False)
    assert (done.returncode, done.stdout) == (1, "inner 1\n"), done.describe()
    assert [f["host"] for f in json.loads(output.read_text())["findings"]] == ["node2", "node1"]


def test_a_fabric_passes_the_option_to_every_command(sandbox, start_fabric):
    fabric = start_fabric("pair", "--sanitize")
    assert fabric.run("node2", "misuse", "leak", check=False).returncode == 1
    assert fabric.run("node2", "sh", "-c", "misuse leak; exit 7", check=False).returncode == 7
    by_ssh = ("verbena", "ssh", "--name", fabric.name, "node2", "misuse", "leak")
    assert sandbox.run(*by_ssh, check=False).returncode == 1
    assert sandbox.run(*by_ssh, "mended").stderr == ""


def test_each_host_of_each_fabric_is_another_to_nccl(sandbox, pair):
    show = ("--", "sh", "-c", "printenv NCCL_HOSTID; verbena ssh node2 printenv NCCL_HOSTID")
    ours = sandbox.run("verbena", "run", "--name", pair.name, *show).stdout.split()
    others = sandbox.run("verbena", "run", *show).stdout.split()
    assert len({*ours, *others}) == 4
    assert pair.run("node2", "printenv", "NCCL_HOSTID").stdout.split() == ours[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--json"], "--json goes with --sanitize"),
        (["--sanitize", "--seed", "x"], "--seed"),
        (["--limit", "max_qps=3"], "max_qp"),
        (["--limit", "max_qp"], "max_qp needs a value"),
        (["--memlock", "0"], "--memlock"),
        (["--fast-timers", "0"], "--fast-timers"),
        (["--direct-verbs"], "already up, without --direct-verbs"),
        (["--inject", "fatal:node9"], "node9"),
        (["--inject", "ibv_reg_mr=ENOMEN"], "'ENOMEN' is not the name of an errno value"),
    ],
)
def test_bad_options_are_refused(sandbox, pair, options, message):
    done = sandbox.run("verbena", "run", "--name", pair.name, *options, "--", "true", check=False)
    assert done.returncode == 2
    assert message in done.stderr
