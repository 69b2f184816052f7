"""One suite of checks that every discovery method passes. A new method joins METHODS."""

import pickle
import warnings
from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted
from torch import nn

import ssccd_utils as su

SIZE, GRID, WIDTH = 32, 8, 12
METHODS = {
    "SSCCD": partial(su.SSCCD, 3),
    "SSCCD by margin": partial(su.SSCCD, 3, scoring="margin"),
    "SSCCD recommended": partial(su.SSCCD.recommended, 3),
    "default": partial(su.default_method, 3),
    "MarkedParts": partial(su.discovery.MarkedParts, 3),
    "NMF": partial(su.NMF, 3),
    "PCA": partial(su.PCA, 3),
    "PCA, two-sided": partial(su.PCA, 3, two_sided=True),
    "KMeans": partial(su.KMeans, 3),
    "SparseAutoencoder": partial(su.SparseAutoencoder, 3, n_steps=20, batch_size=32, device="cpu"),
    "ACE": partial(su.ACE, 4, n_segments=(4, 9), min_members=3),
}
every = pytest.mark.parametrize("name", [*METHODS, "defined"])
discovered = pytest.mark.parametrize("name", METHODS)


def pictures(count, seed):
    """Four quarters, each in one of three colours, with noise."""
    rng = np.random.default_rng(seed)
    quarters = (30 + 150 * np.eye(3))[rng.integers(3, size=(count, 2, 2))].transpose(0, 3, 1, 2)
    noise = rng.integers(60, size=(count, 3, SIZE, SIZE))
    return (np.kron(quarters, np.ones((SIZE // 2, SIZE // 2))) + noise).astype(np.uint8)


TRAIN, TEST = pictures(12, 0), pictures(5, 1)


@cache
def network(seed=0):
    torch.manual_seed(seed)
    stem = (nn.Conv2d(3, WIDTH, 4, 4), nn.Softplus())
    model = nn.Sequential(*stem, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTH, 3))
    return su.Network(model, "1", size=SIZE, mean=0.4, std=0.1, device="cpu")


def make(name):
    return METHODS[name](random_state=0)


@cache
def located(name):
    if name == "defined":
        colours = {colour: TRAIN[:, i] > 150 for i, colour in enumerate(["red", "green", "blue"])}
        return su.define_concepts(network(), TRAIN, colours).locate(network(), TEST)
    return make(name).discover(network(), TRAIN).locate(network(), TEST)


def test_every_method_is_here():
    exported = [getattr(su.discovery, name) for name in su.discovery.__all__]
    kinds = {k for k in exported if isinstance(k, type) and issubclass(k, su.discovery.Concepts)}
    listed = {type(make(name)) for name in METHODS} | {su.discovery.DefinedConcepts}
    assert listed == {k for k in kinds if not k.__abstractmethods__}


@every
def test_the_maps_hold_the_pictures_the_features_and_graded_scores(name):
    maps = located(name)
    concepts, k = maps.concepts, maps.concepts.n_concepts_
    np.testing.assert_array_equal(maps.images, TEST)
    np.testing.assert_array_equal(maps.features, network().features(TEST))
    assert maps.scores.shape == (5, GRID, GRID, k) and np.isfinite(maps.scores).all()
    assert all(len(np.unique(maps.scores[..., i])) > 5 for i in range(k))
    assert maps.masks((20, 24)).shape == (5, 20, 24, k) and maps.masks(20).dtype == bool
    assert len(concepts.names_) == len(concepts.thresholds_) == k
    for basis in concepts.bases_:
        np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-5)


@every
def test_masks_closeness_and_heat_agree(name):
    maps = located(name).concepts.locate(network(), TRAIN)
    cutoffs, masks = maps.concepts.cutoffs_, maps.masks()
    clear = np.abs(maps.scores - cutoffs) > 1e-6
    assert masks.any() and not masks.all()
    np.testing.assert_array_equal(masks[clear], (maps.scores > cutoffs)[clear])
    clear = np.abs(maps.closeness - cutoffs) > 1e-6
    np.testing.assert_array_equal(maps.active[clear], (maps.closeness > cutoffs)[clear])
    for scores, heat in zip(maps.scores.T, maps.heat.T, strict=True):
        rising = heat.ravel()[np.argsort(scores, axis=None)]
        assert (np.diff(rising) >= 0).all() and rising[0] == 0 and rising[-1] <= 1


@every
def test_a_picture_fares_alike_alone_and_in_any_order(name):
    maps, rows = located(name), [3, 0]
    again, part = maps.concepts.locate(network(), TEST[rows]), maps[rows]
    np.testing.assert_allclose(again.scores, part.scores, atol=1e-4)
    np.testing.assert_array_equal(part.masks(SIZE), maps.masks(SIZE)[rows])
    np.testing.assert_array_equal(part.heat, maps.heat[rows])
    np.testing.assert_array_equal(maps[-1].images, TEST[-1:])


@every
def test_coverage_takes_the_highest_scores(name):
    maps = located(name)
    masks = maps.masks(coverage=0.2)
    for scores, inside in zip(maps.scores.T, masks.T, strict=True):
        assert inside.mean() <= 0.205 <= (scores >= scores[~inside].max()).mean() + 0.01
        assert scores[inside].min(initial=np.inf) > scores[~inside].max()


@every
def test_every_consumer_takes_the_maps(name):
    maps = located(name)
    by_hand = (network(), maps.masks(SIZE), TEST, 1)
    np.testing.assert_allclose(
        su.concept_relevance(maps, target=1, method="preddiff"),
        su.concept_relevance(*by_hand, method="preddiff"),
    )
    flip = partial(su.evaluation.concept_flipping, random_state=0)
    np.testing.assert_allclose(flip(maps, target=1)["random"].logit, flip(*by_hand)["random"].logit)
    fair = flip(maps, target=1, coverage=0.2)["random"].removed[:, -1]
    np.testing.assert_allclose(fair, maps.masks(SIZE, 0.2).any(axis=-1).mean(axis=(1, 2)))
    truth = {"red": TEST[:, 0] > 150}
    judge = partial(su.evaluation.localization, train_masks=truth, test_masks=truth)
    assert judge(maps, test_maps=maps) == judge(maps.scores, test_maps=maps.scores)
    assert len(su.concept_test(network(), maps.concepts, TRAIN, 1).p_value) == len(maps.scale.T)
    assert len(su.plot_concepts(maps).axes) == 6 * maps.concepts.n_concepts_
    plt.close("all")


@every
def test_saving_and_pickling_keep_the_maps(name, tmp_path):
    maps = located(name)
    named = pickle.loads(pickle.dumps(maps.concepts)).rename({1: "<wheel> & $"})
    named.save(tmp_path / "file")
    loaded = su.load_concepts(tmp_path / "file", network())
    assert type(loaded) is type(named) and loaded.names_ == named.names_
    again = loaded.locate(network(), TEST)
    np.testing.assert_array_equal(again.scores, maps.scores)
    np.testing.assert_array_equal(again.masks(SIZE), maps.masks(SIZE))


@discovered
def test_another_network_is_noticed_until_the_next_fit(name, tmp_path):
    concepts = pickle.loads(pickle.dumps(located(name).concepts))
    with pytest.raises(ValueError, match="another network.*weights"):
        concepts.locate(network(1), TEST)
    before = concepts.locate(network(1), TEST, transfer=True)
    masks = before.masks(SIZE)
    concepts.fit(network(1).features(TRAIN))
    concepts.save(tmp_path / "file")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        su.load_concepts(tmp_path / "file", network(1)).locate(network(1), TEST)
    np.testing.assert_array_equal(before.masks(SIZE), masks)


@discovered
def test_scikit_learns_conventions(name):
    fresh, fitted = make(name), located(name).concepts
    estimator_checks.check_no_attributes_set_in_init(name, fresh)
    estimator_checks.check_get_params_invariance(name, fresh)
    estimator_checks.check_set_params(name, fresh)
    assert fitted.get_params() == fresh.get_params() and fitted.n_features_in_ == WIDTH
    check_is_fitted(fitted)
    for use in (check_is_fitted, lambda concepts: concepts.locate(network(), TEST)):
        with pytest.raises(NotFittedError):
            use(clone(fitted))
    again = clone(fitted).discover(network(), TRAIN).locate(network(), TEST)
    np.testing.assert_allclose(again.scores, located(name).scores, atol=1e-5)
    with pytest.raises(TypeError, match="It comes first"):
        fitted.locate(TEST, network())


@discovered
def test_after_fit_the_maps_are_those_of_the_features(name, tmp_path):
    concepts = make(name).set_params(n_concepts=2).fit(network().features(TRAIN))
    concepts.save(tmp_path / "file")
    maps = su.load_concepts(tmp_path / "file").locate(network(), TEST)
    assert concepts.transform(maps.features, 6).shape == (5, 6, 6, 2)
    np.testing.assert_array_equal(maps.masks(SIZE), concepts.masks(maps.features, SIZE))


@discovered
def test_pictures_and_a_network_are_not_fitted_as_features(name):
    with pytest.raises((TypeError, ValueError), match="fit takes features|one class for each"):
        make(name).fit(TRAIN, network())


@discovered
def test_it_works_in_a_pipeline(name):
    vectors = network().features(TRAIN).reshape(-1, WIDTH)
    colors = TRAIN[:, :, ::4, ::4].argmax(axis=1).ravel()
    alone = make(name).fit(vectors).transform(vectors)
    np.testing.assert_allclose(make_pipeline(make(name)).fit_transform(vectors), alone, atol=1e-5)
    pipeline = make_pipeline(make(name), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[0][0]}__n_concepts": [4]}, cv=2)
    assert search.fit(vectors, colors).score(vectors, colors) > 0.5


@discovered
def test_the_scale_of_the_features_changes_nothing_or_is_refused(name):
    features = network().features(TRAIN)
    expected = make(name).fit(features).masks(features)
    for scaled in (features * np.float32(2**-30), features * np.float32(2**30)):
        assert (make(name).fit(scaled).masks(scaled) == expected).mean() > 0.98
    for factor in (1e-25, 1e25):
        with pytest.raises(ValueError, match="largest magnitude"):
            make(name).fit(features * np.float32(factor))
        scaled = features.astype(float) * factor
        assert np.isfinite(make(name).fit(scaled).transform(scaled)).all()


@pytest.mark.parametrize("name", [name for name in METHODS if name.startswith("SSCCD")])
def test_proximity_is_below_one_where_the_concept_is_active(name):
    maps = located(name)
    near = maps.concepts.proximity(maps.features, normalize=True) <= 1
    np.testing.assert_array_equal(near, maps.active)
