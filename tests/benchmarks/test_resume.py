import shutil

import numpy as np
import pytest
import torch

import ssccd_utils as su
from benchmarks.shared import resume
from ssccd_utils._core import cache


@pytest.fixture
def calls(empty_cache):
    """Ask for a part, and say how often one has been computed so far."""
    made = []

    def compute():
        made.append(1)
        return {"x": np.arange(3)}

    def ask(inputs):
        assert resume.part("trial", inputs, compute)["x"].tolist() == [0, 1, 2]
        return len(made)

    return ask


def test_a_part_is_served_only_for_the_same_inputs_method_and_weights(calls):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.ReLU())
    network, pictures = su.Network(model, size=32, mean=0, std=1), np.zeros(4)
    assert [calls((network, su.NMF(3), pictures)) for _ in range(2)] == [1, 1]
    assert calls((network, su.NMF(4), pictures)) == 2
    assert calls((network, su.PCA(4), pictures)) == 3
    assert calls((network, su.PCA(4), pictures + 1)) == 4
    with torch.no_grad():
        model[0].bias += 1
    assert calls((network, su.PCA(4), pictures + 1)) == 5


def test_a_fitted_method_is_no_input(calls):
    with pytest.raises(TypeError, match="unfitted"):
        calls(su.PCA(2).fit(np.random.default_rng(0).random((20, 4))))


def test_a_damaged_part_is_computed_again(calls):
    calls(0)
    path = resume.part_path("trial", 0)
    path.write_bytes(path.read_bytes()[:40])
    assert [calls(0), calls(0)] == [2, 2]


def test_the_feature_cache_does_not_evict_parts(calls, monkeypatch):
    calls(0)
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 8)
    cache.cached("features", 0, lambda: {"x": np.zeros(1, np.uint8)})
    assert calls(0) == 1


@pytest.mark.parametrize(
    "edited, matters",
    [
        ("package/discovery/nmf.py", True),
        ("package/_core/files.py", True),
        ("package/display/style.py", False),
        ("package/teaching/records.py", False),
        ("package/teaching/results/breeds.json", False),
        ("scripts/subspaces/transfer.py", True),
        ("scripts/subspaces/_paper_measures.py", True),
        ("scripts/speed/solver_speed.py", False),
    ],
)
def test_which_files_count_as_code(tmp_path, edited, matters):
    skip = shutil.ignore_patterns("__pycache__")
    folders = tmp_path / "package", tmp_path / "scripts"
    for source, copy in zip((resume.PACKAGE, resume.BENCHMARKS), folders, strict=True):
        shutil.copytree(source, copy, ignore=skip)
    before = resume.Code(*folders).key(["benchmarks.subspaces.transfer"])
    (tmp_path / edited).write_bytes((tmp_path / edited).read_bytes() + b"\nEDITED = 1\n")
    assert (resume.Code(*folders).key(["benchmarks.subspaces.transfer"]) != before) == matters


def test_another_library_version_is_other_code(calls, monkeypatch):
    calls(0)
    monkeypatch.setattr(resume.metadata, "version", lambda name: "0.1")
    monkeypatch.setattr(resume, "CODE", resume.Code(resume.PACKAGE, resume.BENCHMARKS))
    assert calls(0) == 2


def test_a_script_resumes_until_it_is_edited(tiny, tmp_path, monkeypatch):
    def parts():
        tiny("transfer", "--seeds 2")
        return len(list((tmp_path / "cache" / "benchmarks").iterdir()))

    monkeypatch.setattr("benchmarks.subspaces.transfer.N_PICTURES", 8)
    monkeypatch.setattr("benchmarks.subspaces.transfer.N_TEST_DOGS", 2)
    first = parts()
    assert parts() == first > 0
    scripts, name = resume.CODE.scripts, "benchmarks.subspaces.transfer"
    monkeypatch.setitem(scripts, name, scripts[name] + b"EDITED = 1\n")
    assert parts() == 2 * first
