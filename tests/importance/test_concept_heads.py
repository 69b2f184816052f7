import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import ssccd_utils as su
from ssccd_utils.importance import METHODS, closed_form
from ssccd_utils.subspaces import DependentSubspacesError, ObliqueSplit

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 3, 8, 8), dtype=np.uint8)
INNER, LAST = "1", "3"


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 10, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(10, 3))
    return su.Network(model, layer=INNER, size=8, device="cpu", **IMAGENET)


def random_bases(width, dims, seed=0):
    return [np.random.default_rng([seed, i]).normal(size=(width, d)) for i, d in enumerate(dims)]


def by_hand(network, features):
    planes = torch.tensor(features, dtype=torch.float32).permute(0, 3, 1, 2)
    return network.model[int(network.layer) + 1 :](planes).detach().numpy()


@pytest.mark.parametrize("method", [su.KMeans, su.PCA, su.NMF])
@pytest.mark.parametrize("layer", [INNER, LAST])
def test_a_dictionary_head_rescales_whole_maps(network, method, layer):
    network = network.at(layer)
    features = network.features(IMAGES)
    concepts = method(3, random_state=0).fit(features)
    maps, gates = concepts.transform(features[:1]), np.array([[1, 1, 1], [0, 0, 0], [0.5, 2, -1]])
    rebuilt = concepts.inverse_transform(maps * gates[:, None, None])
    for residual, rest in (("keep", features[0] - rebuilt[0]), ("drop", 0)):
        head, u = su.concept_head(network, concepts, IMAGES[0], 2, residual=residual)
        assert_allclose(u, maps.mean(axis=(1, 2)), atol=1e-6)
        expected = by_hand(network, rebuilt + rest)[:, 2]
        assert_allclose(head(u * torch.tensor(gates)), expected, atol=1e-5)


def test_golden_residual(golden):
    case = golden["linear_example"]
    V, residual = np.array(case["V"], float), case["with_residual"]
    model = nn.Sequential(
        nn.Conv2d(3, 3, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1)
    )
    values = [
        np.zeros((3, 3, 1, 1)),
        V @ case["u"] + residual["residual"],
        [case["w"]],
        [case["b"]],
    ]
    for parameter, value in zip(model.parameters(), values, strict=True):
        parameter.data = torch.tensor(value, dtype=torch.float32)

    class Known(su.discovery.Dictionary):
        def _fit(self, features):
            self._set_components(V.T)

        def _scores(self, vectors):
            return np.tile(case["u"], (len(vectors), 1))

    arguments = su.Network(model, layer="0", size=8, **IMAGENET), Known().fit(V.T), IMAGES[0], 0
    kept, u = su.concept_head(*arguments)
    dropped, _ = su.concept_head(*arguments, residual="drop")
    ends = torch.cat([u, 0 * u])
    assert_allclose(kept(ends), [residual["logit"], residual["effective_bias"]], atol=1e-5)
    assert_allclose(dropped(ends), [case["logit"], case["logit_all_removed"]], atol=1e-5)
    assert_allclose(su.attribute(kept, u)[0], case["contributions"], atol=1e-5)


def test_last_layer_scores_are_the_closed_forms_also_for_an_absent_concept(network):
    network = network.at(LAST)
    flat = np.zeros_like(IMAGES[:1])  # one feature vector everywhere, so one cluster is present
    concepts = su.KMeans(3, random_state=0).fit(network.features(IMAGES))
    s = concepts.components_ @ network.classifier()[0][1]
    for image, absent in ((IMAGES[:1], False), (flat, True)):
        head, u = su.concept_head(network, concepts, image, 1)
        assert not absent or (u == 0).sum() == 2
        for method in set(METHODS) - {"sobol", "hsic", "rise"}:
            tolerance = 0 if method == "vargrad" else 1e-6
            assert_allclose(
                su.attribute(head, u, method), closed_form(method, u, s), atol=tolerance
            )


