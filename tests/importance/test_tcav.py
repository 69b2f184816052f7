import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

import ssccd_utils as su
from ssccd_utils.importance import tcav

rng = np.random.default_rng(0)
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
IMAGES = rng.integers(256, size=(6, 3, 8, 8), dtype=np.uint8)
RANDOM = rng.normal(size=(100, 4))
WEIGHT = np.array([1.0, -2.0, 0.0, 0.5])


class Product(nn.Module):
    """The logit a0 * a1, whose slope along feature 0 has the sign of feature 1."""

    def forward(self, a):
        return a[:, :1] * a[:, 1:2]


def network(head):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    return su.Network(model, layer="0", size=8, **IMAGENET)


@pytest.fixture(scope="module")
def linear():
    head = nn.Linear(4, 1)
    head.weight.data = torch.tensor(WEIGHT[None]).float()
    return network(head)


def test_a_linear_head_scores_one_along_its_weights_and_zero_against(linear):
    examples = [RANDOM[:20] + 3 * WEIGHT, RANDOM[:30] - 3 * WEIGHT]
    result = tcav(linear, examples, RANDOM, IMAGES, 0, random_state=0)
    assert result.scores.tolist() == [1, 0]
    assert (result.p_values < 0.05).all()
    assert 0.2 < result.random_trials.mean() < 0.8


def test_the_score_counts_pictures_and_the_test_is_welchs():
    product = network(Product())
    images = np.random.default_rng(1).integers(256, size=(40, 3, 8, 8), dtype=np.uint8)
    share = (product.features(images).mean(axis=(1, 2))[:, 1] > 0).mean()
    examples = [RANDOM[:40] + [1e4, 0, 0, 0], RANDOM[:40] + [0.3, 0, 0, 0]]
    result = tcav(product, examples, RANDOM, images, 0, random_state=0)
    assert 0 < share < 1 and result.scores[0] == pytest.approx(share)
    expected = stats.ttest_ind(result.trials[1], result.random_trials, equal_var=False).pvalue
    assert result.p_values[1] == pytest.approx(expected)


def test_trials_that_never_vary_have_no_p_value():
    head = nn.Linear(4, 2)
    nn.init.zeros_(head.weight[0])
    with pytest.warns(UserWarning, match="undefined"):
        result = tcav(network(head), [RANDOM[:10]], RANDOM, IMAGES, 0, n_sets=3, random_state=0)
    assert np.isnan(result.p_values).all()


def test_inference_mode_changes_nothing(linear):
    arguments = linear, [RANDOM[:10]], RANDOM, IMAGES, 0
    with torch.inference_mode():
        inside = tcav(*arguments, random_state=0)
    np.testing.assert_array_equal(inside.trials, tcav(*arguments, random_state=0).trials)


def test_bad_examples_are_explained(linear):
    with pytest.raises(ValueError, match="twice as many"):
        tcav(linear, [RANDOM[:60]], RANDOM, IMAGES, 0)
    with pytest.raises(ValueError, match="same network and layer"):
        tcav(linear, [RANDOM[:10, :3]], RANDOM[:, :3], IMAGES, 0)
