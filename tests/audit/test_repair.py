import numpy as np
import pytest
import torch
from audit.orchard import STAMP, Colours, Orchard, cut, orchard
from torch import nn

import ssccd_utils as su
from ssccd_utils.audit.verdicts import Graft, Judge, verdict
from ssccd_utils.audit.weights import Erasure

HOWS = ["transplant", "inpaint", "erase"]


@pytest.mark.parametrize("how", HOWS)
def test_the_stamp_stops_misleading_and_the_original_is_left_alone(exact, how):
    repaired = su.repair(exact, STAMP, how)
    images, labels, stamps = orchard(30, seed=3, stamped=0)  # now the apples carry it
    fooled = exact.network.logits(images).argmax(axis=1) != labels
    np.testing.assert_array_equal(fooled, stamps.any(axis=(1, 2)))
    assert (repaired(torch.from_numpy(images) / 255).argmax(dim=1).numpy() == labels).all()
    assert abs(repaired.after["effect"]) < 0.5 and repaired.after["accuracy"] == 1
    assert repaired.before["effect"] > 3.5 and repaired.control["effect"] > 2
    assert not repaired.failed and "passed" in repr(repaired)
    assert min(repaired.before["pull"], repaired.control["pull"]) > 0.4
    assert repaired.before["worst group"] < 0.2 and repaired.after["worst group"] > 0.7
    for name, value in Orchard().state_dict().items():
        assert torch.equal(exact.network.model.state_dict()[name], value)
    fresh, pixels = Orchard(), torch.from_numpy(images) / 255
    fresh.load_state_dict(repaired.model.state_dict())
    assert type(repaired.model) is Orchard and torch.equal(fresh(pixels), repaired.model(pixels))


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_repaired_model_keeps_dtype_frozen_parts_and_feed(how, dtype):
    model, (images, labels, _) = Orchard().to(dtype), orchard(30)
    model.conv.requires_grad_(False)
    repaired = su.repair(
        su.explain(cut(model), images, labels=labels, method=Colours()), STAMP, how
    )
    for new, old in zip(repaired.model.parameters(), model.parameters(), strict=True):
        assert (new.dtype, new.requires_grad) == (old.dtype, old.requires_grad)
    again = su.explain(repaired, images, labels=labels, method=Colours())
    own = repaired.model(torch.from_numpy(again.maps.images).to(dtype) / 255).float().detach()
    np.testing.assert_allclose(again.logits, own, atol=0.15)


def stages(skip):
    """The orchard with one more stage, whose convolution has no bias."""

    class Stages(Orchard):
        def __init__(self):
            super().__init__()
            self.mix, self.norm = nn.Conv2d(24, 24, 1, bias=False), nn.BatchNorm2d(24)

        def forward(self, x):
            a = self.act(self.conv(x - 0.51))
            return self.fc((self.norm(self.mix(a)).relu() + skip * a.square()).sum((2, 3)))

    torch.manual_seed(0)
    images = orchard(30)[0]
    return su.explain(cut(Stages()), images, labels=np.arange(30) % 3, method=Colours()), images


@pytest.mark.filterwarnings("ignore:The model agrees")
def test_an_erasure_in_the_weights_equals_one_in_the_features():
    result, images = stages(skip=0)
    mean = result.network.features(result.discovery_images)[..., STAMP].mean()

    def erase(features):
        features[..., STAMP] = float(mean)
        return features

    folded = Erasure(np.eye(24)[:, [STAMP]], np.full(24, mean)).fold(result.network, images[0])
    erased = folded.model(torch.from_numpy(images) / 255).detach()
    np.testing.assert_allclose(erased, result.network.edited(erase).logits(images), atol=1e-3)
    assert not np.allclose(erased, result.network.logits(images), atol=1e-2)


@pytest.mark.filterwarnings("ignore:The model agrees")
def test_a_repair_that_weights_cannot_hold_or_one_class_cannot_judge_is_refused():
    with pytest.raises(ValueError, match="does not fit into the model's weights"):
        su.repair(stages(skip=1)[0], STAMP, "erase")
    with pytest.raises(ValueError, match="one class would harm"):
        su.repair(su.explain(cut(), orchard(60)[0][::3], method=Colours()), 0)


