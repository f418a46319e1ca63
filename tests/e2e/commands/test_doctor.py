"""`verbena doctor`, in surroundings that forbid one thing each."""

import json

import pytest
from containers import container, installed, require_containers


def doctor(sandbox, *prefix, **options):
    result = sandbox.run(*prefix, "verbena", "doctor", "--json", check=False, **options)
    report = json.loads(result.stdout)
    assert (report["version"], result.returncode) == (1, 0 if report["usable"] else 1)
    return report


def verdicts(entries):
    return {name: entry["verdict"] for name, entry in entries.items()}


def test_it_finds_this_machine_usable_and_leaves_nothing(sandbox):
    runtime = sandbox.folder("runtime")
    report = doctor(sandbox, env={"VERBENA_RUNTIME_DIR": str(runtime)})
    assert report["usable"] and not list(runtime.iterdir())
    assert str(runtime) in report["checks"]["runtime_folder"]["found"]
    text = sandbox.run("verbena", "doctor").stdout
    assert all(f" {name} " in text for name in [*report["checks"], *report["ways"]])
    assert text.endswith("Fabrics can run here.\n")


def test_it_names_the_way_that_a_container_leaves(sandbox):
    require_containers(sandbox)
    report = doctor(sandbox, *container(sandbox, *installed(sandbox)))
    checks = report["checks"]
    assert report["usable"] and "64 MiB free" in checks["runtime_folder"]["found"]
    assert checks["seccomp"]["found"] == "a filter is in force"
    assert checks["process_vm"]["verdict"] == "limited"
    assert "SYS_PTRACE" in checks["process_vm"]["advice"]
    assert "/proc/self/mem" in report["ways"]["copy"]["how"]
    assert verdicts(report["ways"])["mapped"] == "ok"


@pytest.mark.parametrize(
    ("prefix", "check", "advice"),
    [
        (("prlimit", "--as=2000000000"), "address_space", "ulimit -v"),
        (("prlimit", "--fsize=1000000"), "memfd", "ulimit -f"),
        (("env", "VERBENA_RUNTIME_DIR=/proc"), "runtime_folder", "VERBENA_RUNTIME_DIR"),
    ],
)
def test_what_it_calls_fatal_is(sandbox, prefix, check, advice):
    report = doctor(sandbox, *prefix)
    assert (report["usable"], verdicts(report["checks"])[check]) == (False, "failed")
    assert advice in report["checks"][check]["advice"]
    assert sandbox.run(*prefix, "verbena", "run", "--", "true", check=False).returncode == 1


def test_lesser_limits_are_not_fatal(sandbox):
    tunables = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    report = doctor(sandbox, "prlimit", "--nofile=100", env=tunables)
    assert report["usable"] and "fewer than 50" in report["checks"]["open_files"]["found"]
    assert verdicts(report["checks"])["rseq"] == verdicts(report["ways"])["helped"] == "limited"
