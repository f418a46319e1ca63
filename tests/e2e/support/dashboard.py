"""`verbena ui` and the pages of `--html`, for the tests of both."""

import contextlib
import http.client
import json
import re
import signal
from urllib.parse import urlsplit

from harness import EXCHANGE_PORT

# A file's name may hold all of this, and must stay text wherever it goes.
AWKWARD_NAME = "<!--<script>\"a\" & 'b' \\ <img src=x>\n{{data}}é.yaml"
PINGPONG = ("ibv_rc_pingpong", "--events", "--size", 65536, "--iters", 2_000_000_000)


class Dashboard:
    def __init__(self, fabric):
        self.fabric = fabric
        self.process = fabric.sandbox.start(
            "verbena", "ui", "--name", fabric.name, "--listen", "127.0.0.1:0"
        )
        self.process.wait_for(lambda: self.process.stdout.endswith("\n"), "the address")
        self.url = self.process.stdout.strip()
        self.address = urlsplit(self.url).netloc
        self.token = self.url.rpartition("#token=")[2]

    def close(self):
        self.process.popen.send_signal(signal.SIGINT)
        self.process.wait()

    def request(self, path, method="GET", **headers):
        """The response, with its body in `text`."""
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def get(self, path):
        response = self.request(path)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def change(self, path, **headers):
        return self.request(path, "POST", Authorization=f"Bearer {self.token}", **headers)


def data_in(page):
    return json.loads(re.search('id="data">([^<]*)</script>', page)[1])


def start_traffic(fabric, server, client, *options):
    """Starts a ping-pong that lasts as long as the fabric does."""
    fabric.serve(server, EXCHANGE_PORT, *PINGPONG, *options)
    fabric.start(client, *PINGPONG, *options, server)


def miscabled_plan(sandbox, folder):
    """A plan for 1,024 GPUs, with two cables swapped and one switch of an older model."""
    path = folder / "plan.yaml"
    sandbox.run("verbena", "plan", "--system", "dgx-b300", "--gpus", 1024, "-o", path)
    text = path.read_text()
    for old, new in (
        ("node5/mlx5_0, to: leaf1/5", "node5/mlx5_0, to: leaf2/5"),
        ("node5/mlx5_1, to: leaf2/5", "node5/mlx5_1, to: leaf1/5"),
        ("name: leaf11, model: quantum-x800", "name: leaf11, model: quantum-2"),
    ):
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path
