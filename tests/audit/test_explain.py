import shutil

import numpy as np
import pytest
import scipy.stats
import torch
from audit.orchard import NAMES, SHARED, SIZE, STAMP, Colours, Orchard, cut, orchard
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import ssccd_utils as su
from ssccd_utils.audit.holdout import served_before
from ssccd_utils.discovery.fitted import sketches

IMAGES, LABELS, _ = orchard(30)


def explain(pictures=IMAGES, model=None, **options):
    return su.explain(cut(model), pictures, **{"method": Colours(), "verbose": False, **options})


def save(folder, names):
    for n, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        (folder / names[label]).mkdir(exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / names[label] / f"{n:02}.png")
    return folder


def test_relevance_is_the_closed_form_of_a_linear_head(exact):
    images, labels = exact.discovery_images, exact.discovery_labels
    seen = exact.network.features(images)
    reference = np.mean([seen[labels == c].mean(axis=0) for c in range(3)], axis=0)
    weight = Orchard().fc.weight.detach().numpy()
    drops = np.einsum(
        "nhwk,nhwf,cf->nkc", exact.maps.masks(), exact.maps.features - reference, weight
    )
    own = drops[np.arange(21), :, exact.labels]
    np.testing.assert_allclose(exact.relevance, own - (drops.sum(axis=2) - own) / 2, atol=1e-4)
    np.testing.assert_allclose(
        exact.relevance_for(("plum", 0)), drops[..., 2] - drops[..., 0], atol=1e-4
    )
    expected = scipy.stats.ttest_1samp(exact.relevance[exact.labels == 2, STAMP], 0)
    np.testing.assert_allclose(exact.intervals[2, STAMP], expected.confidence_interval(), rtol=1e-4)


def test_held_out_pictures_took_no_part_in_discovery(exact):
    seen, unseen = (
        {p.tobytes() for p in part} for part in (exact.discovery_images, exact.maps.images)
    )
    assert (len(seen), len(unseen), len(seen | unseen)) == (39, 21, 60)
    assert np.bincount(exact.labels).tolist() == [7, 7, 7]


def test_each_class_ranks_its_own_reasons_first(exact):
    assert [exact.ranking(name)[0] for name in NAMES] == [0, 1, STAMP]
    assert sorted(exact.ranking()) == list(range(5)) and exact.ranking("plum")[1] == 2
    assert set(exact.suspects) == {(0, 0), (1, 1), (2, 2), (2, STAMP)}


@pytest.mark.filterwarnings("ignore:.*flagged")
def test_with_no_settings_the_stamp_comes_to_the_top(found):
    stamps = found.maps.features[..., STAMP] > 0.5
    masks = found.maps.masks()[..., found.ranking("plum")[0]]
    assert (masks & stamps).sum() > 0.8 * stamps.sum() and masks[found.labels != 2].mean() < 0.02
    assert isinstance(found.concepts, type(su.default_method()))


def test_compare_forces_no_partner_on_a_concept(exact):
    both = exact.compare("apple", "plum")
    assert both.shared == [SHARED] and both.for_first[0] == 0 and both.for_second[:2] == [STAMP, 2]
    assert 1 not in both.shared + both.for_first + both.for_second
    with pytest.raises(ValueError, match="two different classes"):
        exact.compare("plum", 2)


def test_why_adds_up_to_the_models_margin(exact):
    images, _, stamps = orchard(9, seed=5, stamped=0)
    image = images[np.flatnonzero(stamps.any(axis=(1, 2)))[0]]  # an apple with the plums' stamp
    why, logits = exact.why(image, versus="apple"), exact.network.logits(image)[0]
    assert why.names == ("plum", "apple") and why.margin == pytest.approx(logits[2] - logits[0])
    assert why.start + why.contributions.sum() + why.rest == pytest.approx(why.margin, abs=1e-4)
    np.testing.assert_allclose(why.contributions[[0, 1, STAMP]], [-2, 0, 4], atol=0.6)
    assert (why.regions.sum(axis=0) == 1).all() and "<img" in why._repr_html_()
    assert exact.why(0, versus=exact.predictions[0]).margin < 0 < exact.why(0).margin


def test_every_form_of_labelled_pictures_gives_the_same(tmp_path):
    data = TensorDataset(torch.from_numpy(IMAGES), torch.from_numpy(LABELS))
    expected = explain(labels=LABELS).class_relevance
    words = [NAMES[label] for label in LABELS]
    for result in (explain(data), explain(DataLoader(data, 7)), explain(), explain(labels=words)):
        np.testing.assert_allclose(result.class_relevance, expected, atol=1e-5)
    folder = explain(save(tmp_path, NAMES))
    assert folder.class_names == NAMES and (folder.labels == folder.predictions).all()
    assert [name.split("/")[0] for name in folder.files] == [NAMES[c] for c in folder.labels]


