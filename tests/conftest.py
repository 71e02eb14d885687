import os
from pathlib import Path

# Set before NumPy loads: the suite already runs one process for each core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """A folder of public models that is not part of the project."""
    if not os.environ.get("PYTFLITE_CORPUS"):
        pytest.skip("PYTFLITE_CORPUS is not set")
    return Path(os.environ["PYTFLITE_CORPUS"])


@pytest.fixture(scope="session")
def models():
    """The demo models and their samples."""
    return Path(__file__).parents[1] / "models"


@pytest.fixture(params=["numpy", "jit"])
def backend(request):
    return request.param


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """For a test that changes how nodes are lowered, which no key can tell."""
    monkeypatch.setenv("PYTFLITE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session", autouse=True)
def _own_code_cache(tmp_path_factory):
    os.environ["PYTFLITE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
