"""`verbena sim` as a command: its output, its refusals, and its threads and processes."""

import csv
import io
import os
import pty
import shutil
import statistics
import subprocess

import pytest
from harness import BUILD
from pytest import approx
from simulator import LEAF_SPINE, VERBENA, refusal, run, scenario, simulate, write

INCAST = "star:5 --workload incast --size 2MiB --link-layer ethernet --cc dcqcn --pause-at 200KB"
# Between them, these use every kind of event and of message between parts.
VARIED = [
    "fat-tree:6 --workload permutation --size 200KB",
    "fat-tree:4 --workload incast --size 300KB --link-layer ethernet --cc nscc",
    "fat-tree:4 --workload random --size 99KB --link-layer ethernet --cc hpcc --pause-at 30KB",
    "fat-tree:4 --workload incast --size 1MB --link-layer ethernet --flow-control lossy --cc dcqcn",
    "dgx-h100:34 --workload all-reduce --size 1MiB --sharp",
    "dgx-b300:4 --workload training --parameters 1M --tokens 256 --tensor 4 --pipeline 2"
    " --link-layer ethernet",
    "fat-tree:4 --jobs 2 --isolate --placement scattered --workload all-to-all --size 1MiB --cc ib",
    "fat-tree:4 --workload permutation --size 1MB --reroute-after 4us --scenario FAULTS",
    "fat-tree:4 --workload flows --file MATRIX",
]
MATRIX = """Connections 2\nTriggers 1\n0->5 size 90000 send_done_trigger 1
15->9 trigger 1 size 90000\ntrigger id 1 oneshot\n"""


def with_files(words, folder):
    faults = scenario(folder, "at: 5us, switch: spine2, action: down")
    return words.replace("FAULTS", str(faults)).replace("MATRIX", str(write(folder, "m", MATRIX)))


def output_and_series(words, folder, program=VERBENA):
    done = run(with_files(words, folder), "--json --series", folder / "series.csv", program=program)
    assert done.returncode == 0, done.stderr
    return done.stdout, (folder / "series.csv").read_text()


@pytest.mark.parametrize("words", VARIED)
def test_threads_change_nothing(tmp_path, words):
    one = output_and_series(words, tmp_path)
    assert output_and_series(f"{words} --threads 3", tmp_path) == one
    assert run(with_files(words, tmp_path), "--json").stdout == one[0], "the series changed the run"


@pytest.mark.parametrize(("ranks", "threads", "words"), [(4, 1, VARIED[7]), (2, 2, VARIED[8])])
def test_processes_change_nothing(sandbox, tmp_path, ranks, threads, words):
    if not shutil.which("mpirun") or not (BUILD / "lib/verbena/libverbena-mpi.so").exists():
        pytest.skip("Open MPI is not installed")
    folder = sandbox.folder("sim")
    launch = f"mpirun -n {ranks} --oversubscribe --mca pml ob1 --mca btl self,vader"
    launch += " --mca oob_tcp_if_include lo"
    options = f"--threads {threads} --json --series {folder}/series.csv"
    done = sandbox.run(*f"{launch} verbena sim {with_files(words, folder)} {options}".split())
    assert (done.stdout, (folder / "series.csv").read_text()) == output_and_series(words, tmp_path)


@pytest.mark.parametrize("words", VARIED)
def test_the_sanitizers_find_nothing(tmp_path, words):
    sanitized = BUILD / "sanitized" / "bin" / "verbena"
    if not sanitized.exists():
        pytest.skip("there is no sanitized build; `make sanitized` makes one")
    assert output_and_series(f"{words} --threads 2", tmp_path, sanitized)[0]
    done = run(with_files(words, tmp_path), "--level flow", program=sanitized)
    assert done.returncode == 0, done.stderr


def test_the_summary_names_the_bottleneck():
    done = run("star:5 --workload incast --size 1MiB")
    assert "bottleneck    the link from leaf1/1" in done.stdout
    assert done.stderr == ""
    assert simulate("dgx-h100:2 --workload all-reduce --size 8")["bottleneck"]["kind"] == "latency"
    inside = simulate("dgx-a100:1 --workload all-reduce --size 1GiB")
    assert (inside["bottleneck"]["kind"], inside["data_packets"]) == ("nvlink", 0)


