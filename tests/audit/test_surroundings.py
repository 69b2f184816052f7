"""The surroundings: a thing that one class has around its object, whether or not a concept does."""

import numpy as np
import pytest
from audit.orchard import CELL, COLORS, NAMES, STAMP, Botanist, Orchard, cut, orchard

import ssccd_utils as su
from ssccd_utils.audit import surroundings

IMAGES, LABELS, _ = orchard(90)


class Gardener:
    """Takes the plums' stamp for a flower, the shared colour for water, and limes for grass too."""

    def texts(self, phrases):
        meanings = ["apple"], ["lime", "grass"], ["plum"], ["flower"], ["water"], ["background"]
        return np.array([[p.split()[-1] in words for words in meanings] for p in phrases], float)

    def pictures(self, images):
        means = images.reshape(-1, 3, 8, CELL, 8, CELL).mean(axis=(3, 5)).transpose(0, 2, 3, 1)
        cells = np.abs(means[..., None, :] - COLORS).max(axis=-1) < 40
        cells = np.concatenate([cells, 0.5 * ~cells[..., :3].any(axis=-1, keepdims=True)], axis=-1)
        return cells.mean(axis=(1, 2)), cells


class Fruit(su.discovery.Concepts):
    """The classes' own colours, and no concept for the stamp."""

    def _fit(self, features):
        self.bases_, self.thresholds_ = list(np.eye(24)[:3, :, None]), np.full(3, 0.5)

    def _scores(self, vectors):
        return vectors[:, :3]


def explain(model=None, images=IMAGES, judge=Gardener):
    options = {"method": Fruit(), "second_opinion": judge and judge(), "class_names": NAMES}
    return su.explain(cut(model), images, labels=LABELS, verbose=False, **options)


def lent(result):
    return [(c.thing, c.toward, c.alarm) for c in result.checks if c.name == "surroundings"]


def test_a_thing_without_a_concept_is_found_named_and_saved(tmp_path):
    result = explain()
    assert not result.suspects and lent(result) == [("flowers", 2, True)]
    trial = result.checks[-1]
    logits = result.network.logits(trial.picture)[0]
    assert trial.leads[1] == pytest.approx(logits[result.labels[trial.row]] - logits[2], abs=1e-3)
    assert trial.leads[1] < 0 < trial.leads[0]
    result.save(tmp_path / "a.npz")
    page = su.load_explanation(tmp_path / "a.npz").report(tmp_path / "a.html").read_text("utf-8")
    assert "Alarm:</span> surroundings" in page and "<b>flowers</b>" in page


@pytest.mark.parametrize("seed", range(5))
def test_donors_fill_a_picture_up_to_the_dose_and_spare_its_object(seed):
    rng, images = np.random.default_rng(seed), np.zeros((9, 3, 32, 32), np.uint8)
    donors = np.arange(1, 7, dtype=np.uint8).reshape(6, 1, 1, 1) + images[:6]
    spared, places = rng.random((9, 32, 32)) < 0.1, np.zeros((6, 8, 8), bool)
    for n, place in enumerate(places):  # strips of 12 cells
        place[rng.integers(0, 3) :][:6, n : n + 2] = True
    filled = surroundings.fill(images, spared, donors, places)[:, 0]
    assert not images.any() and not filled[spared].any()
    assert np.all((filled > 0).mean(axis=(1, 2)) >= 1 / 3)
    assert np.all((filled > 0).mean(axis=(1, 2)) < 1 / 3 + 12 / 64)
    assert set(np.unique(filled)) == set(range(7))


def test_a_thing_too_small_for_the_dose_is_pasted_whole_and_mirrored():
    images, place = np.zeros((1, 3, 8, 8), np.uint8), np.zeros((1, 8, 8), bool)
    donor = np.arange(192, dtype=np.uint8).reshape(images.shape)
    place[0, 2, 1] = True
    filled = surroundings.fill(images, np.zeros_like(place), donor, place)
    images[0, :, 2, 1] = images[0, :, 2, 6] = donor[0, :, 2, 1]
    assert np.array_equal(filled, images)


def test_a_thing_that_the_model_ignores_raises_no_alarm():
    model = Orchard()
    model.fc.weight.data[2, STAMP] = 0
    assert lent(explain(model)) == [("flowers", 2, False)]


def test_what_all_classes_show_or_what_is_the_object_is_not_tried():
    assert not lent(explain(images=orchard(90, stamped=None)[0]))


def test_an_object_that_spills_over_its_map_is_not_its_own_surroundings(monkeypatch):
    monkeypatch.setattr(surroundings, "OBJECT", 2)  # every cell counts as off the object
    images = orchard(90, stamped=None)[0]
    assert not lent(explain(images=images))
    monkeypatch.setattr(surroundings, "ITSELF", 2)
    assert [(thing, c) for thing, c, _ in lent(explain(images=images))] == [("grass", 1)]


@pytest.mark.parametrize("judge", [None, lambda: Botanist(blind=True)])
def test_it_needs_a_second_opinion_that_knows_the_class(judge, tmp_path):
    result = explain(judge=judge)
    assert not lent(result)
    assert "surroundings" in " ".join(result.evidence.limits)


def test_the_report_says_if_classes_were_left_out(monkeypatch):
    for module in ("surroundings", "evidence"):
        monkeypatch.setattr(f"ssccd_utils.audit.{module}.CLASSES", 2)
    result = explain()
    assert not lent(result) and "first 2 classes only" in " ".join(result.evidence.limits)
