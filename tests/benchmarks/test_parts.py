import numpy as np
import pytest

from benchmarks.beyond import parts
from benchmarks.shared import part_rules


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(part_rules, "N_TRAIN", 12)
    monkeypatch.setattr(part_rules, "N_TEST", 6)
    monkeypatch.setattr(parts, "COUNTS", (3, 4))
    monkeypatch.setattr(parts, "HEADLINE", 4)


def test_tiny_run_of_the_baselines(tiny, small):
    options = "baselines --domains streets --networks ResNet50 --seeds 1 --headline-seeds 2"
    found = tiny("parts", options)["parts_baselines"]
    table = found["precision"]["ResNet50"]
    assert list(table["3"]) == list(parts.BASELINES)
    assert np.shape(table["4"]["ICA"]["streets"]) == (2, 5)
    assert np.shape(table["3"]["ICA"]["streets"]) == (1, 5)
    ceiling, position = (
        np.mean(table["any"][n]["streets"]) for n in ("supervised", "position alone")
    )
    assert ceiling > np.mean(table["4"]["random directions"]["streets"]) > position
