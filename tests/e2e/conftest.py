import contextlib

import pytest
from harness import BUILD, Fabric, Sandbox, SanitizedSandbox


@contextlib.contextmanager
def fabrics_in(sandbox):
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(contextlib.closing(Fabric(sandbox, *words)))


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox() as box:
        yield box


@pytest.fixture
def start_fabric(sandbox):
    """Starts named fabrics, with the arguments of `verbena up`, and stops them afterwards."""
    with fabrics_in(sandbox) as start:
        yield start


@pytest.fixture
def fabric(start_fabric):
    return start_fabric("pair")


@pytest.fixture(scope="session")
def sanitized_sandbox():
    if not (BUILD / "sanitized").exists():
        pytest.skip("there is no sanitized build; `make sanitized` makes one")
    with SanitizedSandbox() as box:
        yield box


@pytest.fixture
def start_sanitized_fabric(sanitized_sandbox):
    """As start_fabric. A sanitizer's report from any process fails the test."""
    with fabrics_in(sanitized_sandbox) as start:
        yield start
    if reports := sanitized_sandbox.take_reports():
        pytest.fail(reports, pytrace=False)
