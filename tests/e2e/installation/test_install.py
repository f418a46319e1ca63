"""The installed tree, the Debian package and the source archive."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile

import pytest
from harness import BUILD, REPOSITORY

SHARP_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <verbena/sharp.h>
int main(void) {
    struct vb_sharp_group *group;
    int32_t rank = atoi(getenv("VERBENA_RANK")), own = 20 + rank, sum = 0;
    return vb_sharp_join("g", rank, 2, NULL, VB_SHARP_FOREVER, &group) ||
           vb_sharp_allreduce(group, &own, &sum, 1, VB_SHARP_INT32, VB_SHARP_SUM) ||
           printf("%d\\n", sum) < 0;
}
"""


def output_of(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def prefix(sandbox):
    """Staged under DESTDIR, and then used from somewhere else."""
    stage = sandbox.folder("stage")
    output_of(
        "cmake", "--install", BUILD, "--prefix", "/opt/v", env=os.environ | {"DESTDIR": stage}
    )
    return (stage / "opt/v").rename(stage / "moved")


def user_of(sandbox, prefix):
    environment = {
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }
    folder = sandbox.folder("user")
    return lambda *words: sandbox.run(*words, env=environment, cwd=folder).stdout


@pytest.fixture
def user(sandbox, prefix):
    return user_of(sandbox, prefix)


def commands_of(user):
    names = re.findall(r"^  (\w+) ", user("verbena", "--help"), re.MULTILINE)
    helps = user("sh", "-c", 'for c; do verbena "$c" --help; echo @@; done', "-", *names)
    return {
        name: re.findall(r"^  (-\S+)", text, re.MULTILINE)
        for name, text in zip(names, helps.split("@@"), strict=False)
    }


def test_it_runs_from_the_installed_libraries(user, prefix):
    maps = user("verbena", "run", "--", "sh", "-c", "ibv_devices; cat /proc/$$/maps")
    assert "mlx5_0" in maps and f"{prefix}/lib/verbena/libibverbs.so.1" in maps
    built = {path.name for path in (BUILD / "lib/verbena").iterdir()}
    assert {path.name for path in (prefix / "lib/verbena").iterdir()} == built
    linked = output_of("readelf", "-d", prefix / "bin/verbena", *prefix.glob("lib/verbena/*.so*"))
    assert not [line for line in linked.splitlines() if "PATH" in line and str(BUILD) in line]


def test_it_runs_the_demo(sandbox, prefix):
    environment = {"PATH": "/usr/bin:/bin"} | sandbox.hasty()
    demo = sandbox.run(prefix / "share/verbena/demo", prefix / "bin/verbena", env=environment)
    assert "RDMA_Write BW Test" in demo.stdout and "RDMA_Write Latency Test" in demo.stdout


def test_a_plugin_builds_with_pkg_config(user, prefix):
    source = prefix / "share/doc/verbena/examples/sim/aimd.c"
    user("sh", "-c", f"cc -shared -fPIC $(pkg-config --cflags verbena-cc) {source} -o aimd.so")
    simulation = "verbena sim star:3 --link-layer ethernet --workload incast --size 64KiB --json"
    assert json.loads(user(*simulation.split(), "--cc", "./aimd.so"))["cc"] == "aimd"


def test_a_reduction_builds_with_pkg_config(user):
    build = 'printf %s "$0" | cc -x c - -o sum $(pkg-config --cflags --libs verbena-sharp)'
    user("sh", "-c", build, SHARP_PROGRAM)
    sums = user("verbena", "run", "--hosts", "node[1-2]", "--", "./sum")
    assert sorted(sums.splitlines()) == ["node1: 41", "node2: 41"]


def complete_in_bash(user, prefix, *lines):
    script = [f". {prefix}/share/bash-completion/completions/verbena"]
    for words in (line.split(" ") for line in lines):
        script.append(
            f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1} COMPREPLY=(); "
            f'_verbena verbena {shlex.join(words[:-3:-1])}; echo "${{COMPREPLY[@]}}"'
        )
    return [set(line.split()) for line in user("bash", "-c", "\n".join(script)).splitlines()]


