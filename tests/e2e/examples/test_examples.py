"""The examples, copied and run as their CI workflow runs them."""

import re
import shutil
import textwrap

from harness import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def workflow_step(name):
    workflow = (EXAMPLES / "github-workflow.yml").read_text()
    return textwrap.dedent(re.search(rf"name: {name}\n +run: \|\n(( {{10}}.*\n)+)", workflow)[1])


def test_the_workflow_runs_both_examples(sandbox):
    folder = sandbox.folder("examples")
    for name in ("Makefile", "remote_write.c", "ring.c"):
        shutil.copy(EXAMPLES / name, folder)
    lines = sandbox.run("sh", "-ec", workflow_step("Test"), cwd=folder).stdout.splitlines()
    assert "node1: received: hello from node2" in lines
    assert {f"rank {rank} on node{rank // 2 + 1}: 0 wrong" for rank in range(8)} <= set(lines)
