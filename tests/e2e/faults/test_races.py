"""The multi-threaded tests under ThreadSanitizer, which `make races` builds with the libraries."""

import contextlib
import shutil

import pytest
from harness import BUILD, Fabric, Sandbox

RACES = BUILD / "races"
pytestmark = pytest.mark.skipif(not RACES.exists(), reason="`make races` has not been run")

SETTINGS = {
    "mapped": ((), {}),
    "helped": ((), {"CONFORMANCE_BUSY": "1"}),
    "packet": (("--path", "packet"), {"CONFORMANCE_PACKETS": "1"}),
}


class RacingSandbox(Sandbox):
    """The usual build, with whatever has been built for ThreadSanitizer in its place."""

    def __init__(self):
        super().__init__()
        for built in [*RACES.glob("lib/verbena/*.so.1"), *RACES.glob("tests/*-*")]:
            if built.is_file():
                target = self.root / built.relative_to(RACES)
                target.unlink()  # It may be a link to the usual build's.
                shutil.copy(built, target)
        self.reports = self.folder("reports")
        # The tests' processes fork after they have joined, and so while they have threads.
        self.environment["TSAN_OPTIONS"] = (
            f"log_path={self.reports}/report:die_after_fork=0:atexit_sleep_ms=0"
        )
        # ThreadSanitizer needs its own layout, which newer kernels' randomization can spoil.
        may_fix_layout = super().start("setarch", "-R", "true").wait(check=False).returncode == 0
        self._launcher = ("setarch", "-R") if may_fix_layout else ()

    def start(self, *command, **options):
        return super().start(*self._launcher, *command, **options)

    def take_reports(self):
        text = "".join(file.read_text() for file in sorted(self.reports.iterdir()))
        for file in self.reports.iterdir():
            file.unlink()
        return text


@pytest.fixture(scope="module")
def racing():
    with RacingSandbox() as box:
        yield box


def reports_of(racing, setting, *command):
    options, environment = SETTINGS[setting]
    with contextlib.closing(Fabric(racing, "pair", *options)) as fabric:
        result = fabric.run("node1", *command, env=environment, check=False)
    reports = racing.take_reports()
    assert reports or result.returncode == 0, result.describe()
    return reports


def test_the_library_is_instrumented(racing):
    assert b"__tsan_write" in (racing.root / "lib/verbena/libibverbs.so.1").read_bytes()


def outside(*values):
    return pytest.param(*values, marks=pytest.mark.outside)


@pytest.mark.parametrize(
    ("setting", "program"),
    [
        ("helped", "conformance-threads"),
        *(outside(setting, "conformance-threads") for setting in ("mapped", "packet")),
        *(outside(setting, "conformance-completions") for setting in SETTINGS),
        *(outside(setting, "conformance-neighbours") for setting in ("mapped", "helped")),
        ("mapped", "rdmacm-channels"),
        outside("mapped", "rdmacm-rsockets"),
        outside("packet", "chaos-unmapping"),
        outside("mapped", "unit-base"),
        outside("mapped", "unit-completion_ring"),
    ],
)
def test_no_race(racing, setting, program):
    if reports := reports_of(racing, setting, program):
        pytest.fail(reports, pytrace=False)
