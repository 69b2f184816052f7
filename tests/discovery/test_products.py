"""The methods give on a GPU what they give on the CPU."""

from functools import partial

import numpy as np
import pytest
import torch

import ssccd_utils as su
from ssccd_utils.discovery import recurrence
from ssccd_utils.subspaces import products

METHODS = {
    "RecurringParts": partial(su.RecurringParts, 6, random_state=0),
    "default": partial(su.default_method, 6, random_state=0),
    "MarkedParts": partial(su.discovery.MarkedParts, 8),
    "NMF": partial(su.NMF, 5),
    "PCA": partial(su.PCA, 5),
    "SparseAutoencoder": partial(su.SparseAutoencoder, 5, n_steps=10, batch_size=64),
}
KINDS = [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("cuda", "mps")]


def planted(dtype):
    """Five parts of unlike frequency in 30 pictures, and a stamp in the 3 of class 0."""
    rng, labels = np.random.default_rng(0), np.r_[0, 0, 0, 1 + np.arange(27) % 2]
    cells = rng.choice(5, (30, 6, 6), p=[0.35, 0.25, 0.2, 0.12, 0.08])
    cells[:3, 2:4, 2:4] = 5
    parts = np.kron(np.eye(6), np.ones(25))
    return (parts[cells] + 0.3 * rng.random((30, 6, 6, 150))).astype(dtype), labels


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", METHODS)
def test_the_gpu_is_used_and_agrees_with_the_cpu(name, dtype, kind, monkeypatch):
    features, labels = planted(dtype)
    devices, matmul = set(), torch.matmul
    monkeypatch.setattr(
        torch, "matmul", lambda a, b, **out: devices.add(a.device.type) or matmul(a, b, **out)
    )
    on_cpu = METHODS[name](device="cpu", random_state=0).fit(features, labels)
    assert not devices
    with torch.inference_mode():
        on_gpu = METHODS[name](random_state=0).fit(features, labels)
    assert devices == (set() if (kind, dtype) == ("mps", np.float64) else {kind})
    expected, scores = on_cpu.transform(features), on_gpu.transform(features)
    assert scores.dtype == dtype
    np.testing.assert_allclose(scores, expected, atol=0.01 * abs(expected).max())
    assert (on_gpu.masks(features) == on_cpu.masks(features)).mean() > 0.99


@pytest.mark.parametrize("device", ["cpu", *KINDS])
def test_rarity_is_the_lead_of_the_best_pictures(device):
    rng = np.random.default_rng(0)
    units, pictures = rng.normal(size=(700, 6)), np.sort(2 * rng.integers(32, size=700))
    units = (units / np.linalg.norm(units, axis=1, keepdims=True)).astype(np.float32)
    cosines = np.where(pictures[:, None] == pictures, -2, units @ units.T)
    best = -np.sort([-cosines[:, pictures == p].max(axis=1) for p in set(pictures)], axis=0)
    lead, matches = best[:2].mean(axis=0) - best[8], np.argsort(-cosines, axis=1)[:, :15]
    rarity = recurrence.find_matches(units, pictures, device)[1]
    np.testing.assert_allclose(rarity, (lead + lead[matches].mean(axis=1)) / 2, atol=1e-5)


def test_read_only_features_are_not_copied_on_the_cpu():
    values = np.broadcast_to(np.float32(1), (4, 3))
    assert products.place(values, "cpu") is values
