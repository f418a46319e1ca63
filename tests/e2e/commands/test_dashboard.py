"""`verbena ui` over HTTP, `verbena top`, and what `--html` writes."""

import base64
import contextlib
import hashlib
import json
import os
import pty
import re
import subprocess
import termios

import pytest
from dashboard import AWKWARD_NAME, Dashboard, data_in, start_traffic
from harness import wait_until
from prometheus_client.parser import text_string_to_metric_families

DOWN = "/api/link/down?port=node1/mlx5_0"
RESULTS = {
    "plan": ("plan", "--system", "dgx-h100", "--nodes", 4),
    "check": ("check", "dgx-h100:4"),
    "compare": ("compare", "dgx-h100:2", "dgx-b300:2", "--workload", "all-reduce"),
    "sim": ("sim", "star:4", "--workload", "all-reduce", "--size", "4KiB..16KiB", "--seeds", 2),
}


@pytest.fixture(params=["start_fabric"])
def serve(request):
    """Starts a fabric, with the arguments of `verbena up`, and its dashboard."""
    start = request.getfixturevalue(request.param)
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(contextlib.closing(Dashboard(start(*words))))


also_sanitized = pytest.mark.parametrize(
    "serve", ["start_fabric", "start_sanitized_fabric"], indirect=True
)