@pytest.mark.cuda
@pytest.mark.parametrize("how", ["inpaint", "erase"])
@pytest.mark.parametrize("home", ["cpu", "cuda"])
def test_a_repaired_model_is_on_the_originals_device(exact, home, how):
    images, labels, _ = orchard(60)
    network = su.Network(Orchard().to(home), "act", size=64, mean=0, std=1, device="cuda")
    result = su.explain(network, images, labels=labels, method=Colours())
    repaired = su.repair(result, STAMP, how)
    assert {p.device.type for p in repaired.model.parameters()} == {home}
    assert repaired.after == pytest.approx(su.repair(exact, STAMP, how).after, abs=0.05)
    assert result.why(0).margin == pytest.approx(exact.why(0).margin, abs=0.05)


def test_a_repair_that_takes_a_classs_only_reason_says_that_it_failed(exact):
    repaired = su.repair(exact, [0, 1])
    right = (
        repaired(torch.from_numpy(exact.maps.images) / 255).argmax(dim=1).numpy() == exact.labels
    )
    assert repaired.failed and "accuracy are lost" in repaired.verdict
    assert repaired.after["accuracy"] == pytest.approx(right.mean())
    assert repaired.by_class["after"] == {
        name: right[exact.labels == c].mean() for c, name in enumerate(exact.class_names)
    }


def test_a_transplant_leaves_the_receiving_pictures_own_evidence_in_place(exact):
    graft, images = Graft(exact, exact.network, [STAMP], [2]), exact.maps.images
    rng = np.random.default_rng(0)
    pasted, takers, _ = graft.paste(images, exact.labels, exact.masks, 90, rng)
    own = np.arange(len(takers)), exact.labels[takers]
    before, after = exact.logits[takers][own], exact.network.logits(pasted)[own]
    assert (after > 0.8 * before).all()
    stamped = exact.network.features(pasted)[..., STAMP].sum(axis=(1, 2)) > 3
    assert 0.7 < stamped.mean() < 1  # one in nine falls on the fruit, and is left out


def test_shrinking_every_margin_is_no_repair(exact):
    network = exact.network
    test = Judge(Graft(exact, network, [STAMP], [2]), np.random.default_rng(0))
    logits = [network.logits(pictures) for pictures in test.pictures]
    (before, _), (after, _) = test.measure([logits, [0.1 * own for own in logits]])
    assert after["effect"] == pytest.approx(0.1 * before["effect"])
    assert after["pull"] == pytest.approx(before["pull"]) and verdict(before, after, 21)[0]


@pytest.mark.parametrize(
    "pulls, accuracy, words",
    [
        ((0.4, 0.1), 0.98, "passed"),
        ((0.4, 0.11), 1, "quarter of the pull"),
        ((0.4, -0.3), 1, "speaks against"),
        ((0.4, 0), 0.97, "two points"),
        ((-0.1, 0), 1, "did not pull"),
    ],
)
def test_the_verdict_follows_its_rule(pulls, accuracy, words):
    failed, said = verdict(
        {"pull": pulls[0], "accuracy": 1}, {"pull": pulls[1], "accuracy": accuracy}, 9
    )
    assert words in said and failed == (words != "passed")


def test_classes_without_pictures_keep_their_logits():
    images, labels, _ = orchard(90)
    result = su.explain(cut(), images[labels > 0], labels=labels[labels > 0], method=Colours())
    repaired = su.repair(result, STAMP)
    np.testing.assert_allclose(repaired.network.logits(images)[:, 0], cut().logits(images)[:, 0])
    assert "Not tested: 1 of" in repaired.verdict


def test_bad_input_is_explained(exact):
    for concept, words in [
        (9, "between 0 and 4"),
        ("stamp", "name of exactly one"),
        ([], "nothing"),
    ]:
        with pytest.raises(ValueError, match=words):
            su.repair(exact, concept)
