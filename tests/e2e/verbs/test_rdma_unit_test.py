"""The unit tests of google/rdma-unit-test. They give no LID in an address, so they need RoCE."""

import json
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Sandbox, link_or_copy
from outside import build_rdma_unit_test, conda_environment

# docs/compatibility.md explains each kind. Tests that are left out count as failures.
LEFT_OUT = (
    "*.SendManyWithOneOutstanding",
    "DeviceLimitTest.*",
    "MwType2AdvancedTest.Rebind",
    "SrqMultiThreadTest.MultiThreadedMultiSrq",
    "ThreadedWorkloadTest.*",
)
KNOWN_FAILURES = {
    "a post before the queue pair is ready": (
        "QpStateTest.PostRecvReset",
        "QpStateTest.PostSendInit",
        "QpStateTest.PostSendReset",
        "QpStateTest.PostSendRtr",
    ),
    "the old key of a type 2 window": (
        "LoopbackRcQpTest.SendWithInvalidate",
        "LoopbackRcQpTest.SendWithInvalidateEmptySgl",
        "LoopbackRcQpTest.Type2MWRead",
        "LoopbackRcQpTest.Type2MWWrite",
        "MwGeneralTest/MwGeneralTest.DeregMrWhenBound/Type2",
    ),
    "the longer wait": ("LoopbackRcQpTest.SendWithInvalidateType1Rkey",),
    "a datagram too long for its receive": ("LoopbackUdQpTest.SendWithTooSmallRecv",),
}
# Some tests ask for six timeouts of 1.07 s, and by default wait 2 s for the error.
PATIENCE = "--completion_wait_multiplier=4"
SHARDS = 6  # Most of the time goes in waiting for completions that must not come.
SHARD_TIMEOUT_S = 900


def cases_in(report):
    suites = json.loads(report.read_text())["testsuites"]
    return {
        f"{suite['name']}.{case['name']}": case for suite in suites for case in suite["testsuite"]
    }


def run_program(fabric, program, environment):
    """Gives the outcome of each of its tests."""

    def start(name, option, variables):
        report = program.with_suffix(f".{name}.json")
        command = (program, f"--gtest_output=json:{report}", PATIENCE, option)
        return report, fabric.start("node1", *command, env=environment | variables)

    report, listing = start("all", "--gtest_list_tests", {})
    listing.wait()
    outcomes = dict.fromkeys(cases_in(report), "left out")
    chosen = f"--gtest_filter=-{':'.join(LEFT_OUT)}"
    shards = [
        start(index, chosen, {"GTEST_TOTAL_SHARDS": str(SHARDS), "GTEST_SHARD_INDEX": str(index)})
        for index in range(SHARDS)
    ]
    for report, job in shards:
        job.wait(check=False, timeout=SHARD_TIMEOUT_S)
        assert report.exists(), job.describe()[-4000:]
        for name, case in cases_in(report).items():
            ran = "passed" if case["result"] == "COMPLETED" else "skipped"
            outcomes[name] = "failed" if "failures" in case else ran
    return outcomes


@pytest.fixture
def sandbox():
    """The suite maps its buffers with MAP_LOCKED, beyond what an ordinary user may usually lock."""
    if os.geteuid() != 0 and resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] >= 0:
        pytest.skip("the suite needs root, or `ulimit -l unlimited`")
    with Sandbox(keep_root=True) as box:
        yield box


@pytest.mark.outside
def test_rdma_unit_test(sandbox, start_fabric):
    folder = sandbox.folder("rdma-unit-test")
    for built in build_rdma_unit_test():
        link_or_copy(built, folder / built.name)
    fabric = start_fabric("pair", "--link-layer", "ethernet")
    environment = conda_environment(sandbox)
    with ThreadPoolExecutor(6) as pool:
        parts = pool.map(lambda each: run_program(fabric, each, environment), [*folder.iterdir()])
        outcomes = {name: outcome for part in parts for name, outcome in part.items()}

    names = {
        wanted: {name for name, outcome in outcomes.items() if outcome == wanted}
        for wanted in ("passed", "failed", "left out", "skipped")
    }
    print(", ".join(f"{len(found)} {outcome}" for outcome, found in names.items()))
    assert names["failed"] == {name for kind in KNOWN_FAILURES.values() for name in kind}
    applying = outcomes.keys() - names["skipped"]
    assert len(names["passed"]) >= max(450, 0.95 * len(applying))
