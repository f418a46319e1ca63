"""`--inject` and `--trace-verbs`, by what a correct program sees (tests/debugging/observe.c)."""

import contextlib
import re

import pytest
from harness import Fabric

LOC_LEN_ERR, WR_FLUSH_ERR, REM_ACCESS_ERR, RETRY_EXC_ERR = 1, 5, 10, 12


@pytest.fixture(
    scope="module", params=["direct", pytest.param("packet", marks=pytest.mark.outside)]
)
def run(request, sandbox):
    with contextlib.closing(Fabric(sandbox, "pair", "--path", request.param)) as fabric:
        prefix = ("verbena", "run", "--name", fabric.name)
        yield lambda *words, **options: sandbox.run(*prefix, *words, **options)


@pytest.mark.parametrize(
    ("faults", "seen"),
    [
        (["ibv_alloc_pd=ENOMEM@2"], "ok ENOMEM ok ok "),
        (["ibv_alloc_pd=eio@3+"], "ok ok EIO EIO "),
        (["ibv_alloc_pd=EPERM", "ibv_alloc_pd=EAGAIN@4"], "EPERM ok ok EAGAIN "),
        (["ibv_alloc_pd=EPERM@1:node2,ibv_alloc_pd=EIO@2:node1"], "ok EIO ok ok "),
    ],
)
def test_a_verb_fails_in_a_program_that_loads_the_library(run, faults, seen):
    options = [word for fault in faults for word in ("--inject", fault)]
    assert run(*options, "--", "observe", "loaded").stdout == seen


def test_a_verb_fails_inside_librdmacm(run):
    client = ("rdma_client", "-s", "node2")
    done = run("--inject", "ibv_create_qp=EDQUOT", "--trace-verbs", "--", *client, check=False)
    assert "rdma_create_ep: Disk quota exceeded" in done.stderr, done.describe()
    assert re.search(r"ibv_create_qp.* = NULL EDQUOT .* \(injected\)", done.stderr)


@pytest.mark.parametrize("mode", [(), ("--sanitize",)], ids=["plain", "sanitized"])
@pytest.mark.parametrize(
    ("name", "status", "responder_fails"),
    [("RETRY_EXC_ERR", RETRY_EXC_ERR, 0), ("IBV_WC_REM_ACCESS_ERR", REM_ACCESS_ERR, 1)],
)
def test_a_failed_send_is_not_carried_out_and_the_rest_flush(
    run, mode, name, status, responder_fails
):
    done = run(*mode, "--inject", f"send={name}@3", "--", "observe", "completions")
    assert done.stdout.splitlines() == [
        f"sends: 0 0 {status} {WR_FLUSH_ERR}",
        "receives: 0 0",
        f"failed: 1 {responder_fails} 0",
    ]


def test_a_failed_receive_ends_its_queue_pair(run):
    done = run("--inject", "recv=LOC_LEN_ERR@2", "--", "observe", "receives")
    flushed = f"{WR_FLUSH_ERR} {WR_FLUSH_ERR}"
    assert done.stdout.splitlines()[1:] == [f"receives: 0 {LOC_LEN_ERR} {flushed}", "failed: 1"]


def test_a_fatal_event_flushes_and_the_device_comes_back(run):
    done = run("--inject", "fatal@1", "--", "observe", "device_failure")
    assert done.stdout.splitlines() == [
        *("local catastrophic error", "sends:" + f" {WR_FLUSH_ERR}" * 4),
        *("alloc: EIO", "dealloc: ok", "devices: 1", "open: ok"),
    ]


@pytest.mark.parametrize(
    ("environment", "dealloc"), [({}, "EIO"), ({"RDMAV_ALLOW_DISASSOC_DESTROY": "1"}, "ok")]
)
def test_an_unplugged_adapter_is_silent_and_gone(run, environment, dealloc):
    done = run("--inject", "unplug@2", "--", "observe", "device_failure", env=environment)
    assert done.stdout.splitlines() == [
        *("local catastrophic error", "sends:"),
        *("alloc: EIO", f"dealloc: {dealloc}", "devices: 0", "open: ENODEV"),
    ]


def test_an_unplugged_adapter_is_removed_from_its_connections(run):
    done = run("--inject", "unplug", "--", "rdmacm-removal")
    assert "[  PASSED  ] 1 test" in done.stdout + done.stderr


def test_a_fault_with_a_time_wakes_a_sleeping_program(run):
    done = run("--inject", "fatal@5ms", "--", "observe", "timed_failure")
    assert done.stdout == "local catastrophic error\n"


def test_the_trace_decodes_calls_and_results(run):
    script = "observe receives; misuse buffer_changed_in_batch mended"
    trace = run("--trace-verbs", "--", "sh", "-c", script).stderr
    assert all(re.match(r"\[node1 \d+\] ibv_\w+\(", line) for line in trace.splitlines())
    for pattern in (
        r"ibv_open_device\(device=mlx5_0\) = 0x",
        r"ibv_reg_mr\(.*length=65536, access=LOCAL_WRITE\|REMOTE_WRITE\|REMOTE_READ\) = .*lkey=",
        r"ibv_create_qp_ex\(.*qp_type=RC, .*max_send_wr=16, .*\) = 0x\w+ \{qp_num=0x",
        r"ibv_modify_qp\(.*qp_state=RTR, ah_attr=\{dlid=\d+.*path_mtu=1024.*\) = 0",
        r"ibv_post_send\(.*opcode=send, send_flags=SIGNALED, sg_list=\[\{.*length=8, .*\) = 0",
        r"ibv_wr_complete\(.*opcode=rdma-write, send_flags=SIGNALED\|INLINE, .*rkey=0x.*\) = 0",
        r"ibv_poll_cq\(.*\) = 1 \[\{wr_id=0, status=SUCCESS, .*opcode=SEND",
        r"ibv_next_poll\(.*\) = 0 \[\{.*opcode=RECV, byte_len=8",
        r"ibv_close_device\(context=0x\w+\) = 0",
    ):
        assert re.search(pattern, trace), pattern
    assert trace.count("ibv_post_recv(") == 4
