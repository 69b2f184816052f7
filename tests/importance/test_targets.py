"""Every function that takes a target takes every kind, and one engine replaces the regions."""

import numpy as np
import pandas as pd
import pytest
import torch
from audit.orchard import NAMES, Colours, Orchard, cut, orchard

import ssccd_utils as su
from ssccd_utils.importance.replacing import Replacer

IMAGES, LABELS, _ = orchard(18)
MODEL = Orchard()
MODEL.class_names = NAMES
NETWORK = cut(MODEL)
CONCEPTS = Colours().discover(NETWORK, orchard(3, seed=1)[0])
MAPS = CONCEPTS.locate(NETWORK, IMAGES[:3])
POOL = np.random.default_rng(0).normal(size=(12, 24))


def head_scores(target):
    head, u = su.concept_head(NETWORK, CONCEPTS, IMAGES[2], target)
    return su.attribute(head, u, "occlusion")


def gradient_input(forward, x, target):
    return x * torch.autograd.grad(forward(x)[:, target].sum(), x)[0]


USES = {
    "gradients": lambda t: su.concept_relevance(MAPS, target=t),
    "preddiff": lambda t: su.concept_relevance(MAPS, target=t, method="preddiff"),
    "own method": lambda t: su.concept_relevance(MAPS, target=t, method=gradient_input),
    "head": head_scores,
    "tcav": lambda t: (
        su.importance.tcav(NETWORK, [POOL[:4]], POOL, IMAGES, t, random_state=0).trials
    ),
    "flipping": lambda t: su.evaluation.concept_flipping(MAPS, target=t)["relevance"].logit,
    "test": lambda t: su.concept_test(NETWORK, CONCEPTS, IMAGES, t).effect,
    "explain": lambda t: (
        su.explain(NETWORK, IMAGES, labels=LABELS, target=t, method=CONCEPTS).relevance
    ),
}


@pytest.mark.filterwarnings("ignore:Most pictures")
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_name_is_its_index_and_a_pair_is_the_difference(use):
    np.testing.assert_array_equal(use("plum"), use(2))
    pair = use(("plum", 0))
    np.testing.assert_allclose(pair, use(lambda logits: logits[:, 2] - logits[:, 0]), atol=1e-5)
    assert not np.allclose(pair, use((0, "plum")))
    with pytest.raises(ValueError, match="no class 'pear'"):
        use("pear")


@pytest.mark.parametrize("kind", [tuple, np.array, torch.tensor, pd.Series])
def test_a_class_for_each_picture_comes_in_any_container(kind):
    np.testing.assert_array_equal(USES["flipping"](kind([2, 0, 1])), USES["flipping"]([2, 0, 1]))


@pytest.mark.parametrize("in_features", [False, True])
def test_a_replacement_is_the_model_run_on_what_was_pasted(in_features):
    rng, features = np.random.default_rng(0), NETWORK.features(IMAGES)
    cells = rng.random((17, 8, 8)) < 0.3
    pixels = cells.repeat(8, axis=1).repeat(8, axis=2)
    replacer = Replacer(NETWORK, IMAGES[0], features[0] if in_features else None)
    got = replacer.logits(*((cells, features[1:]) if in_features else (pixels, IMAGES[1:])))
    pasted = torch.from_numpy(np.where(pixels[:, None], IMAGES[1:], IMAGES[0])) / 255
    np.testing.assert_allclose(got, MODEL(pasted).detach(), atol=1e-4)
