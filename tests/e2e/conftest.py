import pytest
from harness import Fabric, Sandbox


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox() as box:
        yield box


@pytest.fixture
def start_fabric(sandbox):
    """Starts named fabrics, with the arguments of `verbena up`, and stops them afterwards."""
    fabrics = []

    def start(*arguments):
        fabrics.append(Fabric(sandbox, *arguments))
        return fabrics[-1]

    yield start
    for fabric in fabrics:
        fabric.close()


@pytest.fixture
def fabric(start_fabric):
    return start_fabric("pair")
