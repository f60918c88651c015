import pytest
from hypothesis import HealthCheck, settings

from segmentation import Segmenter
from tests.helpers import Service, encoded, six_coins

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter()


@pytest.fixture(scope="session")
def tray():
    return six_coins()


@pytest.fixture(scope="session")
def tray_png(tray):
    return encoded(tray)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), "--workers", "2") as running:
        yield running