def test_pages_and_completion_have_every_command_and_option(user, prefix):
    commands = commands_of(user)
    assert "--workload" in commands["sim"] and "--fabric" in commands["run"]
    pages = {
        path.stem: path.read_text().replace("\\&", "") for path in prefix.glob("share/man/*/*")
    }
    names, *offers = complete_in_bash(
        user, prefix, "verbena ", *(f"verbena {name} -" for name in commands)
    )
    assert names == set(commands)
    for (name, options), offered in zip(commands.items(), offers, strict=True):
        assert offered - {"-o"} == set(options)
        assert f"verbena\\-{name} (1)" in pages["verbena"]
        page = pages[f"verbena-{name}"].replace("\\-", "-")
        assert re.findall(r"^\\fB(\S+)\\fR", page, re.MULTILINE) == options


def test_bash_completes_actions_and_running_fabrics(user, prefix, fabric):
    lines = ("verbena link d", f"verbena down --name {fabric.name}", "verbena run -- ibv_devin")
    actions, fabrics, programs = complete_in_bash(user, prefix, *lines)
    assert (actions, programs) == ({"down", "degrade", "drop"}, {"ibv_devinfo"})
    assert fabric.name in fabrics


@pytest.mark.outside
def test_the_pages_are_good_roff(prefix):
    need("mandoc")
    assert output_of("mandoc", "-Tlint", "-Wwarning", *prefix.glob("share/man/man1/*")) == ""


CASES = [
    ("verbena doc", "doctor"),
    ("verbena link degr", "degrade"),
    ("verbena run --link-l", "--link-layer"),
    ("verbena sim --workl", "--workload"),
    ("verbena down --name test", "test-"),
]


@pytest.mark.outside
def test_fish_completes(user, prefix, fabric):
    need("fish")
    source = f"source {prefix}/share/fish/vendor_completions.d/verbena.fish"
    for line, wanted in CASES:
        assert user("fish", "-c", f"{source}; complete -C '{line}'").startswith(wanted)


@pytest.mark.outside
def test_zsh_completes(user, prefix, fabric):
    need("zsh")
    # Completion needs a terminal. The line is printed in place of being run.
    script = f"""zmodload zsh/zpty; zpty z zsh -fi
        zpty -w z 'fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -uD'
        zpty -w z 'verbena() {{ echo "<$*>" END$((1 + 1)) }}; echo READY$((1 + 1))'
        zpty -r z text '*READY2*'
        for line; do zpty -w z $line$'\\t'; zpty -r z text '*END2*'; echo ${{text##*<}}; done"""
    shown = user("zsh", "-fc", script, "-", *(line for line, _ in CASES))
    completed = re.findall(r"(.*)> END2", shown)
    for (_, wanted), line in zip(CASES, completed, strict=True):
        assert line.split()[-1].startswith(wanted)


def test_the_debian_package_runs_and_names_what_it_needs(sandbox):
    need("dpkg-shlibdeps")
    folder = sandbox.folder("deb")
    package = output_of(REPOSITORY / "packaging/make-deb", BUILD, folder).strip()
    depends = output_of("dpkg-deb", "-f", package, "Depends")
    names = set(re.findall(r"lib[\w.+-]+", depends))
    assert {"libc6", "libjansson4", "libyaml-0-2", "libisal2", "libpcap0.8"} <= names
    assert not re.search("mpi|ibverbs|rdmacm", depends)
    output_of("dpkg-deb", "-x", package, folder / "root")
    assert "mlx5_0" in user_of(sandbox, folder / "root/usr")("verbena", "run", "--", "ibv_devices")


@pytest.fixture
def source(tmp_path):
    with tarfile.open(output_of(REPOSITORY / "packaging/make-dist", tmp_path).strip()) as archive:
        assert not [name for name in archive.getnames() if re.search(r"/(build|\.git)(/|$)", name)]
        archive.extractall(tmp_path / "unpacked")
    (folder,) = (tmp_path / "unpacked").iterdir()
    return folder


def test_the_archive_can_be_packed_again_without_git(source, tmp_path):
    again = output_of("make", "-s", "dist", cwd=source).strip()
    (first,) = tmp_path.glob("*.tar.gz")
    assert output_of("tar", "-tvf", again) == output_of("tar", "-tvf", first)


@pytest.mark.outside
def test_the_archive_builds_and_installs(sandbox, source):
    stage = sandbox.folder("stage")
    places = (f"DESTDIR={stage}", "PREFIX=/a b")
    output_of("make", "install", *places, cwd=source)
    assert "mlx5_0" in user_of(sandbox, stage / "a b")("verbena", "run", "--", "ibv_devices")
    output_of("make", "uninstall", *places, cwd=source)
    assert not [path for path in stage.rglob("*") if not path.is_dir()]
