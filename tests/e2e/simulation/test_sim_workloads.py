"""The simulator's workloads, but for the collectives, and the files that they read."""

import pytest
from pytest import approx
from simulator import EXAMPLES, LEVELS, MIB, refusal, simulate, wire_us, write

PLAIN = "star:4 --routing static --host-model ideal"
MESSAGE_US = wire_us(MIB)

MATRIX = """\
# A comment
Nodes 4
Connections 3
Triggers 1
0->1 id 1 start 0 size 1048576 send_done_trigger 1
2->3 id 2 start 30000000 size 1048576 recv_done_trigger 1
1->2 id 3 trigger 1 size 1048576
trigger id 1 barrier count 2
"""
GOAL = """\
num_ranks 2
rank 0 { // The ping.
  l1: calc 10000
  l2: send 1048576b to 1 tag 7 cpu 0 nic 0
  l3: recv 1048576b from 1 tag 8
  l2 requires l1
}
/* The
   pong. */
rank 1 {
  a: recv 1048576b from 0 tag 7
  b: calc 5000
  c: send 1048576b to 0 tag 8
  b requires a
  c requires b
}
"""
ROWS = "source,destination,size,start\n0,1,1MiB\n2,1,1048576,100us\n"


def from_file(folder, workload, text, *words, **options):
    path = write(folder, "input", text)
    return simulate(PLAIN, f"--workload {workload} --file", path, *words, **options)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("workload", "text", "expected_us"),
    [
        ("flows", ROWS, 100 + MESSAGE_US),
        ("flows", MATRIX, 30 + 2 * MESSAGE_US),
        ("flows", MATRIX.replace("barrier count 2", "oneshot"), 30 + MESSAGE_US),
        ("goal", GOAL, 15 + 2 * MESSAGE_US),
        ("goal", GOAL.replace("c requires b", "c irequires b"), 10 + 2 * MESSAGE_US),
        ("goal", "num_ranks 1\nrank 0 {\ncalc 9000\ncalc 7000\ncalc 12000 cpu 1\n}", 16),
    ],
)
def test_a_file_runs_in_its_order(tmp_path, level, workload, text, expected_us):
    result = from_file(tmp_path, workload, text, "--level", level)
    assert result["time_us"] == approx(expected_us, abs=1.5)


def test_a_multishot_trigger_starts_one_flow_each_time(tmp_path):
    flows = [
        f"{rank}->{rank + 1} id {rank + 1} size 1048576 recv_done_trigger 9" for rank in (0, 1, 2)
    ]
    text = f"Connections 3\nTriggers 1\n{flows[0]}\n{flows[1]} trigger 9\n{flows[2]} trigger 9\n"
    result = from_file(tmp_path, "flows", text + "trigger id 9 multishot\n")
    assert result["time_us"] == approx(3 * MESSAGE_US, abs=2)


@pytest.mark.parametrize(("workload", "text"), [("flows", ROWS), ("flows", MATRIX), ("goal", GOAL)])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, workload, text):
    saved = "\ufeff" + text.upper().replace("\n", " \r\n\r\n")
    assert from_file(tmp_path, workload, saved) == from_file(tmp_path, workload, text)


