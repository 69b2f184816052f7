import dataclasses

import numpy as np
import pytest

from benchmarks.beyond import _cases, shortcuts
from benchmarks.shared.planting import SHORTCUTS, plant


@pytest.mark.parametrize("kind", SHORTCUTS)
def test_a_shortcut_varies_and_touches_only_its_pictures(kind):
    rng = np.random.default_rng(0)
    noise = np.repeat(rng.binomial(255, 0.5, (1, 3, 224, 224)).astype(np.uint8), 3, axis=0)
    planted = plant(noise, [0, 2], kind, rng)
    assert (planted != noise).any(axis=(1, 2, 3)).tolist() == [True, False, True]
    assert (planted[0] != planted[2]).any() and (noise == noise[1]).all()


@pytest.mark.parametrize("kind, value", [("corners", 0), ("margins", 255)])
def test_corners_and_margins_are_drawn_at_the_rim(kind, value):
    (drawn,) = _cases.draw(np.full((1, 3, 224, 224), 99, np.uint8), kind, np.random.default_rng(0))
    assert (drawn[:, ::223, ::223] == value).all() and (drawn[:, 60:160, 60:160] == 99).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tiny_run(tiny, monkeypatch):
    case = dataclasses.replace(_cases.CASES["planted, first"], planted=("logo",), train=5, shown=8)
    monkeypatch.setitem(_cases.CASES, "planted, first", case)
    monkeypatch.setattr(shortcuts, "USED", -np.inf)
    monkeypatch.setattr(shortcuts, "POOLED", {})
    monkeypatch.setattr(shortcuts, "CASES", {"planted, first": case})
    results = tiny("shortcuts", "--seeds 2 --judge=")["shortcuts"]
    first, second = results["models"]["planted, first"]["shortcuts"]["logo"]["rises"]
    assert first != second
    assert (
        results["halves"]["tuning"]["found"]["of"]
        == results["models"]["planted, first"]["seeds"]
        == 2
    )


def test_hiding_a_pictures_own_class_is_no_rise_over_the_bystanders():
    labels, hidden = np.array([1, 2]), np.array([[0.0, -3, 0, 0], [0, 0, -5, 0]])
    assert shortcuts.contrast(hidden)[:, 0].mean() == pytest.approx(4 / 3)
    assert shortcuts.over_bystanders(hidden, labels, 0).tolist() == [0, 0]
    assert shortcuts.over_bystanders(hidden + [2, 0, 0, 1], labels, 0).tolist() == [1.5, 1.5]
    assert shortcuts.over_bystanders(hidden[:1, :2], labels[:1], 0).tolist() == [3]


def test_a_flag_is_a_hit_where_the_shortcut_is_used_and_a_false_alarm_where_it_is_not():
    rows = [(1, 1, []), (1, 4, []), (1, 0, ["rim"]), (1, 0, []), (0.1, 2, []), (0, 0, [])]
    found = shortcuts.score(
        [{"kind": "sky", "rise": r, "place": p, "alarm": a, "sure": p == 1} for r, p, a in rows]
    )
    counts = {name: (rate["count"], rate["of"]) for name, rate in found.items() if name != "rise"}
    assert counts["found"] == (2, 4) and counts["by a suspect"] == counts["by an alarm"] == (1, 4)
    assert counts["flagged, though unused"] == counts["sure"] == (1, 2)
    assert counts["at any place"] == (3, 4) and counts["without the rim for backgrounds"] == (1, 4)
    named = shortcuts.score([{"kind": "sky", "rise": 1, "place": 0, "alarm": ["rim", "sky"]}])
    assert named["without the rim for backgrounds"]["count"] == 1
    spread = shortcuts.score(
        [{"kind": k, "rise": 1, "place": 1, "alarm": [], "sure": True} for k in ("blur", "logo")]
    )
    assert (spread["found"]["count"], spread["by alarms for spread-out kinds"]["count"]) == (2, 1)


def test_a_half_adds_up_its_own_models():
    def model(name, *places):
        rows = [
            {"kind": "logo", "class": "dog", "rise": 1, "place": p, "alarm": [], "sure": False}
            for p in places
        ]
        flags = {"accuracy": 1, "suspects": 1, "sure": 0, "unjudged": 0, "alarms": []}
        return shortcuts.summary(_cases.CASES[name], [flags | {"shortcuts": [r]} for r in rows])

    last = next(name for name, case in _cases.CASES.items() if case.half == "final")
    places = {last: (0, 2), "planted, second": (1, 0, 5), "planted, first": (1, 3)}
    card = shortcuts.scorecard({name: model(name, *own) for name, own in places.items()})
    assert list(card["models"]) == list(places)[::-1]
    assert card["halves"]["tuning"]["found"] == shortcuts.rate([1, 0, 0, 1, 1])
    assert card["halves"]["final"]["found"] == shortcuts.rate([0, 1])
