import numpy as np
import pytest
import torch

import ssccd_utils as su
from benchmarks.subspaces import _objects as objects
from benchmarks.subspaces import _paper_attribution as attribution
from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_relevance as relevance
from benchmarks.subspaces import _paper_study as setting


def test_the_heat_is_complete_on_average_from_one_point_a_picture():
    x = torch.tensor([2.0, 1]).repeat(400, 1, 1, 1)
    rng = np.random.default_rng(0)

    def f(batch):
        return (batch**3).sum(dim=(1, 2, 3))

    heat = attribution.heatmaps(f, x, torch.ones(1, 1, 2), 1, rng, 7)
    assert heat.mean() == pytest.approx(2**3 - 1, rel=1e-3) and heat.std() > 1


def test_drops_are_exact_once_a_picture_gets_every_filling():
    x, pool = torch.tensor([[[[4.0], [2]]]]), torch.tensor([[[[1.0], [0]]], [[[2.0], [1]]]])
    masks = np.array([[[[True, False, False], [False, True, False]]]])
    rng = np.random.default_rng(0)

    def f(batch):
        return batch.flatten(1).prod(dim=1)

    found = attribution.drops(f, x, f(x), masks, pool, 2, rng, 3)
    np.testing.assert_allclose(found, [[8 - 1.5 * 2, 8 - 4 * 0.5, 0]])
    assert not attribution.drops(f, x, f(x), masks & False, pool, 2, rng, 3).any()


@pytest.mark.parametrize("variant", attribution.VARIANTS)
def test_dealing_the_work_out_gives_the_packages_class_mean(variant, tiny, monkeypatch):
    for module, name, value in [
        (setting, "N_REFERENCE", 10),
        (setting, "N_TEST", 2),
        (setting, "POOL", 8),
        (attribution, "STEPS", 800),  # 200 for each picture in each round, as in the literal run
        (attribution, "IMPUTATIONS", 40),  # so that every picture meets every filling
    ]:
        monkeypatch.setattr(module, name, value)
    study = setting.Study([0])
    pictures = study.pictures("police van")
    concepts = su.PCA(3).fit(study.features("VGG16", pictures.pool))
    rounds = attribution.class_relevance(study, "VGG16", pictures, concepts, variant)
    study.literal = True
    monkeypatch.setattr(attribution, "IMPUTATIONS", 10)
    monkeypatch.setattr(attribution, "STEPS", 200)
    literal = attribution.class_relevance(study, "VGG16", pictures, concepts, variant)
    assert abs(literal).max() > 0
    assert rounds.shape == (2, 3) and literal.shape == (1, 3)
    np.testing.assert_allclose(rounds - literal, 0, atol=0.1 * abs(literal).max())


def test_table_one_has_42_classes_with_outputs_of_their_own(tiny):
    study = setting.Study([0])
    targets = [
        setting.OUTPUTS[source][name] if source in setting.OUTPUTS else name
        for source, name in relevance.places(study)
    ]
    assert len(set(targets)) == len(targets) == 42


def test_agreement_is_of_ranks():
    found = relevance.agreement(np.array([[[9, 4, 3, 2, 1], [5, 4, 3, 1, 2], [1, 2, 3, 4, 5]]] * 2))
    assert found["median"][0, 0] == pytest.approx([1, 0.9, -1])
    assert found["same first"][0, 0].tolist() == [1, 1, 0]
    assert not relevance.correlate([[1, 2, 3], [0, 0, 0]])[0, 1]


def test_a_concept_leans_towards_the_box_that_holds_it(detector):
    boxes = objects.detect(np.zeros((1, 3, 8, 8), np.uint8), "dog")
    assert boxes[0, :4, :2].all() and boxes.sum() == 8
    masks = np.stack([boxes, ~boxes, boxes | True], axis=-1)
    assert objects.lean(masks, boxes) == pytest.approx([7 / 8, -1 / 8, 0])


def test_the_detector_is_asked_about_every_breed():
    imagewoof = [155, 159, 162, 167, 182, 193, 207, 229, 258, 273]
    assert {objects.DETECTED.get(target) for target in imagewoof} == {"dog"}


def test_background_needs_large_concepts_of_both_kinds():
    area = np.array([0.2, 0.2, 0.1, 0.001])
    table = np.array([[4, 2, 1, 9], area])
    leans = np.array([[0.3, 0.1, -0.2, -0.2], [0.3, 0.1, 0.2, -0.2]] * 2)
    means = [relevance.on_and_off(table, area, lean) for lean in leans]
    found = relevance.background(means, relevance.over_classes)
    assert found["runs"] == 2
    assert found["lead"][0] == pytest.approx([2, 0.1])
    assert found["lead per area"][0] == pytest.approx([5])


def test_a_figure_puts_each_blocks_most_relevant_concept_first(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    features, images = rng.random((3, 4, 4, 6)), rng.integers(256, size=(3, 3, 16, 16), dtype="u1")
    maps, drawn = su.ConceptMaps(su.PCA(3).fit(features), images, features), []
    tiles = su.display.concept_tiles
    monkeypatch.setattr(su.display, "concept_tiles", lambda *a: drawn.append(a[1]) or tiles(*a))
    blocks = {"a": (maps, {0: 1, 1: 3, 2: 2}), "b": (maps, {0: 5, 2: -1})}
    figures.draw(tmp_path, "both", blocks, n_random=1, n_closest=1)
    assert drawn == [1, 0, 2, 2] and (tmp_path / "both.png").exists()


@pytest.mark.parametrize(("literal", "rounds"), [(False, 2), (True, 1)])
def test_rounds_are_compared_only_where_there_are_two(literal, rounds, tiny, monkeypatch):
    rng, study = np.random.default_rng(0), setting.Study([0], literal=literal)

    def one_class(*_):
        return {"area": rng.random(5), "pictures": [128, 2], "rounds": rng.random((4, rounds, 5))}

    monkeypatch.setattr(relevance, "places", lambda own, real=relevance.places: real(own)[:2])
    monkeypatch.setattr(relevance, "one_class", one_class)
    monkeypatch.setattr(setting, "N_REFERENCE", 10)
    found = relevance.table_one(study)
    assert found["values"].shape == (2, 5, 5) and ("rounds" in found) == (rounds == 2)