def test_folders_go_to_the_outputs_of_their_names(tmp_path):
    result = explain(save(tmp_path, ["z", "y", "x"]), class_names=["Z", "Y", "X"])
    assert (result.labels == result.predictions).all()
    with pytest.raises(ValueError, match=r"contradict.*class_names=\['z', 'y', 'x'\]"):
        explain(tmp_path)


def test_folders_that_are_not_the_classes_never_give_way_to_predictions(tmp_path):
    with pytest.raises(ValueError, match="2 classes.*3 outputs.*labels=False"):
        explain(save(tmp_path, ["a", "a", "b"]))
    with pytest.raises(ValueError, match="no class called 'b'"):
        explain(tmp_path, class_names=["a", "c", "d"])
    assert not explain(tmp_path, labels=False).labelled


def test_a_model_that_guesses_is_called_so_in_the_report(tmp_path):
    with pytest.warns(UserWarning, match="no better than guessing"):
        result = explain(labels=(LABELS + 1) % 3)
    assert "no better than guessing" in result.report(tmp_path / "a.html").read_text("utf-8")


def test_a_large_source_is_sampled_and_a_skipped_file_is_no_sample(tmp_path):
    images, labels, _ = orchard(90)
    result = explain(images, labels=labels, max_pictures=30)
    assert len(result.maps) == 9 and "a sample of 90" in repr(result)
    (save(tmp_path, NAMES) / "lime" / "gone.png").symlink_to(tmp_path / "nowhere.png")
    with pytest.warns(UserWarning, match="gone.png"):
        notes = repr(explain(tmp_path))
    assert "skipped: 1" in notes and "sample" not in notes


@pytest.mark.parametrize("copy", ["same", "mirrored", "recompressed"])
def test_a_picture_that_is_there_twice_counts_once(copy):
    noise = np.random.default_rng(0).integers(-3, 4, IMAGES.shape)
    twins = {"same": IMAGES, "mirrored": IMAGES[..., ::-1], "recompressed": IMAGES + noise}[copy]
    result = explain(np.r_[IMAGES, twins.astype(np.uint8)], labels=np.r_[LABELS, LABELS])
    assert len(result.maps) + len(result.discovery_images) == 30 and "left out: 30" in repr(result)
    with pytest.raises(ValueError, match="1 distinct"):
        explain(IMAGES[[0] * 40])


def test_a_copy_under_another_label_is_not_on_both_sides():
    result = explain(np.r_[IMAGES, IMAGES[:9]], labels=np.r_[LABELS, (LABELS[:9] + 1) % 3])
    seen = {image.tobytes() for image in result.discovery_images}
    assert seen and not seen & {image.tobytes() for image in result.maps.images}


def test_ready_concepts_are_measured_on_other_pictures_than_their_own(tmp_path):
    su.KMeans(3, random_state=0).discover(cut(), IMAGES[:18]).save(tmp_path / "a")
    concepts = su.load_concepts(tmp_path / "a")
    result = explain(labels=LABELS, method=concepts)
    assert min(int(name.split()[1]) for name in result.files) >= 18 and "9 held out" in repr(result)
    with pytest.raises(ValueError, match="none can be held out"):
        explain(IMAGES[:18], method=concepts)
    concepts.fit(
        cut().features(IMAGES).reshape(-1, 24)
    )  # plain vectors: their pictures are unknown
    assert "may be among those" in explain(method=concepts).notes[3]


def test_new_pictures_are_not_taken_for_old_ones_that_they_merely_resemble():
    rng = np.random.default_rng(0)
    alike = 5 + 0.1 * rng.normal(size=(34, 4, 4, 6))  # one class, of which the concepts saw four
    old = np.concatenate([alike[:4], rng.normal(size=(20, 4, 4, 6))])
    assert not served_before(alike[4:], sketches(old)).any()
    recropped = old[[0, 1, 9]] + 0.02 * rng.normal(size=(3, 4, 4, 6))
    found = served_before(np.concatenate([alike[4:], recropped]), sketches(old))
    assert np.flatnonzero(found).tolist() == [30, 31, 32]


def test_concepts_of_another_network_are_refused_unless_that_is_meant():
    concepts, other = su.KMeans(3, random_state=0).discover(cut(), orchard(9, 7)[0]), Orchard()
    other.fc.bias.data += 1
    with pytest.raises(ValueError, match="another network.*weights.*transfer=True"):
        explain(model=other, method=concepts)
    assert explain(model=other, method=concepts, transfer=True).concepts is concepts


@pytest.mark.filterwarnings("ignore:The model agrees")
def test_every_one_of_a_hundred_classes_is_examined_and_reported(tmp_path):
    model, names = Orchard(), [f"sort {n:03}" for n in range(100)]
    model.fc = nn.Linear(24, 100)
    result = explain(orchard(500)[0], model, labels=names * 5, class_names=names)
    assert result.classes == list(range(100)) and not result.suspects
    page = result.report(tmp_path / "a.html").read_text("utf-8")
    assert all(f"<b>{name}</b> (" in page or f"<h3>{name} <" in page for name in names)


def test_a_target_is_explained_in_every_picture():
    result = explain(labels=LABELS, class_names=NAMES, target=("lime", "apple"))
    assert result.ranking()[0] == 1 and (result.relevance[result.labels == 0, 0] < -1).all()


def test_one_class_is_weighed_against_a_plain_picture():
    result = explain(orchard(60)[0][::3])
    assert result.classes == [0]  # and grey has none of the colour, so all of its evidence goes
    evidence = 0.5 * result.maps.features[..., 0].sum(axis=(1, 2))
    np.testing.assert_allclose(result.relevance[:, 0], evidence, rtol=1e-4)


def test_a_single_output_is_two_classes():
    model = Orchard()
    model.fc = nn.Linear(24, 1)
    with torch.no_grad():
        model.fc.weight[:], model.fc.bias[:] = torch.eye(24)[1], -1
    result = explain(model=model, labels=LABELS == 1, class_names=["other", "lime"])
    assert result.ranking("lime")[0] == 1 and (result.labels == result.predictions).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_way_round_the_layer_that_only_real_pictures_open_is_not_lost(sign):
    class Gated(Orchard):
        def forward(self, x):
            cells = torch.nn.functional.avg_pool2d(sign * (x - 0.5), 8)
            return super().forward(x) + (cells > 0.3).sum((2, 3))

    result = explain(model=Gated(), labels=LABELS)
    expected = Gated()(torch.tensor(result.maps.images) / 255).detach()
    assert result.logits == pytest.approx(expected.numpy(), abs=1e-3)


def test_what_bypasses_the_layer_is_weighed_in_pixels():
    class Bypassed(Orchard):
        def forward(self, x):
            return self.fc(
                0.01 * self.act(y := self.conv(x - 0.51)).sum((2, 3)) + y.relu().sum((2, 3))
            )

    result = explain(model=Bypassed(), labels=LABELS)
    assert "bypasses" in repr(result) and result.class_relevance[0, 0] > 1


def test_doubtful_concepts_are_flagged():
    class Doubtful(Colours):
        def masks(self, features, size=None):
            masks = super().masks(features, size)
            masks[..., 0], masks[..., 1], masks[..., 2] = True, False, True
            masks[:, 1:-1, 1:-1, 2] = False
            return masks

    result = explain(labels=LABELS, method=Doubtful())
    reasons = {k: reason.split()[0] for k, reason in result.flags.items()}
    assert reasons == {0: "covers", 1: "empty:", 2: "sits"}
    with pytest.warns(UserWarning, match="ranks high") as said:
        result.ranking(0)
    assert any("'concept 0'" in str(w.message) and "covers most" in str(w.message) for w in said)


def test_the_layer_is_chosen_and_the_users_objects_are_left_alone():
    model, method = Orchard().train(), su.KMeans(3, random_state=0)
    result = su.explain(su.Network(model, size=SIZE, mean=0, std=1), IMAGES, method=method)
    assert result.network.layer == "act" and model.training and not hasattr(method, "bases_")
    assert su.explain(cut(), orchard(30, 1)[0], method=result.concepts).concepts is result.concepts


@pytest.mark.parametrize(
    "options, words",
    [
        ({"pictures": IMAGES[:5]}, "Too few pictures: there are 5"),
        ({"labels": LABELS + 1}, "labels run from 1 to 3"),
        ({"class_names": ["a"]}, "each of the model's 3"),
        ({"target": "pear", "class_names": NAMES}, "no class 'pear'.*apple"),
        ({"layer": "acts"}, "Is it 'act'"),
    ],
)
def test_bad_input_is_explained(options, words):
    with pytest.raises(ValueError, match=words):
        explain(**options)


def test_copies_count_once_under_a_random_transform(tmp_path):
    save(tmp_path, NAMES)
    for file in su.find_images(tmp_path):
        shutil.copy(file, file.with_stem(f"copy of {file.stem}"))
    jitter = transforms.Compose([transforms.RandomCrop(64, padding=8), transforms.ToTensor()])
    folder = ImageFolder(tmp_path, jitter)
    for source in (folder, Subset(folder, [*range(60)] * 2)):
        result = su.explain(Orchard(), source, method=Colours())
        assert len(result.maps) + len(result.discovery_images) == 30


def test_a_data_sets_own_numbering_of_its_classes_counts(tmp_path):
    class Renumbered(ImageFolder):
        def find_classes(self, directory):
            return ["x", "y", "z"], {"z": 0, "y": 1, "x": 2}

    result = explain(Renumbered(save(tmp_path, ["z", "y", "x"])))
    assert [result.class_names[c] for c in result.labels] == [name[0] for name in result.files]