def test_csv_says_what_json_does():
    result = simulate(INCAST)
    (row,) = csv.DictReader(io.StringIO(run(INCAST, "--csv").stdout))
    assert int(row["version"]) == result["version"] == 1
    for key in ("time_us", "data_packets", "drops", "marks", "pauses", "size_bytes"):
        assert float(row[key]) == approx(result[key])


def test_the_series_adds_up_to_the_totals(tmp_path):
    result = simulate(INCAST, "--series", tmp_path / "series.csv")
    rows = list(csv.DictReader((tmp_path / "series.csv").open()))
    for key in ("marks", "pauses"):
        assert sum(int(row[key]) for row in rows) == result[key] > 0
    assert max(int(row["queue_bytes"]) for row in rows) == result["peak_queue_bytes"]
    busy = [row for row in rows if row["port"] == "leaf1/1"][3:20]
    assert [int(row["time_us"]) for row in busy] == list(range(5, 22))
    assert statistics.mean(int(row["bytes"]) for row in busy) == approx(50_000, rel=0.01)
    assert max(float(row["paused_us"]) for row in rows) == 1


def test_seeds_give_a_spread():
    words = (LEAF_SPINE, "--workload permutation --size 1MiB --level flow")
    seeds = simulate(*words, "--seed 5 --seeds 8")["seeds"]
    assert seeds["time_us"][2] == simulate(*words, "--seed 7")["time_us"]
    assert seeds["min_us"] == min(seeds["time_us"]) < max(seeds["time_us"]) == seeds["max_us"]
    assert seeds["median_us"] == approx(statistics.median(seeds["time_us"]))
    assert seeds["stdev_us"] == approx(statistics.stdev(seeds["time_us"]))


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [VERBENA, "sim", "fat-tree:8", "--workload", "permutation", "--size", "1TB"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        try:
            assert b"0%, at " in os.read(ours, 200)
        finally:
            process.kill()
            os.close(ours)


def test_a_run_too_large_for_memory_is_refused_with_the_alternative():
    words = "fat-tree:16 --workload permutation --size 1GiB --memory-limit 4MiB"
    message = refusal(words, status=1)
    assert "MiB of memory, and may use 4 MiB; --level flow needs about" in message
    assert simulate(words, "--level flow")["completed"]
    everything = "dgx-h100:2048 --workload all-to-all --size 1GiB --memory-limit 1GiB"
    assert "needs at least 9.99" in refusal(everything, status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pair --size 1", "needs --workload"),
        ("pair --workload incast", "needs --size"),
        ("pair --workload al-reduce --size 1", "all-reduce"),
        ("pair --workload incast --size 0", "at least one byte"),
        ("pair --workload incast --size 1XB", "--size: a size is like"),
        ("pair --workload incast --size 2..1", "a sweep goes upward"),
        ("pair --workload incast --size", "--size needs a value"),
        ("pair --workload incast --size 1 --tensor 2", "--tensor means nothing for"),
        ("pair --workload incast --size 1 --count 2", "needs 2 senders"),
        ("pair --workload incast --size 1 --nodes 3", "needs 3 nodes"),
        ("pair --workload incast --size 1 --threads 0", "--threads"),
        ("pair --workload incast --size 1 --cc cubic", "no congestion control is named"),
        ("pair --workload incast --size 1 --cc ./missing.so", "cannot load"),
        ("pair --workload incast --size 1 --flow-control pfc", "not for InfiniBand"),
        ("pair --workload incast --size 1 --level flow --series x", "no queues"),
        ("pair --workload incast --size 1 --series x --interval 10ns", "whole number of micro"),
        ("star:1 --workload all-reduce --size 1", "needs two GPUs or cabled adapters"),
        ("star:10 --workload incast --size 1 --jobs 5 --isolate", "only 4"),
        ("dgx-h100:2 --workload training --parameters 1B --tensor 3", "not the job's 16 GPUs"),
        ("pair pair", "unexpected argument"),
    ],
)
def test_bad_usage_is_refused(words, message):
    assert message in refusal(words)
