"""SHARP on the live fabric: the C library, the MPI override and the NCCL plugin."""

import errno
import functools
import operator
import os
import re
import signal

import pytest
from harness import REPOSITORY, wait_until
from mpi_jobs import start_job

HOSTS = ("node1", "node2", "node3", "node4")
MIB = 1 << 20
FOREVER = -1


def start_member(fabric, host, rank, size, *steps, name="g", timeout_us=FOREVER, **options):
    return fabric.start(host, "sharp-member", name, rank, size, timeout_us, *steps, **options)


def start_group(fabric, hosts, *steps, **options):
    return [
        start_member(fabric, host, rank, len(hosts), *steps, **options)
        for rank, host in enumerate(hosts)
    ]


def outputs(members, check=True):
    return [member.wait(check).stdout for member in members]


def last_lines(members):
    return {output.splitlines()[-1] for output in outputs(members, check=False)}


def wait_for_rounds(members):
    for member, before in [(member, len(member.stdout)) for member in members]:
        member.wait_for(lambda m=member, n=before: len(m.stdout) > n, "more rounds")


def stop(member):
    os.kill(member.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, member.pid, os.WSTOPPED)


def sent(fabric, host):
    return fabric.counters(host)["sent_bytes"]


def sockets(fabric):
    return sorted(path.name for path in fabric.folder.glob("sharp-*"))


@pytest.fixture
def flag(sandbox):
    return sandbox.folder("sharp") / "flag"


@pytest.mark.parametrize("starter", ["start_fabric", "start_sanitized_fabric"])
def test_collectives_on_three_tiers(request, starter):
    fabric = request.getfixturevalue(starter)("fat-tree:4")
    mark = fabric.sandbox.folder("barrier") / "mark"
    steps = ("misuse", 4, "lengths", 1 << 17, "overlap", 9000, "barrier", mark)
    outputs(start_group(fabric, ("node1", "node16", "node2", "node1", "node3"), *steps))
    outputs(start_group(fabric, ("node5",), "lengths", 1 << 14))
    assert sockets(fabric) == []


def test_the_tree_and_not_the_arrival_orders_a_sum(start_fabric):
    fabric = start_fabric("fat-tree:4")
    hosts = ("node1", "node3", "node2", "node4")  # The first and third share a leaf.
    values = (1e16, 1.0, -1e16, 3.0)
    expected = (values[0] + values[2]) + (values[1] + values[3])
    assert expected != functools.reduce(operator.add, values)
    for order in ((0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)):
        flags = [fabric.sandbox.folder("turn") / "go" for _ in hosts]
        members = [
            start_member(fabric, host, rank, 4, "await", flags[rank], "add", values[rank])
            for rank, host in enumerate(hosts)
        ]
        for rank in order:
            members[rank].wait_for(lambda r=rank, m=members: m[r].stdout, "joining")
            flags[rank].touch()
        assert {float.fromhex(line) for line in last_lines(members)} == {expected}