def test_coefficients_that_cancel_are_refused(network):
    concepts = su.PCA(2).fit(network.features(IMAGES[:1]).astype(np.float64))
    concepts.transform = lambda vectors: np.resize([[1.0, 1.0], [-1.0, 1.0]], (len(vectors), 2))
    with pytest.raises(ValueError, match=r"concepts \[0\] cancel"):
        su.concept_head(network, concepts, IMAGES[0], 0)


def test_intersecting_subspaces_go_to_the_nearest_or_are_refused(network):
    bases = [np.linalg.qr(basis)[0] for basis in random_bases(8, [5, 5])]
    with pytest.raises(DependentSubspacesError):
        su.concept_head(network, bases, IMAGES[0], 0, split="oblique")
    with pytest.warns(UserWarning, match="nearest subspace"):
        head, u = su.concept_head(network, bases, IMAGES[0], 0)
    features = network.features(IMAGES[:1])
    first, second = (features @ basis @ basis.T for basis in bases)
    nearer = (first**2).sum(-1, keepdims=True) > (second**2).sum(-1, keepdims=True)
    expected = by_hand(network, np.concatenate([features, features - first * nearer]))[:, 0]
    assert u.tolist() == [[1, 1]]
    assert_allclose(head([[1, 1], [0, 1]]), expected, atol=1e-5)


def test_a_real_resnet_adds_up_to_rounding_error():
    network = su.Network("resnet18", layer="layer4")
    from skimage.data import chelsea

    image, bases = su.load_images([chelsea()]), random_bases(512, [40, 1, 70])
    (weight, bias), logit = network.classifier(), network.logits(image)[0, 285]
    relevances = su.decompose_logit(network.features(image), bases, weight[285]).sum(axis=(1, 2))
    assert relevances.sum() + bias[285] == pytest.approx(logit, abs=2e-5)
    for concepts in (bases, ObliqueSplit(bases)):
        head, u = su.concept_head(network, concepts, image[0], 285)
        assert_allclose(su.attribute(head, u, "shapley"), relevances[:, :-1], atol=2e-5)
    head, u = su.concept_head(network.at("layer3"), random_bases(256, [20, 30]), image[0], 285)
    assert head(u).item() == pytest.approx(logit, abs=2e-5)


@pytest.mark.parametrize("seed", range(4))
def test_signed_scores_of_gated_subspaces_are_optimal(network, seed):
    network, bases = network.at(LAST), random_bases(10, [2, 1, 2, 1], seed)
    head, u = su.concept_head(network, bases, IMAGES[seed], 0, split="oblique")
    maps = su.decompose_logit(network.features(IMAGES), bases, network.classifier()[0][0])
    for method in ("saliency", "gradient_input", "integrated_gradients", "occlusion", "shapley"):
        scores = su.attribute(head, u, method)
        assert_allclose(scores[0], maps[seed].sum(axis=(0, 1))[:-1], atol=1e-6)
        assert_allclose(su.insertion_auc(head, u, scores), su.best_insertion_auc(head, u))
        assert_allclose(su.mu_fidelity(head, u, scores), 1, atol=1e-6)


def test_memory_cap_and_remembered_outputs(network, monkeypatch):
    rest, rows = network.head(IMAGES[0]), []
    monkeypatch.setattr(network, "head", lambda image: lambda x: rows.append(len(x)) or rest(x))
    head, u = su.concept_head(network, random_bases(8, [1] * 4), IMAGES[0], 0, max_memory=20_000)
    assert 1 < head.batch_size <= 20_000 // (6 * 6 * 8 * 4)
    rows.clear()
    for method in ("rise", "hsic", "occlusion", "shapley"):
        su.attribute(head, u, method)
    assert sum(rows) == 16
    su.attribute(head, u)
    assert max(rows) == head.batch_size


