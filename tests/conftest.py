import json
import os
import tempfile
from pathlib import Path

import pytest
import torch
from simulated_gpu import gpu

# Set before any test module is imported, and inherited by the processes that tests start.
_FOLDER = tempfile.TemporaryDirectory(prefix="ssccd-tests-", ignore_cleanup_errors=True)
for _name in ("SSCCD_FACES", "SSCCD_SCALE", "SSCCD_STATIC"):
    os.environ.pop(_name, None)
os.environ.update(
    SSCCD_CACHE=str(Path(_FOLDER.name, "cache")),
    SSCCD_DATA=str(Path(_FOLDER.name, "data")),
    SSCCD_DEVICE="cpu",
    SSCCD_DOWNLOAD="0",
    SSCCD_PROGRESS="0",
    MPLBACKEND="Agg",
)


def pytest_collection_modifyitems(items):
    """Start with the longest test, so that the other cores do not wait for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_gpu_memory.py")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """New layers get the same weights in every run, also those that fixtures make."""
    torch.manual_seed(0)


def pytest_unconfigure():
    _FOLDER.cleanup()


@pytest.fixture(autouse=True)
def default_device(request):
    """The default device: a GPU in tests marked `cuda` or `mps`, and the CPU in all others.

    The GPU is simulated unless the machine has one of that kind.
    """
    kinds = [kind for kind in ("cuda", "mps") if request.node.get_closest_marker(kind)]
    if not kinds:
        yield torch.device("cpu")
        return
    (kind,) = kinds
    request.getfixturevalue("empty_cache")  # what a GPU computed must not reach other tests
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.delenv("SSCCD_DEVICE")
    with gpu(kind):
        yield torch.device(kind)


@pytest.fixture(scope="session")
def golden():
    """Exact values, worked out independently of the package."""
    return json.loads((Path(__file__).parent / "fixtures" / "golden.json").read_text())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache of the test's own. Other tests share one that lasts for the run."""
    monkeypatch.setenv("SSCCD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session", autouse=True)
def no_siglip():
    """SigLIP is out of reach, as on a machine without a network. Tests give a stand-in."""
    from ssccd_utils.networks import image_text

    def load(name, real=image_text._load):
        if name == image_text.SIGLIP:
            raise OSError(f"{name!r} could not be downloaded")
        return real(name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(image_text, "_load", load)
        yield