def test_each_link_of_the_tree_carries_the_data_once_each_way(start_fabric):
    fabric = start_fabric("fat-tree:4")
    outputs(start_group(fabric, ("node1", "node1", "node2", "node3"), "sum", MIB // 4))
    wire_bytes = MIB + MIB // 4096 * 24
    for host in HOSTS[:3]:
        counters = fabric.counters(host)
        assert (counters["sent_bytes"], counters["received_bytes"]) == (wire_bytes, wire_bytes)
    assert sent(fabric, "node4") == 0

    listing = fabric.run("node4", "ibqueryerrors", "--counters", "--switch", check=False).stdout
    words = [int(count) for count in re.findall(r"port \d+: \[PortXmitData == (\d+)", listing)]
    # Down to three hosts, and both ways between two leaves and their root.
    assert [round(4 * count / wire_bytes) for count in words if 8 * count > MIB] == [1] * 7, listing


def test_a_broadcast_goes_up_from_its_root_alone(start_fabric):
    fabric = start_fabric("star:3")
    outputs(start_group(fabric, HOSTS[:3], "broadcast", MIB // 4))
    assert [round(sent(fabric, host) / MIB) for host in HOSTS[:3]] == [0, 0, 1]


def test_a_stop_delays_and_a_death_ends_the_others(start_fabric, flag):
    fabric = start_fabric("star:4")
    members = start_group(fabric, HOSTS, "until", flag)
    for member in members:
        wait_for_rounds(members)
        stop(member)
        os.kill(member.pid, signal.SIGCONT)
    wait_for_rounds(members)
    stop(members[0])
    members[2].kill()
    verdict = {"ECONNRESET: rank 2 (node3/mlx5_0) has died or left the group"}
    assert last_lines([members[1], members[3]]) == verdict
    os.kill(members[0].pid, signal.SIGCONT)
    assert last_lines(members[:1]) == verdict


@pytest.mark.outside
@pytest.mark.parametrize("victim", range(4))
def test_deaths_at_many_moments(start_fabric, flag, victim):
    fabric = start_fabric("star:4")
    for trial in range(30):
        members = start_group(fabric, HOSTS, "until", flag)
        for _ in range(1 + trial % 3):
            wait_for_rounds(members)
        members.pop(victim).kill()
        (verdict,) = last_lines(members)
        assert verdict.startswith(f"ECONNRESET: rank {victim} ")


def test_a_forked_child_does_not_keep_a_member_alive(fabric, flag):
    members = [
        start_member(fabric, "node1", 0, 2, "sum", 1, "sum", 1),
        start_member(fabric, "node2", 1, 2, "sum", 1, "orphan", flag),
    ]
    try:
        assert last_lines(members[:1]).pop().startswith("ECONNRESET: rank 1 ")
    finally:
        flag.touch()


def test_threads_of_one_process_are_members_like_any_others(fabric):
    script = """if True:
        import ctypes, sys, threading
        sharp = ctypes.CDLL(sys.argv[1])
        def member(rank):
            group = ctypes.c_void_p()
            sharp.vb_sharp_join(b"g", rank, 2, None, ctypes.c_long(-1), ctypes.byref(group))
            codes[rank] = [sharp.vb_sharp_barrier(group) for _ in range(1 + rank)]
            sharp.vb_sharp_leave(group)
        codes = {}
        threading.Thread(target=member, args=[0]).start()
        member(1)
        print(*codes[1])
    """
    library = fabric.sandbox.root / "lib/verbena/libverbena-sharp.so.1"
    assert (
        fabric.run("node1", "python3", "-Sc", script, library).stdout == f"0 {errno.ECONNRESET}\n"
    )


def test_a_timeout_names_the_member_that_is_late(fabric, flag):
    late = start_member(fabric, "node2", 1, 2, "await", flag, "sum", 1)
    prompt = start_member(fabric, "node1", 0, 2, "timeout", 20000, "sum", 1)
    verdict = {"ETIMEDOUT: rank 1 (node2/mlx5_0) kept the group waiting past its timeout"}
    assert last_lines([prompt]) == verdict
    flag.touch()
    assert last_lines([late]) == verdict
    for rank, complaint in enumerate(("rank 1 (which has not joined)", "rank 0 of g has not")):
        alone = start_member(fabric, "node1", rank, 2, timeout_us=20000)
        assert last_lines([alone]).pop().startswith(f"ETIMEDOUT: {complaint}")


def test_a_cut_breaks_the_group_and_a_new_one_goes_round_it(sandbox, start_fabric, flag):
    fabric = start_fabric("fat-tree:4")
    hosts = ("node1", "node3")
    members = start_group(fabric, hosts, "until", flag)
    wait_for_rounds(members)
    sandbox.run("verbena", "link", "down", "--name", fabric.name, "node16/mlx5_0")
    wait_for_rounds(members)
    sandbox.run("verbena", "link", "down", "--name", fabric.name, "leaf1/3")
    assert last_lines(members) == {"ENETDOWN: the aggregation tree's link at leaf1/3 is down"}
    outputs(start_group(fabric, hosts, "sum", 1000))

    sandbox.run("verbena", "link", "drop", "--name", fabric.name, "leaf1/4", "--loss", 1)
    (verdict,) = last_lines(start_group(fabric, ("node1", "node2", "node3", "node4")))
    assert verdict.startswith("ENETUNREACH: rank 2 (node3/mlx5_0) has no tree")


def test_the_end_of_the_fabric_ends_a_group(sandbox, fabric, flag):
    members = start_group(fabric, HOSTS[:2], "until", flag)
    wait_for_rounds(members)
    sandbox.run("verbena", "down", "--name", fabric.name)
    assert last_lines(members).pop().startswith("ENETDOWN: ")


def test_calls_that_differ_are_an_error(fabric):
    members = [start_member(fabric, HOSTS[r], r, 2, "sum", 100000 + r) for r in range(2)]
    assert last_lines(members) == {
        "EPROTO: rank 1 (node2/mlx5_0) made a call that differs from that of rank 0"
    }


def test_a_gathering_refuses_intruders_and_leaves_nothing_behind(fabric):
    first = start_member(fabric, "node1", 0, 2, name="lost")
    for rank, size, name, complaint in (
        (1, 3, "lost", "EINVAL: rank 0 gave the group 2 members, and not 3"),
        (0, 2, "lost", "EEXIST: another rank 0 is gathering a group named lost"),
        (2, 2, "lost", "EINVAL: a group of 2 has no rank 2"),
        (0, 4097, "big", "EINVAL: a group has 1 to 4096 members, and not 4097"),
        (0, 1, "a/b", "EINVAL: a group's name is 1 to 64 letters, digits, '-', '_' and '.'"),
    ):
        assert last_lines([start_member(fabric, "node2", rank, size, name=name)]) == {complaint}
    first.kill()
    assert sockets(fabric) == ["sharp-lost"]
    outputs(start_group(fabric, HOSTS[:2], "sum", 1, name="n" * 64))
    assert sockets(fabric) == []


def test_tenants_reduce_only_among_themselves(sandbox, start_fabric):
    design = sandbox.folder("design") / "tenants.yaml"
    design.write_text((REPOSITORY / "examples/fabrics/tenants.yaml").read_text())
    fabric = start_fabric(design)
    outputs(start_group(fabric, HOSTS[:2], "sum", 10, env={"ADAPTER": "mlx5_1"}))
    members = [
        start_member(fabric, HOSTS[r], r, 2, env={"ADAPTER": f"mlx5_{r + 1}"}) for r in range(2)
    ]
    assert "shares no partition" in last_lines(members).pop()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--link-layer", "ethernet"), "EOPNOTSUPP: node1/mlx5_0 is not cabled to an InfiniBand"),
        (("--adapter", "connectx-5"), "EOPNOTSUPP: node1/mlx5_0 is a connectx-5, and SHARP's"),
        (("--", "env", "ADAPTER=mlx5_9"), "ENODEV: node1 has no adapter mlx5_9"),
        (None, "ENODEV: VERBENA_FABRIC or VERBENA_HOST is not set"),
    ],
)
def test_hardware_without_sharp_says_so(sandbox, options, complaint):
    runner = ("verbena", "run", *options) if options else ()
    refusal = sandbox.run(*runner, "sharp-member", "g", 0, 1, FOREVER, check=False)
    assert refusal.stdout.startswith(complaint), refusal.describe()


def start_mpi(fabric, hosts, *program, **options):
    return start_job(fabric, hosts, *program, env={"VERBENA_SHARP": "1"}, **options)


def test_mpi_gives_the_results_of_its_own_algorithms(start_fabric):
    fabric = start_fabric("star:2")
    job = start_mpi(fabric, HOSTS[:2], "mpi-reductions", "all", ranks_per_host=2).wait()
    assert job.stdout == "right\n" * 4
    assert "SHARP" not in job.stderr
    wait_until(lambda: fabric.holdings() == {}, "the ranks to leave")


def test_mpi_sends_less_than_a_ring_even_when_loaded_privately(start_fabric):
    fabric = start_fabric("star:4")
    start_job(fabric, HOSTS, "mpi-reductions", "sum", MIB).wait()
    ring = sent(fabric, "node2")
    module = f"{fabric.sandbox.root}/tests/mpi-reductions-module.so"
    script = (
        "import ctypes, sys; words = (ctypes.c_char_p * 3)(b'', b'sum', b'1048576');"
        "ctypes.CDLL(sys.argv[1]).main(3, words)"
    )
    start_mpi(fabric, HOSTS, "python3", "-Sc", script, module).wait()
    # A ring of n sends 2 (n - 1) / n of the data, and a tree sends it once.
    assert (sent(fabric, "node2") - ring) / ring == pytest.approx(4 / 6, abs=0.02)


def test_mpi_falls_back_on_every_rank_when_one_lacks_sharp(sandbox, start_fabric):
    design = sandbox.folder("design") / "mixed.yaml"
    design.write_text(
        "version: 1\ntopology: {kind: star}\nhosts:\n"
        "  - {name: node1, adapters: [connectx-7]}\n  - {name: node2, adapters: [connectx-5]}\n"
    )
    job = start_mpi(start_fabric(design), HOSTS[:2], "mpi-reductions", "sum", 1000).wait()
    assert job.stdout == "right\n" * 2
    assert job.stderr.count("runs without SHARP: node2/mlx5_0 is a connectx-5") == 1


@pytest.mark.outside
def test_mpi_has_a_limit_on_trees_and_frees_them(fabric):
    job = start_mpi(fabric, HOSTS[:2], "mpi-reductions", "many").wait()
    assert job.stdout == "right\n" * 2
    assert "runs without SHARP: 64 communicators already have trees" in job.stderr


@pytest.mark.outside  # mpirun takes seconds to end a job that has failed.
def test_mpi_reports_a_cut(sandbox, fabric):
    job = start_mpi(fabric, HOSTS[:2], "mpi-reductions", "forever")
    job.wait_for(lambda: "under way" in job.stdout, "the first rounds")
    sandbox.run("verbena", "link", "down", "--name", fabric.name, "node2/mlx5_0")
    assert job.wait(check=False).returncode != 0
    assert "failed in SHARP: the aggregation tree's link at node2/mlx5_0 is down" in job.stderr


def test_the_override_is_harmless_without_mpi(sandbox):
    done = sandbox.run(
        "verbena", "run", "--sharp", "--", "env", "LD_BIND_NOW=1", "cat", "/proc/self/maps"
    )
    assert "libverbena-sharp-mpi.so" in done.stdout
    assert "libmpi" not in done.stdout
    assert done.stderr == ""


def start_nccl(fabric, hosts, *words, **env):
    folder = fabric.sandbox.folder("nccl")
    env["VERBENA_SHARP"] = "1"
    return [
        fabric.start(host, "nccl-plugin-order", folder, rank, len(hosts), *words, env=env)
        for rank, host in enumerate(hosts)
    ]


@pytest.mark.parametrize(
    ("starter", "path"), [("start_fabric", "packet"), ("start_sanitized_fabric", "direct")]
)
def test_nccl_plugin_in_nccls_order(request, starter, path):
    fabric = request.getfixturevalue(starter)("dgx-h100:3", "--path", path)
    for output in outputs(start_nccl(fabric, HOSTS[:3], NCCL_IB_HCA="=mlx5_0:1,mlx5_1,mlx5_4")):
        assert re.findall(r"offers (\w+) at 400000", output) == ["mlx5_0", "mlx5_4"]
        assert re.search(r"ring: right\n.*SHARP tree joined on mlx5_4.*\ntree: right\n", output)
        assert "WARN" not in output


def test_nccl_plugin_reports_a_death(start_fabric):
    ranks = start_nccl(start_fabric("star:3"), HOSTS[:3], "forever")
    for rank in ranks:
        rank.wait_for(lambda r=rank: "tree: right" in r.stdout, "the first reductions")
    ranks.pop().kill()
    for output in outputs(ranks, check=False):
        assert output.endswith("rank 2 (node3/mlx5_0) has died or left the group\nresult 6\n")


def test_nccl_plugin_declines_a_fabric_without_sharp(start_fabric):
    (rank,) = start_nccl(start_fabric("pair", "--link-layer", "ethernet"), HOSTS[:1])
    assert rank.wait(check=False).stdout.endswith("such as quantum-2\nresult 2\n")
