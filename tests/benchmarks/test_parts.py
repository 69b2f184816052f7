import numpy as np
import pytest
from PIL import Image

from benchmarks.beyond import parts
from benchmarks.shared import face_parts, part_rules


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(part_rules, "N_TRAIN", 12)
    monkeypatch.setattr(part_rules, "N_TEST", 6)
    monkeypatch.setattr(parts, "COUNTS", (3, 4))
    monkeypatch.setattr(parts, "HEADLINE", 4)


def test_tiny_run_of_the_baselines(tiny, small):
    options = "baselines --domains streets --networks ResNet50 --seeds 2"
    found = tiny("parts", options)["parts_baselines"]
    table = found["precision"]["ResNet50"]
    assert list(table["3"]) == list(parts.BASELINES)
    assert np.shape(table["4"]["ICA"]["streets"]) == (2, 5)
    assert np.shape(table["3"]["ICA"]["streets"]) == (2, 5)
    ceiling, position = (
        np.mean(table["any"][n]["streets"]) for n in ("supervised", "position alone")
    )
    assert ceiling > np.mean(table["4"]["random directions"]["streets"]) > position


def test_tiny_run_of_the_candidates_on_faces(tiny, small):
    options = "default --domains faces --networks ResNet50 --seeds 2"
    table = tiny("parts", options)["parts_default"]["precision"]["ResNet50"]
    assert list(table["3"]) == ["default"] and list(table["4"]) == list(parts.CANDIDATES)
    assert np.shape(table["4"]["weighted, merged with ICA"]["faces"]) == (2, 5)


def test_a_faces_masks_move_with_its_crop(tmp_path, monkeypatch):
    picture = np.zeros((218, 178, 3), np.uint8)
    picture[145:166, 67:112] = 255  # round the mouth of an aligned face
    folder, names = tmp_path / "celeba", [f"{i}.png" for i in range(6)]
    (folder / "img_align_celeba").mkdir(parents=True)
    for name in names:
        Image.fromarray(picture).save(folder / "img_align_celeba" / name)
    for stem, column in {"list_attr_celeba": "Male", "list_eval_partition": "partition"}.items():
        rows = [f"image_id,{column}", *(f"{name},0" for name in names)]
        (folder / f"{stem}.csv").write_text("\n".join(rows))
    monkeypatch.setenv("SSCCD_DATA", str(tmp_path))
    monkeypatch.delenv("SSCCD_FACES", raising=False)
    sample = face_parts.sample(6, "train")
    white, mouth = sample.images[:, 0] > 127, sample.masks["mouth"]
    assert white[mouth].all() and mouth[white].mean() > 0.4
    assert not white[sample.masks["nose"] | sample.masks["eyes"]].any()
    assert len(np.unique(mouth, axis=0)) == 6


def test_a_readers_method_needs_no_faces(tiny, monkeypatch):
    asked = []
    monkeypatch.setattr(parts, "measure", lambda _, args, **__: asked.extend(args.domains) or {})
    monkeypatch.setattr(parts, "leads", lambda *_: {})
    monkeypatch.setattr(parts, "report", lambda _: None)
    tiny("parts", "ssccd_utils:PCA")
    assert asked == ["cars", "people", "streets"]
