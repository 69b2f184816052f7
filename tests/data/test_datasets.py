"""Datasets, DataLoaders and labelled samples."""

import itertools
import shutil

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from torch.utils import data
from torchvision import datasets, transforms

import ssccd_utils as su
from ssccd_utils.data import load_labelled
from ssccd_utils.data.sources import open_source

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (12, 3, 8, 8), dtype=np.uint8))
Y = torch.tensor([0] * 8 + [1] * 2 + [2] * 2)
MASKS = (X[:, 0] > 128).long()


class Items(data.Dataset):
    def __init__(self, make, count=12):
        self.make, self.count, self.reads = make, count, 0

    def __len__(self):
        return self.count

    def __getitem__(self, i):
        self.reads += 1
        return self.make(i)


class Stream(data.IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


PAIRS = data.TensorDataset(X / 255, Y)
DICTS = Items(lambda i: {"mask": MASKS[i], "label": int(Y[i]), "image": X[i], "id": f"n{i}"})
LABELLED = {
    "dataset": PAIRS,
    "loader": data.DataLoader(PAIRS, 5),
    "shuffled": data.DataLoader(PAIRS, 5, shuffle=True, drop_last=True),
    "weighted": data.DataLoader(PAIRS, 5, sampler=data.WeightedRandomSampler([1] * 12, 7)),
    "unbatched": data.DataLoader(PAIRS, None),
    "listed": data.DataLoader(PAIRS, 5, collate_fn=list),
    "zipped": data.DataLoader(PAIRS, 5, collate_fn=lambda b: tuple(zip(*b, strict=True))),
    "dicts": DICTS,
    "loader of dicts": data.DataLoader(DICTS, 5),
    "label first": Items(lambda i: (Y[i], X[i])),
    "mask and label": Items(lambda i: (X[i], MASKS[i], Y[i])),
    "one-hot": data.TensorDataset(X, torch.eye(3)[Y]),
    "stream": Stream(),
    "loader of a stream": data.DataLoader(Stream(), 5),
    "one batch": [X, Y],
    "one batch, one-hot": (X.numpy(), np.eye(3)[Y]),
    "one batch as a dict": {"pixel_values": X, "labels": Y},
    "list of pairs": list(zip(X, Y.tolist(), strict=True)),
    "list of batches": list(data.DataLoader(PAIRS, 5)),
}
UNLABELLED = {
    "masks": data.TensorDataset(X, MASKS),
    "masks in colour": data.DataLoader(data.TensorDataset(X, X.flip(0)), 5),
    "boxes": Items(lambda i: (X[i], {"boxes": torch.ones(2, 4)})),
    "bare": data.DataLoader(X, 5),
    "list": list(X),
    "tuple of batches": (X[:6], X[6:]),
    "pairs of pictures": [(X[i], X[i + 1]) for i in range(0, 12, 2)],
}


@pytest.mark.parametrize("form", [*LABELLED, *UNLABELLED])
def test_pictures_and_labels_in_every_form(form):
    source = {**LABELLED, **UNLABELLED}[form]
    np.testing.assert_array_equal(su.load_images(source, 8), X)
    np.testing.assert_array_equal(su.data.as_images(source), X)
    assert open_source(source).total == (None if "stream" in form else 12)
    read = load_labelled(source, size=8)
    np.testing.assert_array_equal(read.images, X)
    assert read.total == 12
    assert read.labels.tolist() == Y.tolist() if form in LABELLED else read.labels is None


def test_a_loader_keeps_to_its_sampler_and_its_collate_function():
    some = data.DataLoader(PAIRS, 2, sampler=data.SubsetRandomSampler([9, 1, 4]))
    np.testing.assert_array_equal(su.load_images(some, 8), X[[1, 4, 9]])
    np.testing.assert_array_equal(
        su.load_images(data.DataLoader(X, 2, sampler=[9, 1]), 8), X[[9, 1]]
    )
    flipped = data.DataLoader(X, 4, collate_fn=lambda batch: torch.stack(batch).flip(-1))
    np.testing.assert_array_equal(su.load_images(flipped, 8), X.flip(-1))


def test_a_grey_picture_that_may_be_a_mask_is_not_guessed_at():
    colour, grey = X[0].numpy(), X[1, 0].numpy()
    assert len(su.load_images([colour, grey], 8)) == len(su.load_images((grey, grey), 8)) == 2
    for pair in ((colour, grey), [X, MASKS]):
        with pytest.raises(ValueError, match="may be its mask"):
            su.load_images(pair, 8)
    with pytest.raises(TypeError, match="NoneType"):
        su.load_images([colour, None])
    with pytest.raises(FileNotFoundError, match="typo"):
        su.load_images([colour, "typo"])


def test_unusable_items_are_explained():
    with pytest.raises(ValueError, match="already normalised.*transform="):
        su.load_images(data.DataLoader(data.TensorDataset(X / 128 - 1, Y), 4))
    with pytest.raises(ValueError, match=r"keys \['left', 'right'\]"):
        su.load_images(Items(lambda i: {"left": X[i], "right": X[i]}))
    huge = Items(lambda i: X[0], 10**6)
    with pytest.raises(ValueError, match="past the limit"):
        su.load_images(huge)
    assert huge.reads == 0


@pytest.fixture
def classes(tmp_path):
    names = ["b/9.png", "b/10.png", "b/a/1.png", "Z/1.png", "10/1.png", "9/1.png", "b c/1.png"]
    for i, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (4, 4), (i, 0, 0)).save(tmp_path / name)
    return tmp_path


def test_class_folders_are_read_as_torchvision_reads_them(classes):
    folder = datasets.ImageFolder(classes, transforms.ToTensor())
    (classes / ".ipynb_checkpoints").mkdir()
    for source in (classes, folder, data.DataLoader(folder, 2, shuffle=True)):
        read = load_labelled(source, size=4)
        assert (read.class_names, read.labels.tolist()) == (folder.classes, folder.targets)
        assert [str(path) for path in read.files] == [path for path, _ in folder.samples]
        np.testing.assert_array_equal(read.images, su.load_images(read.files, 4))
    part = load_labelled(data.Subset(data.Subset(folder, [6, 4, 0]), [2, 0]), size=4)
    assert part.labels.tolist() == [folder.targets[0], folder.targets[6]]
    assert [str(path) for path in part.files] == [folder.samples[i][0] for i in (0, 6)]


def test_class_names_number_the_folders_by_name(classes):
    own = load_labelled(classes, size=1)
    turned = load_labelled(classes, size=1, class_names=own.class_names[::-1])
    assert (turned.labels + own.labels == 4).all()
    with pytest.raises(ValueError, match="lacks the labels.*'Z'"):
        load_labelled(classes, class_names=list("bwxyz"))


def test_folders_that_are_not_class_folders(classes):
    flat = load_labelled(classes / "b", size=1)
    assert flat.labels is None and flat.files == su.find_images(classes / "b")
    (classes / "A").mkdir()
    read = load_labelled(classes, size=1)
    assert [read.class_names[n] for n in read.labels] == [
        path.relative_to(classes).parts[0] for path in read.files
    ]
    (classes / "Z").rename(classes / "A" / "train")
    with pytest.raises(ValueError, match="splits, not classes"):
        load_labelled(classes / "A")


def test_only_the_sample_is_decoded_and_damage_keeps_the_rows_aligned(classes):
    (classes / "9" / "1.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="Skipped 1 of 5"):
        read = load_labelled(classes, 5, 1, skip_unreadable=True)
    assert [read.class_names[label] for label in read.labels] == ["10", "Z", "b", "b c"]
    np.testing.assert_array_equal(read.images, su.load_images(read.files, 1))


@pytest.mark.parametrize("source, labels", [(X, Y), (PAIRS, None), (DICTS, None), (Stream(), None)])
def test_samples_are_stratified_and_seeded(source, labels):
    draws = [load_labelled(source, 6, 8, labels=labels, random_state=s) for s in (0, 0, 1, 2)]
    for read in draws:
        assert read.labels.tolist() == [0, 0, 1, 1, 2, 2]
        np.testing.assert_array_equal(read.images, X[read.rows])
    rows = [tuple(read.rows) for read in draws]
    assert rows[0] == rows[1] and len(set(rows)) > 1


def test_a_large_source_is_not_read_whole():
    large = Items(lambda i: (X[i % 12], i // 5000), 10_000)
    assert np.bincount(load_labelled(large, 10, 8).labels).tolist() == [5, 5]
    assert large.reads == 40
    with pytest.warns(UserWarning, match="first 8 pictures"):
        endless = load_labelled(itertools.cycle([(X[0], "b"), (X[1], "a")]), 2, 8)
    assert endless.total is None and endless.class_names == ["a", "b"]


def test_a_stream_that_ends_in_a_damaged_file_keeps_its_length(classes):
    files = su.find_images(classes)
    files[-1].write_bytes(b"")
    with pytest.warns(UserWarning, match="Skipped 1 of 7"):
        read = load_labelled(iter(files), size=1, labels=range(7), skip_unreadable=True)
    assert read.total == 7 and read.labels.tolist() == list(range(6))


@pytest.mark.parametrize("load", [su.load_images, load_labelled])
def test_a_stream_is_stopped_at_the_limit(monkeypatch, load):
    monkeypatch.setattr("ssccd_utils.data.images.MAX_BATCH_BYTES", X[:5].numel())
    with pytest.raises(ValueError, match="6 pictures of size 8 are past the limit"):
        load(Stream(), size=8)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"labels": Y[:5]}, "5 labels for 12 pictures"),
        ({"labels": Y / 2}, r"labels\[8\]"),
        ({"labels": Y - 1}, "not be negative"),
        ({"labels": Y, "class_names": ["a", "b"]}, "0 to 1"),
    ],
)
def test_wrong_labels_are_explained(arguments, words):
    with pytest.raises(ValueError, match=words):
        load_labelled(X, size=8, **arguments)


@pytest.mark.parametrize("key", ["label", "fine_label", "label_id", "class_idx", "target"])
def test_a_label_is_found_under_any_key_that_says_so(key):
    items = Items(lambda i: {"image": X[i], key: int(Y[i]), "image_id": i})
    assert load_labelled(items, size=8).labels.tolist() == Y.tolist()


@pytest.mark.parametrize("keys", [("breed",), ("fine_label", "coarse_label")])
def test_another_key_is_asked_for_and_not_dropped(keys):
    items = Items(lambda i: {"image": X[i], **dict.fromkeys(keys, int(Y[i]))})
    with pytest.raises(ValueError, match=f"labels='{keys[0]}'"):
        load_labelled(items, size=8)
    assert load_labelled(items, size=8, labels=keys[0]).labels.tolist() == Y.tolist()
    assert load_labelled(items, size=8, labels=False).labels is None


@pytest.mark.parametrize("labels", [torch.eye(3)[Y] + torch.eye(3)[0], torch.full((12, 3), 1 / 3)])
def test_several_labels_a_picture_are_refused(labels):
    for source in (data.TensorDataset(X, labels), Items(lambda i: (X[i], labels[i].tolist()))):
        with pytest.raises(ValueError, match="multi-label"):
            load_labelled(source, size=8)


def test_labels_by_file_name_or_path(classes):
    files = su.find_images(classes)
    table = {str(path.relative_to(classes)).replace("/", "\\"): i for i, path in enumerate(files)}
    table["9.png"] = table.pop("b\\9.png")  # the only file of its name
    for labels in (dict(reversed(table.items())), pandas.Series(table).sort_index()):
        read = load_labelled(classes, size=1, labels=labels)
        assert [files[label] for label in read.labels] == read.files
    table["1.png"] = table.pop("Z\\1.png")  # one of five
    with pytest.raises(ValueError, match="no entry 'Z/1.png'"):
        load_labelled(classes, size=1, labels=table)


@pytest.mark.parametrize(
    "above, below, refused",
    [(["a", "b"], ["cat", "dog"], True), (["cat", "dog"], ["train", "test"], False)],
)
def test_folders_that_repeat_their_class_folders_are_splits(tmp_path, above, below, refused):
    for place in itertools.product(above, below):
        tmp_path.joinpath(*place).mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(tmp_path.joinpath(*place, "1.png"))
    if refused:
        with pytest.raises(ValueError, match="splits, not classes"):
            load_labelled(tmp_path)
    assert load_labelled(tmp_path, class_names=above if refused else None).class_names == above


def test_a_file_servers_thumbnails_and_an_archive_are_no_pictures(classes):
    before = su.find_images(classes)
    (classes / "@eaDir" / "1.png").mkdir(parents=True)
    Image.new("RGB", (4, 4)).save(classes / "@eaDir" / "1.png" / "SYNOPHOTO_THUMB_M.jpg")
    assert su.find_images(classes) == before and "@eaDir" not in load_labelled(classes).class_names
    with pytest.raises(ValueError, match="is an archive. Unpack it"):
        su.load_images(shutil.make_archive(classes / "all", "zip", classes / "b"))
