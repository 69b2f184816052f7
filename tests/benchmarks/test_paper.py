import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr
from sklearn.neighbors import NearestNeighbors
from timm.data import ImageNetInfo

import ssccd_utils as su
from benchmarks.shared import part_rules
from benchmarks.subspaces import _paper_attribution as attribution
from benchmarks.subspaces import _paper_dimensions as dimensions
from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_flipping as flipping
from benchmarks.subspaces import _paper_granularity as granularity
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces import _paper_networks as networks
from benchmarks.subspaces import _paper_purity as purity
from benchmarks.subspaces import _paper_relevance as relevance
from benchmarks.subspaces import _paper_study as study
from benchmarks.subspaces import _paper_vehicles as vehicles
from benchmarks.subspaces import _segments as segments
from benchmarks.subspaces import paper


def test_look_alikes_are_the_nearest_cells_of_other_pictures():
    judge = np.random.default_rng(0).normal(size=(4, 3, 3, 5))
    units, found = measures.centred_units(judge), measures.look_alikes(judge)
    nearest = NearestNeighbors(n_neighbors=10).fit(units[1:].reshape(27, 5)).kneighbors(units[0])[1]
    np.testing.assert_array_equal(np.sort(found[0]), np.sort(nearest) + 9)


def test_purity_passes_a_diverse_part_and_fails_one_that_changes_from_picture_to_picture():
    rng = np.random.default_rng(0)
    looks = rng.integers(8, size=(40, 6, 6))  # the looks 0 and 1 are both the first part
    neighbours = measures.look_alikes(np.eye(8)[looks] + 0.01 * rng.normal(size=(40, 6, 6, 8)))
    parts = np.stack([looks < 2, (looks == 2) | (looks == 3)], axis=-1).reshape(40, 36, 2)
    cases = purity.known_cases(parts, rng.random((40, 36)))
    found = {name: purity.mean_purity(marks, neighbours) for name, marks in cases.items()}
    np.testing.assert_allclose(found["a true part"], 1)
    np.testing.assert_allclose(found["two parts in turn"], (0.5 - 0.25) / 0.75, atol=0.06)
    np.testing.assert_allclose(found["another picture's mask"], 0, atol=0.06)


def test_overlap_is_one_for_a_concept_found_twice():
    marks = np.eye(3, dtype=bool)[None][..., [0, 0, 1]]
    np.testing.assert_array_equal(np.divide(*measures.overlap(marks)), [[1, 1, 0]])


@pytest.mark.parametrize("axis", [0, 1])
def test_an_interval_covers_the_seeds_and_the_pictures(axis):
    effects = np.random.default_rng(0).normal(size=40)
    sums = np.broadcast_to(np.expand_dims(effects, 1 - axis), (40, 40))[..., None]
    draws = measures.resampled([(own, np.ones_like(own)) for own in sums])
    half = 1.96 * effects.std() / np.sqrt(40)
    np.testing.assert_allclose(
        measures.summary(draws), effects.mean() + np.array([0, -half, half]), atol=0.1 * half
    )


def test_partners_undo_a_shuffle():
    maps = np.random.default_rng(0).random((3, 4, 4, 4))
    order = measures.partners(maps, 2 * maps[..., [2, 0, 3, 1]] + 1)
    assert order.tolist() == [1, 3, 0, 2]
    assert measures.correlation(maps, maps)[0].mean() == pytest.approx(1)


def test_variation_is_the_mean_cosine_distance_over_pairs():
    pooled = np.array([[1.0, 0], [2, 0], [0, 3]])
    assert dimensions.variation(pooled[:, None, None]) == pytest.approx(2 / 3)


def test_breadth_is_the_size_of_the_region_round_a_marked_cell():
    maps = np.zeros((1, 28, 28, 2))
    maps[0, :6, :6, 0] = maps[0, :3, :6, 1] = maps[0, 10:13, :6, 1] = 1
    np.testing.assert_allclose(np.divide(*granularity.breadth(maps)) * 28**2, [[36, 18]])
    grid = np.arange(16.0).reshape(1, 4, 4, 1)
    np.testing.assert_allclose(granularity.coarsened(grid).ravel(), [2.5, 4.5, 10.5, 12.5])


def test_nesting_is_one_only_where_clusters_split():
    coarse = np.array([0, 0, 0, 0, 1, 1, -1])
    assert granularity.nesting(coarse, np.array([0, 0, 1, 1, 2, 2, 0])) == 1
    assert granularity.nesting(coarse, np.array([0, 0, 1, 1, 1, 2, 0])) == pytest.approx(5 / 6)


def test_the_distances_are_the_packages():
    bases = measures.random_like([np.empty((9, d)) for d in (1, 4, 2)], np.random.default_rng(0))
    for kind, D in vehicles.distances(bases).items():
        for i, j in itertools.permutations(range(3), 2):
            assert D[i, j] == pytest.approx(su.grassmann_distance(bases[i], bases[j], kind))


def test_blocks_are_found_only_where_the_distances_follow_the_maps():
    origins, kinds = np.repeat(np.arange(5), 4), np.tile(np.arange(4), 5)
    alike = (kinds[:, None] == kinds).astype(float)
    found = vehicles.blocks(1 - alike, alike, origins)
    assert [found[key] for key in ("partners", "within", "between", "rank")] == pytest.approx(
        [1, 1, 0, 1]
    )
    wrong = (kinds + origins) % 4
    found = vehicles.blocks((wrong[:, None] != wrong).astype(float), alike, origins)
    assert found["partners"] == pytest.approx(0.1) and found["within"] < found["between"]


def test_a_concept_is_chosen_without_the_pictures_that_are_scored():
    truth = np.random.default_rng(0).random((4, 56, 56, 1)) < 0.2
    domain = part_rules.Domain.__new__(part_rules.Domain)
    vars(domain).update(name="cars", parts=["wheel"], small=truth, large=truth)
    domain.split = lambda seed: ([0, 1], [2, 3])
    maps = np.concatenate([truth, truth], axis=-1).astype(float)
    maps[2:, ..., 0] = maps[:2, ..., 1] = 0  # concept 1 is right on the test pictures alone
    found = vehicles.carry(SimpleNamespace(domain=domain), maps, seed=0)
    assert found["wheel"] == (0, pytest.approx(truth[2:].mean()))


def test_a_seed_never_discovers_concepts_in_its_test_pictures(monkeypatch):
    monkeypatch.setattr(study, "caltech", lambda name: np.zeros((64, 3, 1, 1)))
    group = flipping.Group(study.Study(range(10)), "llama")
    for seed, (train, test) in group.splits.items():
        assert sorted([*train, *test]) == list(range(64))
        rows, is_test = group.shown(seed)
        assert rows.tolist() == list(range(50)) and rows[is_test].tolist() == test.tolist()
    assert np.concatenate([test for _, test in group.splits.values()]).tolist() == list(range(50))


def test_curves_are_compared_over_the_pixels_that_both_remove():
    def draws(removed, heights):
        return np.tile(np.column_stack([removed, heights, heights, heights]), (3, 2, 1, 1))

    steep, long = draws([0, 0.1, 0.2], [1, 0.5, 0.5]), draws([0, 0.4, 0.8], [1, 0.6, 0])
    found = flipping.compare({"steep": steep, "long": long})["differences"]
    assert found["steep - long"]["limit"] == 0.2
    assert found["steep - long"]["accuracy"] == pytest.approx([0.625 - 0.9] * 3)
    assert found["long - its random order"]["logit"] == [0, 0, 0]


def test_the_bootstrap_of_flipping_keeps_the_classes_fixed():
    seeds = np.random.default_rng(0).normal(size=(4, 30))
    values = seeds + 100 * np.arange(4)[:, None]
    half = 1.96 * np.sqrt(seeds.var(axis=1).mean() / seeds.size)
    found = measures.summary(flipping.resampled(values))
    np.testing.assert_allclose(found, values.mean() + np.array([0, -half, half]), atol=0.1 * half)


def test_the_quick_ace_finds_what_the_packages_does(tiny):
    images = su.data.photographs().sample("tench", 6, "train").images
    network, quick = su.Network("any", "layer3"), segments.QuickNetwork("any", "layer3")
    plain = su.ACE(random_state=0).discover(network, images).locate(network, images[:2])
    kept = segments.KeptACE({}, random_state=0).discover(quick, images)
    maps, present = kept.sketch(quick, images[:2])
    np.testing.assert_array_equal(maps > 0, plain.masks(224)[:, 3::7, 3::7])
    np.testing.assert_array_equal(present, plain.masks(224).any(axis=(1, 2)))
    assert 0 < np.mean(maps > 0) < 1 and len(kept.known) == 6


@pytest.fixture
def few(monkeypatch, detector):
    info = ImageNetInfo()
    names = [info.index_to_description(i).split(",")[0] for i in range(1000)]
    for module, name, value in [
        (su.Network, "class_names", names),
        (paper, "N_SEEDS", 2),
        (study, "POOL", 8),
        (study, "N_TRAIN", 6),
        (study, "N_TEST", 6),
        (vehicles, "N_TRAIN", 8),
        (part_rules, "N_TRAIN", 6),
        (part_rules, "N_TEST", 6),
        (flipping, "IMAGENET", ("beach wagon", "police van")),
        (flipping, "N_ACE", 4),
        (study, "N_REFERENCE", 80),
        (attribution, "STEPS", 4),
        (attribution, "IMPUTATIONS", 4),
        (relevance, "N_CLASSES", 3),
        (purity, "DOMAINS", ("cars",)),
        (granularity, "COUNTS", (2, 3)),
        (granularity, "BLOCKS", {"a": ("ResNet50", 1), "b": ("ResNet50, last block", 2)}),
    ]:
        monkeypatch.setattr(module, name, value)


def write_class(folder, rng, count):
    folder.mkdir(parents=True)
    for i in range(count):
        Image.fromarray(rng.integers(256, size=(24, 24, 3), dtype="uint8")).save(
            folder / f"{i}.png"
        )


def test_one_command_repeats_the_papers_own_classes_from_an_imagenet_tree(
    tiny, few, tmp_path, monkeypatch
):
    info, rng = ImageNetInfo(), np.random.default_rng(0)
    ids = {info.label_name_to_description(i).split(",")[0]: i for i in info.label_names()}
    for name, split in itertools.product(study.NEAREST, ("train", "val")):
        write_class(tmp_path / "imagenet" / split / ids[name], rng, 12 if split == "train" else 6)
    root, drawn = tmp_path.as_posix(), {}
    monkeypatch.setattr(figures, "draw", lambda _, name, blocks, **__: drawn.update({name: blocks}))
    results = tiny("paper", f"--imagenet {root}/imagenet --figures {root}/figures")
    assert sorted(results) == sorted(f"paper_{name}_imagenet" for name in paper.EXPERIMENTS)
    for experiment in ("dimensions", "networks"):
        for name, found in results[f"paper_{experiment}_imagenet"]["classes"].items():
            assert found["shown by"] == name and found["pictures"] == [6, 6]
    gaps = results["paper_dimensions_imagenet"]["groups"]["all"]["purity"]
    assert gaps["subspace - PCA"][0] == pytest.approx(
        gaps["subspace"][0] - gaps["PCA"][0], abs=2e-3
    )
    assert np.shape(results["paper_vehicles_imagenet"]["first seed"]["paper"]) == (20, 20)
    flips = results["paper_flipping_imagenet"]
    assert flips["classes"] == {name: name for name in flipping.IMAGENET}
    intact = {curves["random"]["logit"][0][0] for curves in flips["curves"].values()}
    assert list(flips["curves"]) == ["SSCCD", "PCA", "ACE", "NMF", "default"] and len(intact) == 1
    assert list(drawn["flipping, discovery pictures"]) == ["SSCCD", "PCA", "ACE, TCAV"]
    assert {"layers", "3 concepts", "dimensions, basketball", "networks, Model T"} < set(drawn)
    ranks = results["paper_relevance_imagenet"]
    assert list(ranks["networks"]) == list(networks.CLASSES)
    expected = np.median([spearmanr(own, axis=1).statistic for own in ranks["values"]], axis=0)
    np.testing.assert_allclose(ranks["all classes"]["median"][0], expected, atol=1e-3)
    for own in ranks["networks"].values():
        rho = np.mean([spearmanr(*pair).statistic for pair in own["relevance"]])
        assert own["correlation"]["relevance"][0] == pytest.approx(rho, abs=1e-3)
    moved = [curves["relevance"]["removed"][1] for curves in flips["control"]["curves"].values()]
    assert min(moved) > 0
    record = json.loads((tmp_path / "results" / "paper_vehicles_imagenet.json").read_text("utf-8"))
    assert record["command"] == "python -m benchmarks.subspaces.paper vehicles --imagenet imagenet"


def test_the_nearest_classes_are_named_and_their_fits_are_kept(tiny, few, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    write_class(tmp_path / "caltech-101" / "101_ObjectCategories" / "ketch", rng, 18)
    for split in ("train", "val"):
        write_class(tmp_path / "more-classes" / split / "car", rng, 8)
    monkeypatch.setattr(study, "data_dir", lambda: tmp_path)
    monkeypatch.setattr(networks, "CLASSES", ("trimaran", "Model T", "police van"))
    first = tiny("paper", f"networks --figures {tmp_path.as_posix()}/figures")["paper_networks"]
    shown = [found["shown by"] for found in first["classes"].values()]
    assert shown == ["ketch", "car", "garbage truck"]
    assert len(list((tmp_path / "figures").glob("*.png"))) == 3
    monkeypatch.setattr(su.SSCCD, "_fit", lambda *_: pytest.fail("fitted twice"))
    assert tiny("paper", "networks")["paper_networks"] == first
