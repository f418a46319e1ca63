"""`verbena run`, `up`, `down` and `status`."""

import json
import os
import signal

import pytest
from harness import REPOSITORY, has_ended, wait_until


@pytest.fixture
def verbena(sandbox):
    """Runs `verbena` with a runtime folder of its own, which must be left empty."""
    runtime = sandbox.folder("runtime")

    def start(*arguments, **options):
        return sandbox.start(
            "verbena", *arguments, env={"VERBENA_RUNTIME_DIR": str(runtime)}, **options
        )

    yield start
    wait_until(lambda: not any(runtime.iterdir()), "the fabric's files to go", timeout=20)


@pytest.mark.parametrize("status", [0, 1, 2, 42, 255])
def test_run_passes_on_the_exit_status(verbena, fabric, status):
    command = ("sh", "-c", f"exit {status}")
    assert verbena("run", "--", *command).wait(check=False).returncode == status
    assert fabric.run("node2", *command, check=False).returncode == status


def test_run_passes_on_arguments_and_streams_untouched(verbena, tmp_path):
    (tmp_path / "input").write_text("in\n")
    script = 'cat; printf "[%s]" "$@"; echo err >&2'
    with (tmp_path / "input").open() as stdin:
        result = verbena("run", "sh", "-c", script, "sh", "--host", "", "a b", stdin=stdin).wait()
    assert (result.stdout, result.stderr) == ("in\n[--host][][a b]", "err\n")


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1"])
def test_run_passes_on_signals(verbena, name):
    script = (
        "import signal, sys; "
        f"signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG{name}]); "
        f"print('ready', flush=True); signal.sigwait([signal.SIG{name}]); sys.exit(7)"
    )
    process = verbena("run", "--", "python3", "-c", script)
    process.wait_for(lambda: process.stdout, "the command to start")
    os.kill(process.pid, signal.Signals[f"SIG{name}"])
    assert process.wait(check=False).returncode == 7


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGSEGV, signal.SIGKILL])
def test_run_dies_of_the_signal_that_its_command_died_of(verbena, number):
    result = verbena("run", "--", "sh", "-c", f"ulimit -c 0; kill -{int(number)} $$")
    assert result.wait(check=False).returncode == -number


def test_killing_run_ends_its_command_and_its_fabric(verbena):
    process = verbena("run", "--", "sh", "-c", "verbena status --json; echo $$ >&2; exec sleep 600")
    process.wait_for(lambda: process.stderr, "the command to start")
    os.kill(process.pid, signal.SIGKILL)
    for pid in (int(process.stderr), json.loads(process.stdout)["daemon_pid"]):
        wait_until(lambda pid=pid: has_ended(pid), f"process {pid} to end")
    process.wait(check=False)


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_is_named(verbena, command, status):
    result = verbena("run", "--", command).wait(check=False)
    assert result.returncode == status
    assert f"cannot run {command}" in result.stderr


def test_a_static_program_runs_with_a_warning(verbena):
    result = verbena("run", "--", "ldconfig", "--version").wait()
    assert "ldconfig" in result.stdout
    assert "ldconfig is statically linked" in result.stderr


def test_run_within_run_joins_the_same_fabric(verbena):
    inner = "verbena run --host node3 -- sh -c 'hostname; verbena status --json'"
    result = verbena("run", "--fabric", "star:3", "--", "sh", "-c", f"hostname; {inner}").wait()
    outer_host, inner_host, status = result.stdout.split("\n", 2)
    assert (outer_host, inner_host) == ("node1", "node3")
    assert len(json.loads(status)["hosts"]) == 3


def test_a_fabric_lives_from_up_to_down(verbena):
    assert verbena("up", "star:4", "--adapter", "ConnectX-6").wait().stdout == ""
    try:
        status = json.loads(verbena("status", "--json").wait().stdout)
        assert status["version"] == 1
        assert [host["name"] for host in status["hosts"]] == ["node1", "node2", "node3", "node4"]
        cards = [card for host in status["hosts"] for card in host["adapters"]]
        assert {(c["model"], c["state"], c["rate_gbps"]) for c in cards} == {
            ("connectx-6", "active", 200)
        }
        assert len({card["lid"] for card in cards}) == 4
        assert status["hosts"][3]["address"] in verbena("status").wait().stdout

        again = verbena("up").wait(check=False)
        assert again.returncode == 1 and "already up" in again.stderr
        reshaped = verbena("run", "--name", status["name"], "--adapter", "connectx-5", "true")
        assert reshaped.wait(check=False).returncode == 2 and "connectx-6" in reshaped.stderr
    finally:
        verbena("down").wait()
    wait_until(lambda: has_ended(status["daemon_pid"]), "the daemon to end")
    for command in ("status", "down"):
        result = verbena(command).wait(check=False)
        assert result.returncode == 1 and "verbena up" in result.stderr


def test_of_several_starts_under_one_name_one_wins(verbena):
    starts = [verbena("up", "--name", "raced") for _ in range(6)]
    statuses = sorted(start.wait(check=False).returncode for start in starts)
    verbena("down", "--name", "raced").wait()
    assert statuses == [0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        ("rnu true", "'rnu' run status"),
        ("run --adaptor connectx-7 true", "'--adaptor' --adapter --link-layer"),
        ("run --adapter connectx-4 true", "'connectx-4' connectx-5 connectx-6-dx bluefield-3"),
        ("run --link-layer roce true", "'roce' infiniband ethernet"),
        ("run --memory fast true", "'fast' auto copy"),
        ("run --fabric piar true", "piar pair star"),
        ("run --host node3 true", "'node3' node1 node2"),
        ("run --adapter connectx-6-dx --link-layer infiniband true", "connectx-6-dx ethernet"),
        ("run --host", "--host value"),
        ("run --", "command"),
        ("up star:0", "star"),
        ("up star:x", "star"),
        ("up star:99999999999", "star"),
        ("up --name ../escape", "../escape"),
        ("down extra", "'extra'"),
        ("status --jsno", "'--jsno' --json"),
        ("status --json=yes", "--json"),
    ],
)
def test_a_mistake_is_named_with_the_valid_choices(verbena, line, mentions):
    result = verbena(*line.split()).wait(check=False)
    assert (result.returncode, result.stdout) == (2, ""), result.describe()
    assert all(word in result.stderr for word in mentions.split()), result.stderr


def test_a_mistyped_fabric_name_lists_those_that_are_up(sandbox, fabric):
    result = sandbox.run("verbena", "run", "--name", "tset", "true", check=False)
    assert result.returncode == 1
    assert "'tset'" in result.stderr and fabric.name in result.stderr


@pytest.mark.parametrize("line", ["--help", "--version", "run --help", "up -h", "status --help"])
def test_help_goes_to_stdout(verbena, line):
    result = verbena(*line.split()).wait()
    assert "verbena" in result.stdout and result.stderr == ""


def test_output_that_cannot_be_written_is_a_failure(fabric):
    result = fabric.run("node1", "sh", "-c", "verbena status --json >/dev/full", check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_the_demo(sandbox):
    script = sandbox.home / "demo"
    script.write_bytes((REPOSITORY / "scripts/demo").read_bytes())
    script.chmod(0o755)
    lines = sandbox.run(script, sandbox.verbena).stdout.splitlines()
    rows = [line.split()[:2] for line in lines]
    assert ["hca_id:", "mlx5_0"] in rows
    assert ["65536", "5000"] in rows and ["8", "1000"] in rows
