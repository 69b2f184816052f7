import numpy as np
import pytest
from PIL import Image

from ssccd_utils.data import faces
from ssccd_utils.data.sets.celeba import read_attributes, read_partition

OFFICIAL = "3\nMale Smiling Young \n001.jpg -1  1  1\n002.jpg  1 -1  1\n003.jpg  1  1 -1\n"
CSV = "image_id,Male,Smiling,Young\n001.jpg,-1,1,1\n002.jpg,1,-1,1\n003.jpg,1,1,-1\n"


def write(folder, content):
    content = content if isinstance(content, bytes) else content.encode()
    path = folder / ("list.csv" if b"," in content or b";" in content else "list.txt")
    path.write_bytes(content)
    return path


FORMS = {
    "official": OFFICIAL,
    "official, Windows": OFFICIAL.replace("\n", "\r\n").encode("utf-8-sig"),
    "csv": CSV,
    "blank rows": CSV.replace("\n", "\n,,,\n\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "zeros": CSV.replace("-1", "0"),
    "another order": "Young,image_id,Male,Smiling\n"
    "1,001.jpg,-1,1\n1,002.jpg,1,-1\n-1,003.jpg,1,1\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_attribute_list_in_every_form(tmp_path, form):
    names, values = read_attributes(write(tmp_path, FORMS[form]))
    assert names.tolist() == ["001.jpg", "002.jpg", "003.jpg"]
    assert {name: column.tolist() for name, column in values.items()} == {
        "Male": [False, True, True],
        "Smiling": [True, False, True],
        "Young": [True, True, False],
    }


@pytest.mark.parametrize(
    "text", ["001.jpg 0\n002.jpg 2\n", "image_id,partition\r\n001.jpg,0\r\n002.jpg,2"]
)
def test_partition_list_in_both_forms(tmp_path, text):
    names, parts = read_partition(write(tmp_path, text))
    assert (names.tolist(), parts.tolist()) == (["001.jpg", "002.jpg"], ["0", "2"])


@pytest.mark.parametrize(
    "content, words",
    [
        (CSV.replace("002.jpg,1,-1", "002.jpg,1,0"), "Smiling of 002.jpg is 0"),
        (CSV.replace("002.jpg,1,-1", "002.jpg,1,"), "row 2 of its data, Smiling is ''"),
        (CSV.replace("001.jpg,-1,1,1", "001.jpg,,,"), "row 1 of its data, Male is ''"),
        (CSV[:-4], "row 3 of its data, Young is ''"),
        (CSV.replace("-", "−"), "Male is '−1', not 1, -1 or 0"),
        (CSV + "Total,1,1,1\n", "'Total', not a picture"),
        (CSV.replace("Male", "Young"), "two columns"),
        (CSV.replace(",", ";"), "no column 'image_id'.*commas"),
        (CSV.encode("utf-16"), "UTF-8"),
        ("image_id,\n001.jpg,\n", "is ''"),
        (OFFICIAL.replace("001.jpg -1", "001.jpg"), "line 4, saw 4"),
        (OFFICIAL.replace("Male ", ""), "more cells"),
        (OFFICIAL.replace("Smiling", "Wearing Hat"), "no column 'image_id'"),
        (OFFICIAL[2:], "a count, the names"),
        ("", "No columns"),
    ],
)
def test_doubtful_lists_are_refused(tmp_path, content, words):
    with pytest.raises(ValueError, match=words):
        read_attributes(write(tmp_path, content))


@pytest.fixture
def celeba(tmp_path, monkeypatch):
    """Picture i has grey value i and partition i % 3, smiles if i is odd, and is young below 9."""
    monkeypatch.setenv("SSCCD_DATA", str(tmp_path))
    monkeypatch.delenv("SSCCD_FACES", raising=False)
    root = tmp_path / "CelebA"
    (root / "img_align_celeba").mkdir(parents=True)
    for i in range(18):
        Image.new("L", (4, 5), i).save(root / "img_align_celeba" / f"{i}.png")
    rows = "".join(f"{i}.png {i % 2 or -1} {1 if i < 9 else -1}\n" for i in range(18))
    (root / "list_attr_celeba.txt").write_text("18\nSmiling Young\n" + rows)
    rows = "".join(f"{i}.png,{i % 3}\n" for i in reversed(range(18)))
    (root / "list_eval_partition.csv").write_text("image_id,partition\n" + rows)
    return root


def test_samples_keep_pictures_and_labels_together(celeba):
    data = faces()
    assert data.real and data.attributes == ["Smiling", "Young"]
    whole = data.sample(None, size=2)
    numbers = whole.images[:, 0, 0, 0]
    assert sorted(numbers) == [0, 3, 6, 9, 12, 15]
    np.testing.assert_array_equal(whole.attributes["Smiling"], numbers % 2 == 1)
    np.testing.assert_array_equal(whole.attributes["Young"], numbers < 9)
    np.testing.assert_array_equal(data.sample(4, size=2, on_disk=True).images, whole.images[:4])
    with pytest.warns(UserWarning, match="there are 2"):
        chosen = data.sample(50, "test", 2, where={"Smiling": True, "Young": False})
    assert sorted(chosen.images[:, 0, 0, 0]) == [11, 17]
    with pytest.raises(ValueError, match="name in where must be one of .Smiling.*got .smile"):
        data.sample(1, where={"smile": True})
    with pytest.raises(ValueError, match="True or False"):
        data.sample(1, where={"Smiling": -1})


@pytest.mark.parametrize("name", ["list_attr_celeba.txt", "list_eval_partition.csv"])
def test_a_list_that_is_cut_short_or_repeats_a_picture_is_refused(celeba, name):
    *lines, last = (celeba / name).read_text().splitlines(keepends=True)
    for changed in (lines, [*lines, last, last]):
        (celeba / name).write_text("".join(changed))
        with pytest.raises(ValueError, match=f"{last.split('.')[0]}.png is missing from one or"):
            faces()


def test_incomplete_or_missing_folder_is_an_error(celeba):
    (celeba / "list_eval_partition.csv").unlink()
    with pytest.raises(FileNotFoundError, match="incomplete"):
        faces()
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        faces(celeba / "typo")


def test_the_switch_chooses_the_scenes(celeba, monkeypatch):
    monkeypatch.setenv("SSCCD_FACES", "0")
    assert faces(celeba).real
    data = faces()
    assert not data.real and "stand in" in data.note
    dusk, day = (data.sample(10, size=32, where={"dusk": value}) for value in (True, False))
    assert dusk.attributes["dusk"].all() and not day.attributes["dusk"].any()
    green_of_sky = [np.median(sample.images[:, 1, :4], axis=(1, 2)) for sample in (dusk, day)]
    assert green_of_sky[0].max() < green_of_sky[1].min()
    few, unseen = (data.sample(3, split, 32, where={"dusk": True}) for split in ("train", "test"))
    np.testing.assert_array_equal(few.images, dusk.images[:3])
    assert not {x.tobytes() for x in unseen.images} & {x.tobytes() for x in dusk.images}


def test_the_official_tree(tmp_path):
    for folder in ("Img/img_align_celeba", "Anno", "Eval"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "Anno" / "list_attr_celeba.txt").write_text(OFFICIAL)
    (tmp_path / "Eval" / "list_eval_partition.txt").write_text("001.jpg 0\n002.jpg 1\n003.jpg 2\n")
    Image.new("RGB", (4, 4), "white").save(tmp_path / "Img/img_align_celeba/003.jpg")
    sample = faces(tmp_path).sample(1, "test", 2)
    assert sample.images.min() == 255 and sample.attributes["Young"].tolist() == [False]