def test_a_function_as_target(network):
    head, u = su.concept_head(
        network, random_bases(8, [2]), IMAGES[0], lambda logits: logits.softmax(1)[:, 1]
    )
    exponentials = np.exp(network.logits(IMAGES[:1])[0])
    assert head(u).item() == pytest.approx(exponentials[1] / exponentials.sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": IMAGES}, "one picture, got 6"),
        ({"target": 3}, "between 0 and 2"),
        ({"target": lambda logits: logits}, "one number a row"),
        ({"concepts": random_bases(9, [1])}, "width 8"),
        ({"concepts": su.NMF(2)}, "not fitted"),
        ({"residual": "zero"}, "'keep', 'drop'"),
    ],
)
def test_bad_input(network, arguments, words):
    good = {"concepts": random_bases(8, [1]), "image": IMAGES[0], "target": 0}
    with pytest.raises(ValueError, match=words):
        su.attribute(*su.concept_head(network, **{**good, **arguments}))


@pytest.mark.cuda
def test_gpu_matches_cpu(network):
    gpu = su.Network(network.model, layer=INNER, size=8, device="cuda", **IMAGENET)
    heads = [su.concept_head(net, random_bases(8, [2, 2]), IMAGES[0], 0) for net in (network, gpu)]
    for method in ("integrated_gradients", "shapley"):
        assert_allclose(*(su.attribute(head, u, method) for head, u in heads), atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_everything_can_happen_inside_inference_mode(network, method):
    def scores():
        fresh = su.Network(network.model, layer=INNER, size=8, device="cpu", **IMAGENET)
        return su.attribute(*su.concept_head(fresh, random_bases(8, [2, 1]), IMAGES[0], 1), method)

    with torch.inference_mode():
        inside = scores()
    assert_allclose(inside, scores(), atol=1e-6)


def test_the_networks_batch_size_is_respected(network, monkeypatch):
    small = su.Network(network.model, layer=INNER, size=8, device="cpu", batch_size=2, **IMAGENET)
    rest, rows = small.head(IMAGES[0]), []
    monkeypatch.setattr(small, "head", lambda image: lambda x: rows.append(len(x)) or rest(x))
    head, u = su.concept_head(small, random_bases(8, [1] * 4), IMAGES[0], 0)
    su.best_insertion_auc(head, u)
    for method in METHODS:
        su.attribute(head, u, method)
    head(u.repeat(9, 1).requires_grad_())
    assert max(rows) == 2


def test_clipping_stops_features_at_zero(network):
    features = network.features(IMAGES)
    concepts = su.NMF(3, random_state=0).fit(features)
    head, u = su.concept_head(network, concepts, IMAGES[0], 2, clip=True)
    left = features[:1] - concepts.inverse_transform(concepts.transform(features[:1]))
    assert left.min() < -0.1
    expected = by_hand(network, np.concatenate([features[:1], left.clip(0)]))[:, 2]
    assert_allclose(head(torch.cat([u, 0 * u])), expected, atol=1e-5)
    with pytest.raises(ValueError, match="never negative.*ReLU"):
        su.concept_head(network.at("0"), random_bases(8, [1]), IMAGES[0], 2, clip=True)


class Detach(nn.Module):
    def forward(self, x):
        return x.detach()


def test_masking_needs_no_gradient_from_the_model_or_the_target(network):
    def scores(model, target, method="occlusion"):
        cut = su.Network(model, layer=INNER, size=8, device="cpu", **IMAGENET)
        head, u = su.concept_head(cut, random_bases(8, [2, 1]), IMAGES[0], target)
        return su.attribute(head, u, method)

    detached = nn.Sequential(*network.model[:4], Detach(), *network.model[4:])
    expected = scores(network.model, 1)
    assert_allclose(scores(detached, 1), expected, atol=1e-6)
    assert_allclose(scores(network.model, lambda z: z.numpy()[:, 1]), expected, atol=1e-6)
    with pytest.raises(ValueError, match="No gradient"):
        scores(detached, 1, "saliency")


def test_sizes_may_be_numpy_integers(network):
    bases, masks = random_bases(8, [2, 1]), np.ones((1, 8, 8, 1), bool)
    head, u = su.concept_head(network, bases, IMAGES[0], 0, max_memory=np.int64(20_000))
    assert su.attribute(head, u).any()
    assert su.concept_relevance(network, masks, IMAGES[:1], 0, batch_size=np.int64(4)).any()
