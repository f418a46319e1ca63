"""The project's own checks must fail on the faults that they are there for."""

import sys

import pytest
from harness import REPOSITORY, Process


def check_layers(tmp_path, file, line):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"/* First line. */\n{line}\n")
    command = (sys.executable, "-B", REPOSITORY / "scripts/check_layers.py", tmp_path)
    return Process(command).wait(check=False)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("transport/a.c", '#include "wire/sizes.h"'),
        ("transport/a.c", "#include <string.h>"),
        ("live/adapter/a.h", '#include "live/adapter/b.h"'),
        ("live/adapter/a.c", "#include <unistd.h>"),
        ("cli/a.c", '#include "daemon/daemon.h"'),
    ],
)
def test_an_include_that_points_down_passes(tmp_path, file, line):
    result = check_layers(tmp_path, file, line)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("base/a.h", '#include "model/catalog.h"'),
        ("wire/mad/a.c", '  #  include "transport/retry.h"'),
        ("wire/a.c", '#include "model/catalog.h"'),
        ("sim/a.c", '#include "live/fabric/state.h"'),
        ("compat/verbs/a.c", '#include "daemon/daemon.h"'),
        ("model/a.c", '#include "../cli/options.h"'),
        ("transport/a.c", '#include "base/clock.h"'),
        ("routing/a.c", "#include <stdio.h>"),
        ("switching/a.c", "#include <sys/socket.h>"),
    ],
)
def test_any_other_include_is_named_with_its_place(tmp_path, file, line):
    result = check_layers(tmp_path, file, line)
    assert result.returncode == 1
    assert f"{file}:2:" in result.stderr and line.split()[-1][1:-1] in result.stderr


def test_a_folder_outside_the_layers_is_a_fault(tmp_path):
    result = check_layers(tmp_path, "stray/a.c", "")
    assert result.returncode == 1 and "in no layer" in result.stderr
