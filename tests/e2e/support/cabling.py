"""Small fabrics, cabled by hand, and what `verbena` says of them."""

import json


def save(sandbox, name, text):
    path = sandbox.folder("files") / name
    path.write_text(text)
    return path


def fabric_file(sandbox, cables, **parts):
    """`cables` is as in "node1/mlx5_0 leaf1/1, leaf1/2 spine1/1". Names tell the kinds."""
    links = [dict(zip(("from", "to"), cable.split(), strict=True)) for cable in cables.split(",")]
    names = sorted({end.split("/")[0] for link in links for end in link.values()})
    described = {"version": 1, "hosts": [], "switches": [], "routers": [], "links": links}
    for name in names:
        kind = {"node": "hosts", "rout": "routers"}.get(name[:4], "switches")
        described[kind].append({"name": name})
    return save(sandbox, "fabric.yaml", json.dumps(described | parts, indent=1))


TWO_SPINES = (
    "node1/mlx5_0 leaf1/1, node2/mlx5_0 leaf1/2, node3/mlx5_0 leaf2/1, node4/mlx5_0 leaf2/2,"
    "leaf1/3 spine1/1, leaf1/4 spine2/1, leaf2/3 spine1/2, leaf2/4 spine2/2"
)


def verbena(fabric, *words, check=True):
    return fabric.sandbox.run("verbena", *words, "--name", fabric.name, check=check)


def devices(fabric):
    """By names such as node1/mlx5_0."""
    hosts = fabric.status()["hosts"]
    return {f"{host['name']}/{card['name']}": card for host in hosts for card in host["adapters"]}


def port_files(fabric, host, *names, device="mlx5_0"):
    paths = [f"/sys/class/infiniband/{device}/ports/1/{name}" for name in names]
    return fabric.run(host, "cat", *paths).stdout.splitlines()


RETRIES_EXCEEDED = "Failed status 12:"


def write_between(fabric, server, client, *options):
    """RDMA writes between two devices such as node1/mlx5_0. True if they arrive, and False if they
    end in IBV_WC_RETRY_EXC_ERR."""
    (server_host, server_device), (client_host, client_device) = (
        server.split("/"),
        client.split("/"),
    )
    command = ("ib_write_bw", "-F", "-n", 50, "-s", 4096, "-u", 8, *options)
    env = fabric.sandbox.hasty()
    serving = fabric.serve(server_host, 18515, *command, "-d", server_device, env=env)
    result = fabric.run(
        client_host, *command, "-d", client_device, server_host, check=False, env=env
    )
    serving.kill()
    assert result.returncode == 0 or RETRIES_EXCEEDED in result.stderr, result.describe()
    return result.returncode == 0


def rping(fabric, server, client):
    """Connects through rdma_cm. Gives the client's process."""
    options = ("-V", "-v", "-C", 3)
    serving = fabric.start(server, "rping", "-s", "-a", "0.0.0.0", *options)
    serving.wait_for(lambda: list(fabric.folder.glob("listener-*")), "an rdma_cm listener")
    result = fabric.run(client, "rping", "-c", "-a", server, *options, check=False)
    serving.kill()
    for stale in fabric.folder.glob("listener-*"):
        stale.unlink(missing_ok=True)
    return result
