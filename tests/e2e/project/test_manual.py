"""README.md and docs/: their commands run, their options exist, and their links lead somewhere."""

import contextlib
import functools
import os
import re
import shutil
import signal

import pytest
from harness import REPOSITORY
from manual import PAGES, SHELL, SHELLS, Page, is_shown_by

MANUAL = [Page(path) for path in PAGES]


def prepare_folder(sandbox, page):
    """A folder that has as much of a checkout as the pages use, and the files that they show."""
    folder = sandbox.folder("manual")
    for part in ("examples", "include"):
        shutil.copytree(REPOSITORY / part, folder / part)
    for block in page.blocks():
        if name := block.marks.get("save as"):
            (folder / name).write_text("\n".join(block.lines) + "\n")
            (folder / name).chmod(0o755)
    for path in folder.rglob("*"):
        os.chown(path, folder.stat().st_uid, folder.stat().st_gid)
    return folder


def follow(sandbox, page, outside=False):
    script = page.script(outside)
    outputs, runtime = sandbox.folder("outputs"), sandbox.folder("runtime")
    (outputs / page.path.name).write_text(str(script))
    shell = shutil.copy(SHELL, outputs)
    env = {"OUTPUTS": str(outputs), "VERBENA_RUNTIME_DIR": str(runtime)}
    folder = prepare_folder(sandbox, page)
    reader = sandbox.start("bash", shell, outputs / page.path.name, cwd=folder, env=env)
    try:
        reader.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(reader.pid, signal.SIGKILL)  # What the page left in the background.
        for fabric in runtime.glob("*/*"):
            sandbox.run("verbena", "down", "--name", fabric.name, env=env, check=False)
    for line, shown in script.outputs.items():
        output = (outputs / str(line)).read_text()
        assert is_shown_by(shown, output), f"line {line} of the page printed:\n{output}"


def runs():
    for page in MANUAL:
        if page.script(outside=False).lines:
            yield pytest.param(page, False, id=str(page))
        if any("outside" in block.marks for block in page.blocks()):
            yield pytest.param(page, True, id=f"{page}-whole", marks=pytest.mark.outside)
        for block in page.blocks():
            if reason := block.marks.get("skip"):
                place = f"{page.path.name}:{block.first_line}"
                skip = pytest.mark.skip(reason=f"{place}: {reason}")
                yield pytest.param(page, False, id=place, marks=skip)


@pytest.mark.parametrize(("page", "outside"), runs())
def test_the_commands_work(sandbox, page, outside):
    follow(sandbox, page, outside)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Text.\n```sh\ntrue\nverbena sail\ntrue\n```", "line 4 of the page ended with status 2"),
        ("```sh\nfalse | cat\n```", "line 2"),
        ("```sh\nfalse &\nsleep 0.1\n/bin/true\nwait\n```", "status 1"),
        ("<!-- test: status 1 -->\n```sh\ntrue\n```", "line 4"),
        ("```console\n$ seq 3\n1\n...\n4\n```", "line 2 of the page printed"),
        ("<!-- test: run false -->", "line 1"),
        ("<!-- test: skip -->\n```sh\ntrue\n```", "no such mark"),
    ],
)
def test_a_wrong_page_fails(sandbox, tmp_path, text, complaint):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        follow(sandbox, Page(tmp_path / "page.md"))


def commands_in(page):
    """Also those that no test can run, and those within sentences."""
    shell = [line for block in page.blocks() if block.language in SHELLS for line in block.lines]
    quoted = re.findall(r"`(verbena [^`]*)`", page.path.read_text())
    for line in "\n".join(shell).replace("\\\n", " ").splitlines() + quoted:
        for command, words in re.findall(r"(?<![\w./-])verbena ([a-z]+)([^#|;&']*)", line):
            yield command, re.findall(r"--[a-z][\w-]*", words.partition(" -- ")[0])


def test_every_command_and_option_exists(sandbox):
    @functools.cache
    def known_to(command):
        usage = sandbox.run("verbena", command, "--help").stdout
        return {"--help", *re.findall(r"--[a-z][\w-]*", usage)}

    unknown = [
        f"{page}: verbena {command} {option}"
        for page in MANUAL
        for command, options in commands_in(page)
        for option in set(options) - known_to(command)
    ]
    assert not unknown


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken
