import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import ssccd_utils as su
from ssccd_utils.discovery.base import Concepts
from ssccd_utils.display.waterfall import plot_waterfall

NAME = r"<R&D> $\notacommand$"
GREY = np.full((3, 32, 32), 128, np.uint8)


class Channels(Concepts):
    """Concept i is channel i, active above one half."""

    def _fit(self, features):
        self.bases_, self.thresholds_ = list(np.eye(3)[:, :, None]), np.full(3, 0.5)

    def _scores(self, vectors):
        return vectors


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def case():
    """Six grey pictures. Picture i + 1 alone holds concept i, in its top left quarter."""
    features = np.zeros((6, 4, 4, 3))
    for i in range(3):
        features[i + 1, :2, :2, i] = 1
    return Channels().fit(features), np.stack([GREY] * 6), features


def tiles(figure):
    return [np.asarray(axes.images[0].get_array()).astype(int) for axes in figure.axes]


def texts(figure):
    return [text.get_text().replace("\n", " ") for text in figure.texts]


def test_closest_picture_has_heat_and_outline_in_the_right_place(case):
    captions = np.array([[f"picture {i}"] * 3 for i in range(6)])
    figure = su.plot_concepts(*case, None, 2, 0, n_crops=0, style="heat", captions=captions)
    assert texts(figure)[2:10:3] == ["picture 1", "picture 2", "picture 3"]
    closest, other = tiles(figure)[:2]
    assert closest[40, 40, 0] > closest[40, 40, 2] + 80
    assert np.ptp(closest[180, 180]) == 0 and np.ptp(other) == 0
    assert (closest[40, 110] == 0).all() and (closest[40, 113] == 255).all()
    assert texts(figure)[-2:] == ["median score", "99th percentile"]


def test_the_region_keeps_its_colour_and_the_crop_shows_it(case):
    concepts, images, features = case
    images[:, 1] = 200
    images[2, :, :16, :16] = np.reshape([200, 30, 10], (3, 1, 1))
    figure = su.plot_concepts(concepts, images, features, None, 1, 0, n_crops=2, subset=[1])
    picture, crop, _ = tiles(figure)
    assert picture[40, 40].tolist() == crop[80, 80].tolist() == [200, 30, 10]
    assert picture[180, 180].min() > 200 and np.ptp(picture[180, 180]) < 10
    assert figure.axes[2].images[0].get_array().min() > 0.7


def test_the_crops_of_two_touching_concepts_can_be_told_apart():
    features = np.zeros((1, 4, 4, 3))
    features[0, 1, 1, 0] = features[0, 2, :, 1] = 1  # a wheel, and the road under it
    figure = su.plot_concepts(Channels().fit(features), GREY[None], features, None, 0, 0)
    wheel, road, _ = tiles(figure)
    assert wheel.min() < 50 and road.min() < 50  # the outline, on a plain grey picture
    assert not np.array_equal(wheel, road)


def test_a_red_object_is_not_drawn_as_heat():
    red = np.broadcast_to(np.uint8([255, 0, 0])[:, None, None], (3, 8, 8))
    (tile,) = tiles(su.display.plot_images([red], maps=[np.zeros((2, 2))]))
    assert np.ptp(tile, axis=-1).max() == 0


@pytest.mark.parametrize("seed", range(5))
def test_random_pictures_never_repeat_the_closest(case, seed):
    captions = np.tile(np.arange(6)[:, None], 3)
    figure = su.plot_concepts(*case, None, 2, 9, n_crops=0, captions=captions, random_state=seed)
    rows = np.reshape(texts(figure)[2:], (3, 7))
    assert all(sorted(row[1:]) == list("012345") for row in rows)


def test_a_concept_that_is_never_active_is_marked(case):
    concepts, images, features = case
    figure = su.plot_concepts(concepts, images[:2], features[:2])
    assert [text.endswith("pictures)") for text in texts(figure)[-3:]] == [False, True, True]


@pytest.mark.parametrize("kind", ["wide", "turned", "16 bits", "transparent"])
def test_the_picture_drawn_is_the_one_that_the_network_saw(kind, tmp_path):
    pixels = np.full((40, 120, 3), 110, np.uint8)
    pixels[5:15, 42:52] = 250, 20, 20
    picture, exif = Image.fromarray(pixels), Image.Exif()
    if kind == "turned":
        exif[0x0112] = 6
    elif kind == "16 bits":
        picture = Image.fromarray(pixels[..., 0].astype(np.uint16) * 257)
    elif kind == "transparent":
        picture.putalpha(Image.fromarray(np.uint8(255) * (pixels[..., 0] > 200)))
    picture.save(tmp_path / "a.png", exif=exif)
    network = su.Network(nn.Sequential(nn.Conv2d(3, 3, 56, 56)), "0", size=224, mean=0, std=1)
    concepts = Channels().fit(np.ones((2, 3)))
    concepts.thresholds_ = np.full(3, -np.inf)
    loaded = seen = su.load_images(tmp_path)[0].transpose(1, 2, 0)
    if kind == "16 bits":  # the network's copy is resized before it is rounded to 8 bits
        fine = Image.fromarray(np.float32(pixels[:, :, 0]))
        fine = fine.resize((224, 224), Image.Resampling.BILINEAR, box=(40, 0, 80, 40))
        seen = np.asarray(fine)[..., None]
    for source in (tmp_path, [Image.open(tmp_path / "a.png")]):
        by_hand = su.plot_concepts(concepts, source, network.features(source))
        assert np.array_equal(tiles(by_hand)[0], loaded)
        located = su.plot_concepts(concepts.locate(network, source))
        assert np.abs(tiles(located)[0] - seen.astype(float)).max() <= 0.501  # rounding alone


def test_a_square_map_over_a_wide_picture_is_refused():
    with pytest.raises(ValueError, match="square entry for a picture of 60 x 45"):
        su.display.plot_images([np.zeros((45, 60, 3))], maps=[np.ones((7, 7))])


def assert_nothing_sticks_out_or_overlaps(figure):
    figure.draw_without_rendering()
    written = [
        *figure.texts,
        *(a.title for a in figure.axes),
        *(a.xaxis.label for a in figure.axes),
    ]
    boxes = [text.get_window_extent() for text in written if text.get_text()]
    boxes = [box.padded(-1) for box in [*boxes, *(axes.bbox for axes in figure.axes)]]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


LONG = {"words": "a long name " * 9, "wide": "W" * 900, "thin": "il " * 99, "tall": "a\n" * 9}


@pytest.mark.parametrize("name", LONG.values(), ids=LONG)
def test_a_long_name_pushes_nothing_out_of_a_figure(case, name):
    titles, relevance, region = [name, "b", name], np.ones((6, 3)), np.eye(4, dtype=bool)
    captions = np.full((6, 3), name.replace("\n", " "))
    wide = su.plot_concepts(*case, relevance, titles=titles, captions=captions)
    narrow = su.plot_concepts(*case, relevance, 1, 0, n_crops=0, titles=titles)
    for figure in (wide, narrow):
        assert sum(text.endswith(": mean relevance 1.00") for text in texts(figure)) == 3
    grid = su.display.plot_images([GREY] * 16, [name] * 16, row_titles=[name, "b"])
    waterfall = plot_waterfall(GREY, 0, [(name, 1, region), (name, -2, region)], (name, name))
    for figure in (wide, narrow, grid, waterfall):
        assert_nothing_sticks_out_or_overlaps(figure)


@pytest.mark.parametrize("grid", [(4, 12), (12, 4), (2, 60)])
def test_oblong_pictures_keep_their_shape_and_their_regions(case, grid):
    """The concept is a red square in the last corner of a grey picture."""
    features = np.zeros((3, *grid, 3))
    features[:, -2:, -2:, 0] = 1
    images = np.full((3, 3, 8 * grid[0], 8 * grid[1]), 128, np.uint8)
    images[..., -16:, -16:] = np.reshape([200, 0, 0], (3, 1, 1))
    concepts = su.plot_concepts(case[0], images, features, n_closest=1, n_crops=2, subset=[0])
    waterfall = plot_waterfall(images[0], 0, [("a", 1, features[0, ..., 0] > 0)], ("b", "c"))
    for figure, first, second in ((concepts, 0, 2), (waterfall, 0, 1)):
        shown = [np.asarray(axes.images[0].get_array()) for axes in figure.axes if axes.images]
        tile, crop = shown[first], shown[second]
        assert tile.shape[:2] == tuple(round(224 * side / max(grid)) for side in grid)
        assert tile[-2, -2].tolist() == [200, 0, 0] and tile[0, 0].min() > 200
        assert len(crop) == crop.shape[1] and crop[len(crop) // 2, -1].tolist() == [200, 0, 0]
        assert_nothing_sticks_out_or_overlaps(figure)


def test_a_step_that_rounds_to_zero_has_no_minus_sign():
    figure = plot_waterfall(GREY, 1, [("a", -1e-4, np.eye(4, dtype=bool))], ("b", "c"))
    assert [text.get_text() for text in figure.axes[0].texts] == ["+1.00", "+0.00", "+1.00"]


def test_thumbnails_stand_at_their_concepts(case):
    concepts, images, features = case
    images[1:4] = np.reshape([10, 20, 30], (3, 1, 1, 1))
    axes = plt.subplots()[1]
    su.display.thumbnails(axes, su.ConceptMaps(concepts, images, features), [2, 0])
    found = [(box.xy[1], box.offsetbox.get_data().mean()) for box in axes.artists]
    assert found == [(0, 30), (1, 10)]


def test_rows_are_sorted_and_captioned_by_relevance(case):
    relevance = np.tile([-3.0, 2.0, np.nan], (6, 1))
    relevance[2, 1] = 8
    figure = su.plot_concepts(*case, torch.tensor(relevance), n_closest=1, n_random=0, n_crops=0)
    assert texts(figure)[1:] == [
        *("concept 1: mean relevance 3.00", "8.00"),
        *("concept 0: mean relevance -3.00", "-3.00"),
        *("concept 2: mean relevance undefined", "undefined"),
    ]


def test_subset_and_random_pictures(case):
    captions = np.tile(np.arange(6)[:, None], 3)
    shown = texts(su.plot_concepts(*case, None, 0, 99, n_crops=0, subset=[2, 0], captions=captions))
    assert (shown[1], shown[8]) == ("concept 2", "concept 0")
    assert shown[2:8] == shown[9:] and sorted(shown[2:8]) == list("012345")


def test_names_are_not_read_as_mathematics(case):
    case[0].rename({0: NAME})
    for figure in (
        su.plot_concepts(*case, n_closest=1, n_random=0),
        su.display.plot_images([GREY], [NAME], row_titles=[NAME]),
    ):
        figure.canvas.draw()  # Matplotlib raises here if it parses the name
        assert NAME in texts(figure)


def test_picture_layouts_agree():
    picture = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    forms = [picture, picture / 255, torch.tensor(picture).permute(2, 0, 1)]
    first, *others = tiles(su.display.plot_images(forms))
    assert first.shape == (149, 224, 3) and all((first == other).all() for other in others)


def test_sign_and_scale_of_maps():
    maps = [np.full((2, 2), value) for value in (4.0, 1.0, -4.0, 0.0)]
    for shared in (True, False):
        figure = su.display.plot_images([GREY] * 4, maps=maps, shared_scale=shared)
        strong, weak, negative, zero = (tile[9, 9, 0] - tile[9, 9, 2] for tile in tiles(figure))
        assert negative < zero == 0 < weak and (weak < strong) == shared


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda c, i, f: su.plot_concepts(c, i[:2], f), r"features must have shape \(2,"),
        (lambda c, i, f: su.plot_concepts(c, i, f, np.zeros(3)), r"shape \(6, 3\)"),
        (lambda c, i, f: su.plot_concepts(c, i, f, subset=[3]), "between 0 and 2"),
        (lambda c, i, f: su.display.plot_images(i / 64 - 3), "already normalised"),
        (lambda c, i, f: su.display.plot_images(i, maps=f[:2, ..., 0]), "2 entries for 6 images"),
        (lambda c, i, f: su.display.plot_images([GREY] * 401), "between 1 and 400"),
    ],
)
def test_bad_input(case, call, words):
    with pytest.raises(ValueError, match=words):
        call(*case)
