import numpy as np
import pytest
from scipy import stats

import ssccd_utils as su
from benchmarks.beyond import parts_by_class as script
from benchmarks.shared import part_rules


def test_both_methods_get_the_same_discovery_pictures_and_their_domains(tiny, monkeypatch):
    monkeypatch.setattr(part_rules, "N_TRAIN", 8)
    monkeypatch.setattr(part_rules, "N_TEST", 3)
    for name, value in {"N_EACH": 6, "N_CONCEPTS": 4, "DOMAINS": ("cars", "streets")}.items():
        monkeypatch.setattr(script, name, value)
    given, run = [], script.run

    def watched(trials, method, seed):
        def fit(features, classes):
            for label, trial in enumerate(trials):
                train, _ = trial.domain.split(seed)
                assert np.array_equal(features[classes == label], trial.features[train[:6]])
            given.append(type(method).fit(method, features, classes))

        method.fit = fit
        return run(trials, method, seed)

    monkeypatch.setattr(script, "run", watched)
    results = tiny("parts_by_class", "--networks ResNet50 --seeds 2")["parts_by_class"]
    assert [type(method) for method in given] == [su.discovery.MarkedParts, su.RecurringParts] * 2
    assert len(given[0].marks_) == 2
    found = results["ResNet50"]["own scores"]
    marked, plain = (
        np.mean([np.mean(runs, axis=1) for runs in found["precision"][name].values()], axis=0)
        for name in ("MarkedParts", "RecurringParts")
    )
    expected = stats.ttest_rel(marked, plain).confidence_interval()
    assert found["lead"]["all"][1:] == pytest.approx(expected, abs=0.01)
