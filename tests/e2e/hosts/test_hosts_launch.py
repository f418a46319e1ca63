"""Starting programs on several hosts: `verbena run --hosts`, `verbena ssh` and mpirun."""

import os
import signal

import pytest
from harness import has_ended, wait_until
from mpi_jobs import LAUNCH

RING = "example-ring"
MPI_HOSTS = ("--host", "node1:2,node2:2,node3:2,node4:2")
RING_LINES = [f"rank {rank} on node{rank // 2 + 1}: 0 wrong" for rank in range(8)]


def on_hosts(sandbox, hosts, script, **options):
    command = ("verbena", "run", "--fabric", "star:4", "--hosts", hosts, "--", "sh", "-c", script)
    return sandbox.start(*command, **options)


def lines(text):
    return sorted(text.splitlines())


def test_each_host_runs_with_its_rank(sandbox):
    script = "echo $(hostname) $VERBENA_RANK/$VERBENA_SIZE; printf unfinished >&2"
    job = on_hosts(sandbox, "node[3-4],node1", script).wait()
    assert lines(job.stdout) == ["node1: node1 2/3", "node3: node3 0/3", "node4: node4 1/3"]
    assert lines(job.stderr) == [f"node{number}: unfinished" for number in (1, 3, 4)]


def test_hosts_of_a_named_fabric(sandbox, fabric):
    job = sandbox.run(
        "verbena", "run", "--name", fabric.name, "--hosts=node[1-2]", "hostname", "-i"
    )
    assert lines(job.stdout) == [f"{host}: {address}" for host, address in fabric.addresses.items()]


def test_lines_stay_whole_and_in_order(sandbox):
    output = on_hosts(sandbox, "node[1-4]", "seq 30000").wait().stdout.splitlines()
    assert len(output) == 4 * 30000
    for host in ("node1", "node2", "node3", "node4"):
        own = [line for line in output if line.startswith(host)]
        assert own == [f"{host}: {number}" for number in range(1, 30001)]


def test_a_very_long_line_is_split(sandbox):
    output = on_hosts(sandbox, "node1", "printf %070000d 0").wait().stdout
    assert output.splitlines() == ["node1: " + "0" * size for size in (65536, 70000 - 65536)]


@pytest.mark.parametrize("others", [":", "trap '' TERM"])
def test_a_failure_stops_the_rest_and_their_children(sandbox, others):
    folder = sandbox.folder("job")
    os.mkfifo(folder / "ready")
    (folder / "ready").chmod(0o666)
    script = f"""
        if [ $VERBENA_RANK = 1 ]; then cat ready; exit 7; fi
        {others}; sleep 600 & echo $! >ready; wait
    """
    job = on_hosts(sandbox, "node[1-2]", script, cwd=folder).wait(check=False)
    assert job.returncode == 7
    assert "sh on node2 exited with status 7; stopping the rest" in job.stderr
    wait_until(lambda: has_ended(job.stdout.split()[1]), "the end of node1's child")


def test_signals_reach_every_host(sandbox):
    script = "trap 'echo got it; exit 0' USR1; echo ready; sleep 600 & wait"
    job = on_hosts(sandbox, "node[1-3]", script)
    job.wait_for(lambda: job.stdout.count("ready") == 3, "all to be ready")
    os.kill(job.pid, signal.SIGUSR1)
    assert job.wait().stdout.count("got it") == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_fatal_signal_ends_all(sandbox, number):
    job = on_hosts(sandbox, "node[1-2]", "echo $$; exec sleep 600")
    job.wait_for(lambda: job.stdout.count("\n") == 2, "both to start")
    os.kill(job.pid, number)
    assert job.wait(check=False).returncode == -number
    wait_until(lambda: all(map(has_ended, job.stdout.split()[1::2])), "the end of both")


def test_a_closed_output_ends_the_job(sandbox):
    piped = sandbox.run("sh", "-c", "verbena run --hosts node1 -- yes | head -n 1")
    assert piped.stdout == "node1: y\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "--hosts", "node[1-3]", "echo"], 2, "unknown host 'node3'"),
        (["run", "--hosts", "node[2-1]", "echo"], 2, "column 6: the range runs backwards"),
        (["run", "--hosts", "node1", "--host", "node1", "echo"], 2, "either --host or --hosts"),
        (["run", "--hosts", "node1", "no-such"], 127, "node1: verbena: cannot run no-such"),
        (["run", "verbena", "ssh", "node3", "echo"], 2, "unknown host 'node3'"),
        (["ssh", "-q"], 2, "ssh needs a host"),
        (["ssh", "-p"], 2, "-p needs a value"),
        (["ssh", "-Z", "node1"], 2, "unknown ssh option -Z"),
        (["ssh", "-N", "node1"], 2, "-N: Operation not supported"),
        (["ssh", "--name", "absent", "node1", "echo"], 1, "no fabric named 'absent'"),
    ],
)
def test_bad_requests_are_explained(sandbox, arguments, status, message):
    refused = sandbox.run("verbena", *arguments, check=False)
    assert (refused.returncode, refused.stdout) == (status, "")
    assert message in refused.stderr


def test_ssh_skips_its_options_and_hands_the_rest_to_a_shell(fabric):
    options = ("-xq", "-o", "BatchMode=yes", "-p22", "someone@node2", "-T")
    command = ("hostname", "-s", ";", "exit", "$((2+3))")
    session = fabric.run("node1", "verbena", "ssh", *options, *command, check=False)
    assert (session.stdout, session.returncode) == ("node2\n", 5)


def test_ssh_takes_addresses_and_input(sandbox, fabric):
    ssh = f"verbena ssh --name {fabric.name}"
    script = f"""
        echo hostname | {ssh} {fabric.addresses["node2"]}
        echo unread | {ssh} -n node1 cat
        {ssh} node2 verbena ssh localhost hostname
    """
    assert sandbox.run("sh", "-ec", script).stdout == "node2\nnode2\n"


def test_mpi_runs_over_tcp(start_fabric):
    tcp = ("--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "ib0")
    job = start_fabric("star:4").run("node1", *LAUNCH, *MPI_HOSTS, *tcp, RING)
    assert lines(job.stdout) == RING_LINES
