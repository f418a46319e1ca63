"""`verbena cdi`: the file's form, and containers that are made from its edits alone."""

import json
import re

import pytest
from containers import container, require_containers, stop_with
from harness import EXCHANGE_PORT, REPOSITORY

INNER_NAME = r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?"
PINGPONG = ("ibv_rc_pingpong", "-e", "-c", "-n", "10")


def cdi(fabric, *words, **options):
    return fabric.sandbox.run("verbena", "cdi", "--name", fabric.name, *words, **options)


def from_file(sandbox, file, text):
    path = sandbox.folder("cdi") / file
    path.write_text(text)
    return path


@pytest.fixture
def tenants(sandbox, start_fabric):
    text = (REPOSITORY / "examples/fabrics/tenants.yaml").read_text()
    return start_fabric(from_file(sandbox, "tenants.yaml", text))


def start_with(fabric, device, *command):
    """Applies the edits as a container runtime does."""
    require_containers(fabric.sandbox)
    spec = json.loads(cdi(fabric).stdout)
    (chosen,) = (entry for entry in spec["devices"] if entry["name"] == device)
    settings = []
    for mount in spec["containerEdits"]["mounts"]:
        how = "--ro-bind" if "ro" in mount["options"] else "--bind"
        settings += [how, mount["hostPath"], mount["containerPath"]]
    for variable in chosen["containerEdits"]["env"]:
        settings += ["--setenv", *variable.split("=", 1)]
    words = container(fabric.sandbox, *settings)
    return stop_with(fabric, fabric.sandbox.start(*words, *command))


def test_the_file_keeps_the_rules_of_its_version(tenants):
    path = tenants.sandbox.folder("cdi") / "verbena.json"
    assert cdi(tenants, "-o", path, env={"SECRET": "x", "LD_PRELOAD": "libm.so.6"}).stdout == ""
    spec = json.loads(path.read_text())
    assert set(spec) == {"cdiVersion", "kind", "containerEdits", "devices"}
    assert (spec["cdiVersion"], spec["kind"]) == ("0.5.0", f"verbena.local/{tenants.name}")
    for mount in spec["containerEdits"]["mounts"]:
        assert set(mount) == {"hostPath", "containerPath", "options"}
        assert mount["hostPath"][0] == mount["containerPath"][0] == "/"
        assert "bind" in mount["options"]
    assert [device["name"] for device in spec["devices"]] == [
        f"node{host}{part}"
        for host in range(1, 5)
        for part in ("", ".mlx5_0", ".mlx5_1", ".mlx5_2")
    ]
    for device in spec["devices"]:
        assert set(device) == {"name", "containerEdits"}
        assert re.fullmatch(INNER_NAME, device["name"])
        assert all(re.match(r"\w+=", variable) for variable in device["containerEdits"]["env"])
    assert "SECRET" not in path.read_text() and "libm.so" not in path.read_text()
    assert len(json.loads(cdi(tenants, "--host", "node3").stdout)["devices"]) == 4


def test_a_container_sees_only_what_it_was_given(tenants):
    script = "ibv_devices; ls /sys/class/infiniband; ibstat -l; rdma dev; hostname"
    whole = start_with(tenants, "node2", "sh", "-ec", script).wait().stdout
    assert sorted(re.findall(r"mlx5_\d", whole)) == sorted(4 * ["mlx5_0", "mlx5_1", "mlx5_2"])
    part = start_with(tenants, "node2.mlx5_2", "sh", "-ec", script).wait().stdout
    assert re.findall(r"mlx5_\d", part) == 4 * ["mlx5_2"]
    assert part.endswith("node2\n")


@pytest.mark.parametrize(("near", "far"), [("0", "0"), ("1", "1"), ("1", "2")])
def test_traffic_passes_between_containers_of_one_tenant(tenants, near, far):
    server = start_with(tenants, f"node1.mlx5_{near}", *PINGPONG)
    server.wait_for(lambda: tenants.is_listening("node1", EXCHANGE_PORT), "the server")
    client = start_with(tenants, f"node2.mlx5_{far}", *PINGPONG, "node1").wait(check=near == far)
    if near != far:
        assert "retry counter exceeded" in client.stderr
        return
    assert "81920 bytes in" in server.wait().stdout
    counters = [device["counters"] for device in tenants.status()["hosts"][1]["adapters"]]
    assert counters[int(near)]["sent_bytes"] >= 40960


def test_the_options_of_up_reach_a_container(start_fabric):
    listing = start_with(start_fabric("--trace-verbs"), "node1", "ibv_devices").wait()
    assert "ibv_get_device_list" in listing.stderr


def test_a_device_that_the_host_lacks_is_reported(fabric):
    listed = fabric.run("node1", "ibv_devices", env={"VERBENA_DEVICE": "mlx5_7"})
    assert "mlx5" not in listed.stdout
    assert "node1 has no device 'mlx5_7'" in listed.stderr


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        (["a", "b_"], "CDI cannot name the device 'b_'"),
        (["a", "a.mlx5_0"], "'a.mlx5_0' would name both"),
    ],
)
def test_names_that_cdi_cannot_hold_are_refused(sandbox, start_fabric, hosts, message):
    design = {
        "version": 1,
        "hosts": [{"name": name, "adapters": ["connectx-7"]} for name in hosts],
        "topology": {"kind": "star"},
    }
    fabric = start_fabric(from_file(sandbox, "odd.yaml", json.dumps(design)))
    path = from_file(sandbox, "kept.json", "before")
    refused = cdi(fabric, "-o", path, check=False)
    assert (refused.returncode, path.read_text()) == (2, "before")
    assert message in refused.stderr
