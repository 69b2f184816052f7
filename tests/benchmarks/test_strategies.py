import numpy as np
import pytest

import ssccd_utils as su
from benchmarks.field import strategies as script


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_tiny_run(tiny, monkeypatch):
    classifier = su.Network.classifier

    def balanced(network):  # a random model would call every picture the same
        weights = classifier(network)[0]
        features = network.features(su.data.dogs().sample(None, 60).images)
        return weights, -weights @ features.mean(axis=(0, 1, 2))

    monkeypatch.setattr(su.Network, "classifier", balanced)
    options = "--pictures 6 --source 1 --crops 8 --concepts 2 3 --seeds 2 --mistakes"
    found = tiny("strategies", f"{options} 5")["strategies"]
    assert {count for *_, count in found["pairs"]} == {5}
    assert len(found["by pair"]["share"]) == len(found["pairs"])
    with pytest.raises(SystemExit, match="Lower --mistakes"):
        tiny("strategies", f"{options} 7")


def test_a_pair_is_taken_once_in_its_commoner_direction():
    called = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [2, 2, 2, 1]])
    logits = 2 * np.eye(3)[called] + np.eye(3)[:, None]
    assert script.confusions(logits, 1) == [(1, 0, 2), (2, 1, 1)]
    assert script.confusions(logits, 2) == [(1, 0, 2)]


def test_groups_that_only_follow_the_blocks_explain_nothing_within_them():
    rows = np.arange(100)
    good = rows >= 20
    assert script.explained(good, good, [rows]) == pytest.approx(1 - 1 / 99, abs=0.003)
    assert script.explained(rows // 50, good, [rows]) == pytest.approx(0.25 - 1 / 99, abs=0.003)
    assert script.explained(rows // 50, good, np.split(rows, 2)) == pytest.approx(0, abs=1e-9)


def test_the_share_leaves_out_what_the_dictionary_cannot_rebuild():
    concepts = su.NMF(1, random_state=0).fit(np.outer(np.arange(1.0, 9), [1, 0]))
    features = np.array([[2.0, 4], [1, 1]])[:, None, None]
    share = script.share_of_shift(concepts, features, np.ones(2), np.array([True, False]))
    assert share == pytest.approx(0.25)


def test_a_shortcut_that_causes_the_mistakes_is_found_beyond_confidence():
    """Feature 0 belongs to the class called. Feature 1 fools the model, and just as surely."""
    rng = np.random.default_rng(0)
    features = np.zeros((2, 60, 1, 1, 3))
    features[0, :30, ..., 1], features[0, 30:, ..., 2], features[1, ..., 0] = 1, 1, 1
    features *= rng.uniform(1, 2, (2, 60, 1, 1, 1))
    weights, crops = np.array([[0.0, 0, 1], [1, 1, 0]]), features.reshape(-1, 3)
    found = script.study(features, crops, weights, np.zeros(2), [3, 3], seeds=2)
    assert min(found["leader"], found["leader at equal confidence"]) > 0.8
    assert abs(found["confidence"]) < 0.2
    assert found["share"] == pytest.approx(1, abs=0.01) and found["agreement"] == 1