@pytest.mark.parametrize(
    ("workload", "text", "message"),
    [
        ("flows", "0,4,1MiB", "input:1: a rank of this job is a whole number from 0 to 3"),
        ("flows", "\n0,1", "input:2: a row is source,destination,size"),
        ("flows", "# nothing", "no flows"),
        (
            "flows",
            MATRIX.replace("Connections 3", "Connections 4"),
            "says Connections 4, and has 3",
        ),
        ("flows", MATRIX.replace(" size 1048576\n", "\n"), "input:7: a connection needs a size"),
        (
            "flows",
            MATRIX.replace("id 3 trigger 1", "trigger 2"),
            "input:7: trigger 2 is not defined",
        ),
        ("flows", MATRIX + "failure switch_type TOR switch_id 1", "use --scenario"),
        (
            "goal",
            GOAL.replace("requires l1", "requires l9"),
            "input:6: this rank has no label 'l9'",
        ),
        ("goal", GOAL.replace("from 0 tag 7", "from 0 tag 6"), "input:11: no send matches"),
        ("goal", GOAL.replace("from 0", "from -1"), "input:11: a receive must name its source"),
        ("goal", GOAL.replace("l3:", "l2:"), "input:5: the label 'l2' is used twice"),
        ("goal", GOAL.rstrip("}\n"), "lacks its }"),
        ("goal", "num_ranks 5", "from 1 to 4"),
        ("random", "1000 0.5\n500 1", "input:2: sizes and shares may not fall"),
        ("random", "1000 0.5", "must end at 1 or 100"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, workload, text, message):
    assert message in refusal(
        PLAIN, f"--workload {workload} --file", write(tmp_path, "input", text)
    )


@pytest.mark.parametrize("level", LEVELS)
def test_a_trace_that_waits_for_itself_fails(tmp_path, level):
    text = GOAL.replace("l2 requires l1", "l2 requires l3")
    result = from_file(tmp_path, "goal", text, "--level", level, status=1)
    assert "wait for each other" in result["failure"]


def test_the_permutation_is_sattolos_on_knuths_generator(tmp_path):
    targets, state = list(range(16)), 1
    for index in range(15, 0, -1):
        state = (6364136223846793005 * state + 1442695040888963407) % 2**64
        other = (state >> 33) % index
        targets[index], targets[other] = targets[other], targets[index]
    rows = write(tmp_path, "rows", "".join(f"{a},{b},1MiB\n" for a, b in enumerate(targets)))
    built = simulate("fat-tree:4 --routing static --workload permutation --size 1MiB")
    read = simulate("fat-tree:4 --routing static --workload flows --file", rows)
    assert built["completion_us"] == read["completion_us"]


def test_random_flows_have_their_sizes_and_load(tmp_path):
    sizes = write(tmp_path, "sizes", "0 0\n20KB 50\n180KB 100\n")
    words = "star:16 --workload random --load 30% --count 4000 --level flow --file"
    result = simulate(words, sizes)
    assert result["bytes_sent"] / 4000 == approx(55_000, rel=0.05)
    assert result["network_Gbps"] == approx(0.3 * 16 * 396, rel=0.1)
    times = result["completion_us"]
    assert times["p50"] < times["p90"] < times["p99"] < times["max"]


def test_training_computes_through_its_pipeline():
    words = "dgx-h100:1 --workload training --parameters 8B --tflops 400 --tokens 1000"
    result = simulate(words, "--pipeline 8 --microbatches 16 --level flow")
    pass_us = 6 * 8e9 * 1000 / 8 / 400e12 * 1e6
    assert result["compute_us"] == approx((16 + 8 - 1) * pass_us)
    assert 0 < result["exposed_communication_us"] < 0.005 * result["time_us"]
    assert result["bottleneck"]["kind"] == "compute"


def test_training_exposes_what_its_layout_sends_over_the_network():
    def step(words):
        return simulate("dgx-h100:4 --workload training --parameters 13B --level flow", words)

    inside = step("--tensor 8")
    assert inside["adapter_bytes"] == approx(2 * 3 * 2 * 13e9, rel=0.001)
    exposed_us = inside["exposed_communication_us"]
    assert step("--tensor 8 --adapter connectx-5")["exposed_communication_us"] > 1.1 * exposed_us
    assert step("--tensor 8 --sharp")["adapter_bytes"] == approx(4 * 2 * 13e9, rel=0.001)
    assert step("--tensor 8 --expert 4")["exposed_communication_us"] > 1.1 * exposed_us
    assert step("--tensor 32")["exposed_communication_us"] > 1.1 * exposed_us


def test_training_is_the_same_at_both_levels():
    words = "dgx-h100:4 --workload training --parameters 20M --tensor 4 --pipeline 2 --expert 2"
    packet, flow = (simulate(words, "--microbatches 3 --level", level) for level in LEVELS)
    assert flow["exposed_communication_us"] == approx(packet["exposed_communication_us"], rel=0.05)


@pytest.mark.parametrize("level", LEVELS)
def test_a_kv_cache_hides_behind_its_prefill(level):
    words = f"dgx-h100:2 --workload kv-cache --size 64MiB --count 1 --layers 16 --level {level}"
    alone_us = simulate(words)["time_us"]
    assert alone_us == approx(wire_us(8 * MIB), rel=0.03)
    hidden = simulate(words, "--prefill-time 1ms")
    assert hidden["exposed_communication_us"] == approx(alone_us / 16, abs=2)


def test_storage_traffic_keeps_to_its_own_plane():
    path = EXAMPLES / "fabrics" / "storage.yaml"
    job = "--workload all-reduce --size 16MiB"
    both = simulate(path, job, "--and --workload storage --size 16MiB")
    assert both["jobs"][0] == simulate(path, job)["jobs"][0]
    assert both["jobs"][1]["time_us"] == approx(wire_us(4 * 16 * MIB / 2), rel=0.02)
    assert "storage: true" in refusal("dgx-b200:2 --workload storage --size 1MiB")


def test_scattered_jobs_get_in_each_others_way():
    words = "dgx-h100:64 --jobs 2 --workload all-gather --size 1GiB --routing ecmp --level flow"
    packed, scattered = simulate(words), simulate(words, "--placement scattered")
    assert [job["nodes"] for job in packed["jobs"]] == [32] * 2
    assert scattered["time_us"] > 1.5 * packed["time_us"]


def test_a_job_may_start_later():
    job = "--workload all-reduce --size 1MiB"
    result = simulate("dgx-h100:4", job, "--and", job, "--start 1ms")
    first, second = (each["time_us"] for each in result["jobs"])
    assert (second, result["time_us"]) == approx((first, 1000 + first), abs=0.1)
