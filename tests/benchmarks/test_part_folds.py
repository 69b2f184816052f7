import numpy as np
import pytest

import ssccd_utils as su
from benchmarks.beyond.part_folds import by_count, folds
from benchmarks.beyond.parts import CANDIDATES


def runs(*means):
    return {d: np.full((2, 5), mean) for d, mean in zip("abc", means, strict=True)}


def test_the_held_out_domain_has_no_say_in_either_choice():
    ours = {"net": {"steady": runs(0.55, 0.55, 0.55), "lucky on a": runs(0.9, 0.4, 0.4)}}
    theirs = {"net": {"even": runs(0.3, 0.3, 0.3), "lucky on c": runs(0.2, 0.2, 0.8)}}
    found = folds(ours, theirs, list("abc"))
    assert list(found["chosen"].values()) == ["steady", "lucky on a", "lucky on a"]
    own = found["networks"]["net"]
    assert [name for name, _ in own["rival"].values()] == ["lucky on c", "lucky on c", "even"]
    assert found["lead"][0] == own["lead"][0] == pytest.approx((0.35 + 0.2 + 0.1) / 3)
    hindsight = [gap[0] for _, gap in own["best in hindsight"].values()]
    assert hindsight == pytest.approx([0.25, 0.1, -0.4])
    assert own["over each"]["even"][0] == pytest.approx((0.25 + 0.1 + 0.1) / 3)


def test_a_baseline_may_be_chosen_but_only_if_it_runs_on_both_networks():
    ours = {net: {"ours": runs(0.4, 0.4, 0.4)} for net in "xy"}
    theirs = {net: {"plain": runs(0.5, 0.5, 0.5)} for net in "xy"}
    theirs["x"]["only on x"] = runs(0.9, 0.9, 0.9)
    found = folds(ours, theirs, list("abc"))
    assert {found["chosen on all"], *found["chosen"].values()} == {"plain"}
    assert found["lead"][0] == pytest.approx((-0.4 + 0) / 2)


def test_each_count_has_its_own_best_baseline():
    ours = {k: {"default": runs(0.5, 0.5, 0.5)} for k in ("5", "20")}
    theirs = {
        "5": {"even": runs(0.3, 0.3, 0.3), "lucky on c": runs(0.2, 0.2, 0.8)},
        "20": {"even": runs(0.7, 0.7, 0.7), "lucky on c": runs(0.2, 0.2, 0.8)},
        "any": {"supervised": runs(0.9, 0.9, 0.9)},
    }
    found = {k: (name, gap[0]) for k, (name, gap) in by_count(ours, theirs, list("abc")).items()}
    assert found == {"5": ("lucky on c", pytest.approx(0.1)), "20": ("even", pytest.approx(-0.2))}


def test_the_record_follows_from_those_that_ship(tiny):
    assert tiny("part_folds")["part_folds"] == su.teaching.recorded("part_folds").results


def test_the_default_method_is_the_one_that_the_record_chooses():
    chosen = CANDIDATES[su.teaching.recorded("part_folds").results["chosen on all"]]
    assert repr(su.default_method(7, 3)) == repr(chosen(7, random_state=3))
