"""A suspect moves the model and should not; and there is no finding where there can be none."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from audit.orchard import (
    CELL,
    COLORS,
    NAMES,
    SHARED,
    STAMP,
    Botanist,
    Colours,
    Orchard,
    cut,
    orchard,
)
from torch import nn

import ssccd_utils as su
from ssccd_utils.audit.findings import Trial
from ssccd_utils.audit.notes import is_guessing
from ssccd_utils.audit.suspects import _pairs, _ranked

IMAGES, LABELS, _ = orchard(90)


def explain(model=None, images=IMAGES, labels=LABELS, **options):
    options = {"method": Colours(), "second_opinion": Botanist(), "class_names": NAMES, **options}
    return su.explain(cut(model), images, labels=labels, verbose=False, **options)


def text(result, folder):
    return " ".join(result.report(folder / "report.html").read_text("utf-8").split())


def test_the_second_opinion_clears_true_parts_and_the_pull_is_exact(tmp_path):
    result = explain()
    assert result.suspects == [(2, STAMP)] and not result.evidence.limits
    trial, scores = result.evidence.transplants[0], result.score(2)(torch.tensor(result.logits))
    gap = scores[result.labels == 2].mean() - scores[result.labels != 2].mean()
    stamp = result.maps.features[..., STAMP].sum(axis=(1, 2))  # its weight is 1
    assert trial.sure and trial.pull == pytest.approx(stamp[stamp > 1].mean() / float(gap), rel=0.1)
    logits = result.network.logits(trial.picture)[0]
    assert logits.argmax() == 2 != result.labels[trial.row]
    assert trial.leads[1] == pytest.approx(logits[result.labels[trial.row]] - logits[2], abs=1e-3)
    page = text(result, tmp_path)
    assert (
        page.index("pulls toward plum") < page.index("gets it wrong") < page.index("rests on</h2>")
    )
    assert "Unsure" not in page and "Not judged" not in page


@pytest.mark.parametrize(
    "options, words",
    [
        ({"second_opinion": None}, "None was asked for"),
        ({"second_opinion": Botanist(blind=True)}, "does not recognise apple, lime, plum"),
        ({"second_opinion": "google/siglip-base-patch16-224"}, "could not be loaded"),
        ({"class_names": None}, "have no names"),
    ],
)
def test_without_a_second_opinion_the_report_says_what_it_could_not_judge(options, words, tmp_path):
    result = explain(**options)
    assert set(result.suspects) == {(0, 0), (1, 1), (2, 2), (2, STAMP)}
    assert (
        words in (page := text(result, tmp_path))
        and page.count("Not judged: this may be a true part") == 4
    )


def test_a_stamp_that_two_classes_share_is_a_suspect_of_both():
    model, images = (
        Orchard(),
        np.where(LABELS[:, None, None, None] == 1, orchard(90, 1, 1)[0], IMAGES),
    )
    model.fc.weight.data[1:, STAMP] = 0.4
    assert set(explain(model, images).suspects) == {(1, STAMP), (2, STAMP)}


def test_a_stamp_of_one_class_is_a_suspect_of_another_that_gains_more_from_it(tmp_path):
    model, images, stamp = Orchard(), IMAGES.copy(), COLORS[STAMP].reshape(3, 1, 1)
    model.fc.weight.data[2, STAMP] = 0
    images[LABELS == 1, :, :CELL, :CELL] = stamp  # one cell, where a plum has four
    assert not explain(model, images).suspects
    model.fc.weight.data[1, STAMP] = 0.2
    result = explain(model, images)
    assert result.suspects == [(1, STAMP)]
    trial, scores = result.evidence.transplants[0], result.score(1)(torch.tensor(result.logits))
    gap = float(scores[result.labels == 1].mean() - scores[result.labels != 1].mean())
    added = result.maps.features[result.labels == 2, ..., STAMP].sum(axis=(1, 2))
    assert trial.pull == pytest.approx(0.2 * added[added > 1].mean() / gap, rel=0.1)
    assert trial.source == 2 and trial.sure and result.labels[trial.row] == 0
    assert "cut from pictures of plum" in text(result, tmp_path)
    repaired = su.repair(result, STAMP)
    assert repaired.before["pull"] == pytest.approx(trial.pull, rel=0.3) and not repaired.failed


@pytest.mark.parametrize("recognised, suspects", [(False, [(2, STAMP)]), (True, [])])
def test_what_lies_low_on_the_map_is_cleared_if_it_looks_like_the_class_alone(recognised, suspects):
    class Doubter(Botanist):
        """Its map takes the stamp for half a plum; a whole picture with it may be a plum."""

        def pictures(self, images):
            wholes, cells = super().pictures(images)
            stamp = np.abs(images[..., 4::CELL, 4::CELL] - COLORS[STAMP, :, None, None]).max(1) < 40
            cells[stamp] = 0, 0, 0.4, 0.6
            wholes[:, 2] += recognised * stamp.any(axis=(1, 2))
            return wholes, cells

    result = explain(second_opinion=Doubter())
    (trial,) = [trial for trial in result.evidence.transplants if trial.concept == STAMP]
    assert trial.low > 0.2 and result.suspects == suspects


def test_each_class_has_its_best_suspect_before_any_has_its_second():
    coverage = np.array([[0.1, 0.1, 0, 0.1, 0], [0, 0, 0.1, 0.06, 0.1]])
    pulls = [(0, 0.3), (0, 0.4), (1, 0.1), (0, 0.5), (1, 0.9)]  # concept 3 is in both classes
    trials = [
        Trial("transplant", c, c, pull, 0, 1, alarm=k < 4, opinion=0.1, concept=k)
        for k, (c, pull) in enumerate(pulls)
    ]
    ranked = _ranked(SimpleNamespace(coverage=coverage, classes=[0, 1]), trials)
    assert [trial.concept for trial in ranked] == [1, 2, 0, 3, 4]


def ranked(coverage, *rows):
    trials = [
        Trial("transplant", c, c, pull, 0, 1, alarm=True, opinion=opinion, concept=k)
        for k, (c, pull, opinion) in enumerate(rows)
    ]
    result = SimpleNamespace(coverage=np.array(coverage), classes=[0, 1])
    return [trial.concept for trial in _ranked(result, trials)]


def test_a_concept_of_which_the_class_has_less_than_the_others_gains_nothing_by_it():
    assert ranked([[0.1, 0.1], [0.3, 0.02]], (0, 0.2, 0.1), (0, 0.2, 0.1)) == [1, 0]


def test_an_unjudged_class_takes_its_turn_unless_none_is_judged():
    coverage = [[0.1, 0.1, 0], [0, 0, 0.1]]
    assert ranked(coverage, (0, 0.3, 0.1), (0, 0.2, 0.1), (1, 0.9, None)) == [0, 2, 1]
    assert ranked(coverage, (0, 0.3, None), (0, 0.2, None), (1, 0.1, None)) == [0, 1, 2]


def test_a_concept_is_tried_if_one_class_lacks_it_and_not_if_all_have_like_amounts():
    coverage = np.array([[0.3, 0.1], [0.25, 0.1], [0.25, 0.1], [0.25, 0.1], [0.15, 0]])
    result = SimpleNamespace(coverage=coverage, classes=range(5), masks=np.ones((15, 1, 1, 2)))
    bench = SimpleNamespace(result=result, labels=np.arange(15) % 5, gaps=range(5))
    assert _pairs(bench) == [(c, 1) for c in range(4)]


def test_a_stamp_is_a_suspect_though_removing_it_costs_nothing():
    class Either(Orchard):
        def forward(self, x):
            found = self.act(self.conv(x - 0.51)).amax((2, 3)).clamp(max=0.5) ** 5
            plum = torch.maximum(found[:, 2], found[:, STAMP])
            return self.out(torch.stack([found[:, 0], found[:, 1], plum], dim=1))

    model = Either()
    model.out = nn.Linear(3, 3, bias=False)
    model.out.weight.data = 128 * torch.eye(3)
    result = explain(model)
    assert abs(result.class_relevance[2, STAMP]) < 1e-3 and result.suspects == [(2, STAMP)]


def test_a_stamp_that_the_model_ignores_is_no_suspect():
    model = Orchard()
    model.fc.weight.data[2, STAMP] = 0
    result = explain(model)
    assert not result.suspects and SHARED not in [t.concept for t in result.evidence.transplants]


def test_effects_of_rounding_are_no_findings():
    model = Orchard()
    model.fc.weight.data *= 1e-3
    result = explain(model, second_opinion=None)
    assert (result.predictions == result.labels).all() and result.evidence.transplants
    assert not result.suspects and not any(check.alarm for check in result.checks)


@pytest.mark.filterwarnings("ignore:The model agrees")
@pytest.mark.parametrize(
    "labels, words",
    [
        (np.random.default_rng(0).permutation(LABELS), "no better than guessing"),
        (0 * LABELS, "at least two classes"),
    ],
)
def test_nothing_is_found_where_nothing_can_be(labels, words, tmp_path):
    result = explain(labels=labels)
    assert result.suspects == result.checks == [] and words in result.evidence.limits[0]
    assert text(result, tmp_path).index(words) < text(result, tmp_path).index("<h2>Suspects")


def test_a_class_judged_on_two_pictures_is_not_tested():
    rows = np.r_[np.flatnonzero(LABELS != 2), np.flatnonzero(LABELS == 2)[:5]]
    result = explain(images=IMAGES[rows], labels=LABELS[rows], second_opinion=None)
    assert {c for c, _ in result.suspects} == {0, 1} and result.evidence.limits[1].endswith("plum.")


def test_guessing_is_told_from_skill_whatever_the_classes_sizes():
    rng = np.random.default_rng(0)
    for shares in ([0.5, 0.5], [0.9, 0.1], [0.2] * 5):
        labels = rng.choice(len(shares), 150, p=shares)
        assert np.mean([is_guessing(labels, rng.permutation(labels)) for _ in range(200)]) > 0.95
        assert is_guessing(labels, 0 * labels)
        assert not is_guessing(
            labels, np.where(rng.random(150) < 0.6, labels, rng.permutation(labels))
        )


def test_a_suspect_that_another_seed_does_not_raise_is_unsure(tmp_path):
    class Fickle(Colours):
        fits = 0

        def _fit(self, features):
            super()._fit(features)
            Fickle.fits += 1
            self.thresholds_[STAMP] = 0.5 if Fickle.fits == 1 else 9

    result = explain(method=Fickle())
    assert result.suspects == [(2, STAMP)] and "Unsure" in text(result, tmp_path)
    assert result.table().query("unsure").concept.tolist() == [STAMP]


def test_the_tests_wait_until_they_are_asked_for_and_run_once():
    judge, calls = Botanist(), []
    judge.texts = lambda phrases, own=judge.texts: calls.append(1) or own(phrases)
    result = explain(second_opinion=judge)
    repr(result), result._repr_html_(), result.ranking(0), result.pictures(0)
    assert not calls
    assert result.suspects and result.checks and calls == [1]


def test_a_reference_that_the_model_takes_for_a_class_is_not_called_neutral():
    model = Orchard()
    model.fc.weight.data[2, STAMP] = 0
    assert "not neutral" not in repr(explain(model))
    model.fc.weight.data[2, STAMP] = 3
    assert "not neutral: the model takes it for plum" in repr(explain(model))


@pytest.mark.parametrize("noise, suspect", [(0, True), (24, False)])
def test_a_pull_that_is_slight_beside_the_scores_own_spread_is_no_suspect(noise, suspect):
    class Wavering(Orchard):
        """Reads one pixel of the rim, which no transplant reaches, as evidence for plums."""

        def forward(self, x):
            logits = super().forward(x)
            return logits + noise * (x[:, 0, :1, 0] - 0.51) * torch.tensor([0, 0, 1.0])

    model = Wavering()
    model.fc.weight.data[2, STAMP] = 0.045
    result = explain(model)
    (trial,) = [t for t in result.evidence.transplants if (t.toward, t.concept) == (2, STAMP)]
    assert trial.pull > 0.05 and trial.low > 0 and trial.alarm == suspect