def metrics_of(dashboard):
    response = dashboard.request("/metrics")
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(response.text))
    assert len({family.name for family in families}) == len(families)
    assert all(family.documentation and family.type != "unknown" for family in families)
    samples = [sample for family in families for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(values) == len(samples)
    return values


def test_the_page_needs_nothing_from_outside(serve):
    page = serve("pair").request("/").text
    script = re.search('<script type="module">(.*)</script>', page, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"default-src 'none'; script-src 'sha256-{digest}';" in page
    assert set(re.findall(r"https?://[^\s\"]+", page)) == {"http://www.w3.org/2000/svg"}
    (topology,) = data_in(page)["topologies"]
    assert [(link[1], link[3], link[4]) for link in topology["links"]] == [
        ("node1/mlx5_0", "leaf1/1", 400),
        ("node2/mlx5_0", "leaf1/2", 400),
    ]


def test_every_view_has_the_counters_of_status(serve):
    dashboard = serve("pair")
    dashboard.fabric.perftest("ib_write_bw", "-n", 10, "-s", 65536)
    counters = dashboard.fabric.counters("node2")
    assert counters["sent_bytes"] > 10 * 65536
    metrics = metrics_of(dashboard)
    port = dashboard.get("/api/port?name=node2/mlx5_0")
    for name, count in counters.items():
        assert metrics[f"verbena_port_{name}_total", "node2/mlx5_0", "leaf1/2"] == count
        assert port["counters"][name] == count
    assert metrics["verbena_adapter_events_total", "node1", "mlx5_0", "rx_write_requests"] == 10
    assert metrics["verbena_port_capacity_bytes_per_second", "leaf1/1", "node1/mlx5_0"] == 50e9
    flat = [counters[name] for name in ("sent_bytes", "received_bytes", "sent_packets")]
    assert dashboard.get("/api/frame")["ends"][8:12] == [*flat, 0]


@also_sanitized
@pytest.mark.parametrize("layer", ["infiniband", "ethernet"])
def test_a_host_shows_its_own_processes(serve, layer):
    dashboard = serve("star:3", "--link-layer", layer, "--time-scale", 1000)
    start_traffic(dashboard.fabric, "node1", "node2", *(["-g", 0] if layer == "ethernet" else []))
    wait_until(lambda: dashboard.get("/api/frame")["ends"][0], "traffic")
    (server,), (client,), none = (
        dashboard.get(f"/api/host?name=node{n}")["processes"] for n in (1, 2, 3)
    )
    assert none == []
    assert client["command"] == "ibv_rc_pingpong"
    (near,), (far,) = (process["queue_pairs"]["items"] for process in (client, server))
    assert (near["type"], near["state"], near["peer"]) == ("RC", "RTS", "node1/mlx5_0")
    assert near["peer_number"] == far["number"]
    assert [(r["bytes"], r["access"]) for r in client["regions"]["items"]] == [(65536, 1)]
    assert metrics_of(dashboard)["verbena_processes",] == 2


@also_sanitized
def test_a_path_moves_when_its_link_goes_down(serve):
    dashboard = serve("fat-tree:4")
    path = "/api/path?from=node1&to=node16/mlx5_0"
    before = dashboard.get(path)
    assert before["delivered"] and len(before["hops"]) == 6
    uplink = before["hops"][1]
    assert dashboard.change(f"/api/link/down?port={uplink}").status == 200
    assert [link["from"] for link in dashboard.fabric.status()["faulty_links"]] == [uplink]
    assert [fault["state"] for fault in dashboard.get("/api/frame")["faults"]] == ["down"]
    wait_until(lambda: dashboard.get(path)["delivered"], "a new route")
    assert uplink not in dashboard.get(path)["hops"]

    assert dashboard.change(f"/api/link/up?port={uplink}").status == 200
    wait_until(lambda: not dashboard.get("/api/frame")["faults"], "the link")
    dashboard.change(DOWN)
    lost = dashboard.get(path)
    assert (lost["delivered"], lost["last"]) == (False, "node1/mlx5_0")


@also_sanitized
def test_a_change_needs_the_token_and_our_own_origin(serve):
    dashboard = serve("pair")
    token = dashboard.token
    for wrong in ("", "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token[:-1]}x", token):
        assert dashboard.request(DOWN, "POST", Authorization=wrong).status == 401
    assert dashboard.request(f"{DOWN}&token={token}", "POST").status == 401
    assert dashboard.request(DOWN, Authorization=f"Bearer {token}").status == 405
    own = f"http://{dashboard.address}"
    for origin in ("null", "http://other.invalid", "http://127.0.0.1", f"{own}.other.invalid"):
        assert dashboard.change(DOWN, Origin=origin).status == 403
        assert dashboard.request("/metrics", Origin=origin).status == 403
    for host in ("other.invalid", "localhost.other.invalid", "127.0.0.1.invalid", "[::1]x", ""):
        assert dashboard.change(DOWN, Host=host, Origin=f"http://{host}").status == 403
        assert dashboard.request("/", Host=host).status == 403
    assert dashboard.fabric.status()["faulty_links"] == []
    assert token not in dashboard.request("/").text

    # As through a tunnel, whose port is another.
    for host in ("localhost:9000", "LocalHost", "[::1]:9000", dashboard.address):
        assert dashboard.change(DOWN, Host=host, Origin=f"http://{host}").status == 200
    assert len(dashboard.fabric.status()["faulty_links"]) == 1


@also_sanitized
def test_bad_requests_say_why(serve):
    dashboard = serve("pair")
    for path, status, words in (
        ("/nothing", 404, "nothing at this address"),
        ("/api/port", 400, "needs the parameter 'name'"),
        ("/api/port?name=leaf1/999", 400, "leaf1"),
        ("/api/host?name=%ff" + "x" * 5000, 400, "host"),
        ("/api/path?from=node1&to=leaf1/1", 400, "not an adapter's port"),
    ):
        response = dashboard.request(path)
        assert response.status == status
        assert words in json.loads(response.text)["error"]
    assert "has no cable" in dashboard.change("/api/link/down?port=leaf1/9").text


def test_it_outlives_its_fabric(serve, sandbox):
    dashboard = serve("pair")
    first = dashboard.get("/api/frame")
    sandbox.run("verbena", "down", "--name", dashboard.fabric.name)
    assert dashboard.request("/metrics").status == 503
    sandbox.run("verbena", "up", "star:3", "--name", dashboard.fabric.name)
    second = dashboard.get("/api/frame")
    assert second["id"] != first["id"] and len(second["ends"]) == 3 * 8


def test_it_listens_on_loopback_alone(serve, sandbox):
    dashboard = serve("pair")
    command = ("verbena", "ui", "--name", dashboard.fabric.name, "--listen")
    for address in ("0.0.0.0:0", "[::]:0", ":0", "127.0.0.1:65536", "127.0.0.1:"):
        refused = sandbox.run(*command, address, check=False)
        assert refused.returncode == 2 and "not a loopback address" in refused.stderr
    taken = sandbox.run(*command, dashboard.address, check=False)
    assert taken.returncode == 1 and "already in use" in taken.stderr


@pytest.mark.parametrize(
    ("name", "shown"), [(AWKWARD_NAME, AWKWARD_NAME), (os.fsdecode(b"caf\xe9.yaml"), "caf?.yaml")]
)
def test_the_name_of_a_file_stays_text(serve, sandbox, name, shown):
    path = sandbox.folder("names") / name
    sandbox.run("verbena", "export", "pair", "-o", path)
    dashboard = serve(path)
    (info,) = (key for key in metrics_of(dashboard) if key[0] == "verbena_fabric_info")
    assert info[2].endswith(shown)
    assert data_in(dashboard.request("/").text)["result"]["fabric"].endswith(shown)


@pytest.mark.parametrize("kind", RESULTS)
def test_a_page_holds_the_json_of_its_command(sandbox, kind):
    page = sandbox.folder("page") / "result.html"
    plain = sandbox.run("verbena", *RESULTS[kind], "--json").stdout
    assert sandbox.run("verbena", *RESULTS[kind], "--json", "--html", page).stdout == plain
    data = data_in(page.read_text())
    assert (data["version"], data["kind"]) == (1, kind)
    assert data["result"] == json.loads(plain)
    assert len(data["topologies"]) == (2 if kind == "compare" else 1)


@pytest.mark.parametrize("options", [(), ("--series", "/dev/null"), ("--level", "flow")])
def test_the_traffic_of_a_simulation_adds_up(sandbox, options):
    page = sandbox.folder("page") / "incast.html"
    incast = ("star:5", "--workload", "incast", "--size", "4MiB")
    sandbox.run("verbena", "sim", *incast, *options, "--html", page)
    data = data_in(page.read_text())
    traffic = data["traffic"]
    hottest, load, sent, *_ = traffic["ports"][0]
    assert hottest == "leaf1/1" and 0.8 < load <= 1 and sent >= 4 * 4 << 20
    if "flow" in options:
        assert "series" not in traffic
        return
    times = traffic["time_us"]
    assert 60 <= len(times) <= 120 and times[-2] < data["result"]["time_us"] <= times[-1]
    assert sum(traffic["series"][hottest]["bps"]) * times[0] / 8e6 == pytest.approx(sent)
    assert max(traffic["fabric"]["queue_bytes"]) == data["result"]["peak_queue_bytes"]
    assert max(traffic["fabric"]["paused_ports"]) > 0


def test_a_page_replaces_no_input(sandbox):
    folder = sandbox.folder("page")
    sandbox.run("verbena", "export", "pair", "-o", "a.yaml", cwd=folder)
    before = (folder / "a.yaml").read_text()
    for command in (
        ("check", "a.yaml"),
        ("compare", "pair", "a.yaml"),
        ("sim", "a.yaml", "--workload", "incast", "--size", 1),
    ):
        refused = sandbox.run("verbena", *command, "--html", "./a.yaml", cwd=folder, check=False)
        assert refused.returncode == 2 and "would replace" in refused.stderr
    assert (folder / "a.yaml").read_text() == before
    failed = sandbox.run("verbena", "check", "pair", "--html", "no/x", cwd=folder, check=False)
    assert failed.returncode == 1 and "cannot write no/x" in failed.stderr


def test_top_puts_the_busy_links_first_and_then_the_faulty(start_fabric, sandbox):
    fabric = start_fabric("star:5", "--time-scale", 1000)
    sandbox.run("verbena", "link", "down", "node2/mlx5_0", "--name", fabric.name)
    start_traffic(fabric, "node4", "node5")

    def busy_table():
        command = ("top", "--name", fabric.name, "--count", 1, "--interval", "100ms")
        lines = sandbox.run("verbena", *command).stdout.strip().splitlines()
        return float(lines[4].split()[4]) > 0 and lines

    summary, _, _, *lines = wait_until(busy_table, "traffic")
    rows = [line.split() for line in lines]
    assert summary.endswith("processes 2, queue pairs 2, links 5, faulty 1")
    assert {row[0] for row in rows[:2]} == {"node4/mlx5_0", "node5/mlx5_0"}
    assert rows[2][:3] == ["node2/mlx5_0", "leaf1/2", "down"]


def test_top_fits_a_terminal(start_fabric, sandbox):
    fabric = start_fabric("star:30")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (12, 80))
    user = {"user": sandbox.user.pw_uid} if sandbox.user else {}
    command = [sandbox.verbena, "top", "--name", fabric.name, "--count", "2", "--interval", "10ms"]
    subprocess.run(command, stdout=terminal, env=sandbox.environment, check=True, **user)
    os.close(terminal)
    text = b""
    with open(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while piece := stream.read(4096):
            text += piece
    _, *frames = text.decode().split("\033[H\033[J")
    assert [frame.count("\n") for frame in frames] == [11, 11]
    assert max(len(line) for line in frames[0].splitlines()) <= 80


def test_top_ends_with_its_fabric(fabric, sandbox):
    top = sandbox.start("verbena", "top", "--name", fabric.name, "--interval", "10ms")
    top.wait_for(lambda: top.stdout, "a table")
    fabric.close()
    assert top.wait(check=False).returncode == 1
    assert "fabric" in top.stderr
