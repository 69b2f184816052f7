import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import ssccd_utils as su
from ssccd_utils.discovery import recurrence


def quarters(n=40, kinds=5, width=32, seed=0):
    """Grids of 8 x 8 whose quarters each show one of a few signed directions, with noise."""
    rng = np.random.default_rng(seed)
    labels = np.array([rng.permutation(kinds)[:4] for _ in range(n)]).reshape(n, 2, 2)
    labels = labels.repeat(4, axis=1).repeat(4, axis=2)
    return np.eye(width)[labels] + 0.08 * rng.standard_normal((n, 8, 8, width)), labels


def agreement(method, features, labels):
    winners = method.fit(features).transform(features).argmax(axis=-1)
    return adjusted_rand_score(labels.ravel(), winners.ravel())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("width", [32, 200])
def test_planted_parts_are_found_in_maps_and_in_vectors(seed, width):
    features, labels = quarters(width=width, seed=seed)
    for given in (features.astype(np.float32), features.reshape(-1, width)):
        assert agreement(su.default_method(5, seed), given, labels) > 0.99


def test_masks_cover_their_part_and_little_else():
    features, labels = quarters()
    masks = su.default_method(5).fit(features).masks(features)
    for kind in range(5):
        found = masks[..., masks[labels == kind].mean(axis=0).argmax()]
        assert (found == (labels == kind)).mean() > 0.99


def test_scores_are_centred_cosines_and_know_their_sign():
    features, _ = quarters()
    concepts = su.default_method(5).fit(features)
    vectors = features.reshape(-1, 32)
    centred = normalize(normalize(vectors) - normalize(vectors).mean(axis=0))
    np.testing.assert_allclose(concepts.transform(vectors), centred @ concepts.components_.T)
    assert not (concepts.masks(vectors) & concepts.masks(-vectors)).any()
    assert (concepts.transform(np.zeros((1, 32))) == -1).all()


def test_what_colours_a_whole_picture_gets_no_concept():
    features, labels = quarters(n=60)
    features += np.eye(32)[10 + np.arange(60) % 3, None, None] * 0.9
    assert agreement(su.default_method(5), features, labels) > 0.95
    assert agreement(su.RecurringParts(5, within=False, random_state=0), features, labels) < 0.8


def test_padding_gets_no_concept():
    features, labels = quarters(n=60)
    for channel, side in enumerate([np.s_[:, 0], np.s_[:, -1], np.s_[:, :, 0], np.s_[:, :, -1]]):
        features[side][..., 20 + channel] += 1.5
    assert agreement(su.default_method(5), features, labels) > 0.95
    assert agreement(su.KMeans(5, random_state=0), features, labels) < 0.8


def test_a_stamp_in_a_tenth_of_the_pictures_gets_a_concept():
    features, _ = quarters(n=100, kinds=8)
    stamp = np.zeros(features.shape[:3], bool)
    stamp[::10, -2:, -2:] = True
    features[stamp] += 3 * np.eye(32)[20]
    masks = su.RecurringParts(6, random_state=0).fit(features).masks(features)
    np.testing.assert_array_equal(masks[..., -1], stamp)
    clean, _ = quarters(n=100, kinds=8)
    plain = su.RecurringParts(6, rare=False, random_state=0).fit(clean)
    same = su.RecurringParts(6, random_state=0).fit(clean)
    np.testing.assert_array_equal(same.components_, plain.components_)


def test_a_region_gets_the_square_root_of_its_area_in_votes():
    units = np.eye(3)[[0] * 16 + [1] * 4 + [2]][None]
    votes = recurrence.cell_votes(units, np.ones((1, 21)))[0]
    np.testing.assert_allclose([votes[:16].sum(), votes[16:20].sum(), votes[20]], [4, 2, 1])


def test_matches_are_the_nearest_in_other_pictures():
    units, pictures = (
        normalize(np.random.default_rng(0).normal(size=(600, 5))),
        np.arange(600) // 50,
    )
    average, _ = recurrence.find_matches(units, pictures)
    for row in (0, 299, 599):
        others = sorted(
            np.flatnonzero(pictures != pictures[row]), key=lambda j: -units[j] @ units[row]
        )
        assert set(average[row].indices) == set(others[:15])


@pytest.mark.parametrize(
    "shape", [(1, 8, 8, 6), (2, 4, 5, 6), (40, 1, 1, 6), (30, 3), (9, 2, 2, 300)]
)
@pytest.mark.parametrize("k", [1, 2, 10])
def test_few_pictures_small_grids_and_narrow_layers(shape, k):
    features = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    concepts = su.default_method(k).fit(features)
    np.testing.assert_allclose(np.linalg.norm(concepts.components_, axis=1), np.ones(k), atol=1e-5)
    assert concepts.masks(features).reshape(-1, k).any(axis=0).all()


def test_blank_pictures_are_passed_over_and_hopeless_features_are_refused():
    features, labels = quarters()
    features[:3] = 0
    winners = su.default_method(5).fit(features).transform(features[3:]).argmax(axis=-1)
    assert adjusted_rand_score(labels[3:].ravel(), winners.ravel()) > 0.99
    with pytest.raises(ValueError, match="Too few feature vectors"):
        su.default_method().fit(np.ones((20, 4, 4, 8)))
    with pytest.raises(ValueError, match="same way"):
        su.default_method().fit(np.outer(np.arange(1.0, 100), [1, 2, 3]))
