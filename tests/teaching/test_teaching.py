import json
import sys

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup
from scipy import sparse

import ssccd_utils as su
from benchmarks.shared.records import record
from ssccd_utils.teaching import WrongAnswer, check, checks, compare, records


@pytest.fixture
def doubling(monkeypatch):
    def test(answer):
        compare(answer(np.array([1.0, -2.0])), [2, -4], mistakes={"Keep the sign.": [2, 4]})

    monkeypatch.setitem(checks._CHECKS, "doubling", test)


def stub(x):
    raise NotImplementedError


def broken(x):
    return x[5]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (stub, "not attempted yet"),
        (None, "not attempted yet"),
        (..., "not attempted yet"),
        (lambda x: 2 * abs(x), "Keep the sign"),
        (lambda x: None, "`return` missing"),
        (lambda x: 2 * x[:, None], "shape (2, 1)"),
        (lambda x: [2, np.nan], "NaN"),
        (lambda x: [2, 5], "At index [1]: got 5, expected -4"),
        (lambda x: "four", "not a str"),
        (broken, "return x[5]"),
    ],
)
def test_a_wrong_answer_is_explained_and_raises_only_when_strict(doubling, capsys, answer, words):
    check("doubling", answer)
    assert words in capsys.readouterr().out
    with pytest.raises(WrongAnswer) as raised:
        check("doubling", answer, strict=True)
    assert words in str(raised.value)


@pytest.mark.parametrize("form", [np.float32, list, tuple, torch.tensor])
def test_equivalent_answers_pass(doubling, capsys, form):
    check("doubling", lambda x: form(2 * x), strict=True)
    assert "correct" in capsys.readouterr().out


def test_a_mistyped_name_gets_a_suggestion(doubling):
    with pytest.raises(ValueError, match="'doubling'"):
        check("doublign", abs)


def test_two_chapters_cannot_share_a_name(doubling):
    with pytest.raises(ValueError, match="already taken"):
        su.teaching.exercise("doubling")(json.loads)


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ((np.eye(2), 3), [np.eye(2), 3.0], (np.eye(2), 4)),
        ((1, 2), np.array([1, 2]), (1, 2, 3)),
        ({0, 2}, torch.tensor([2, 0]), [0, 1]),
        (np.eye(2), sparse.eye(2), np.ones(2)),
        (True, np.True_, False),
        (np.nan, float("nan"), 0.0),
        ("keep", "keep", "drop"),
    ],
)
def test_compare_tells_right_from_wrong(expected, right, wrong):
    compare(right, expected)
    with pytest.raises(WrongAnswer):
        compare(wrong, expected)


def test_a_quiz_marks_one_option_and_shows_text_as_typed(monkeypatch):
    shown = []
    monkeypatch.setattr(su.display.output, "in_notebook", lambda: True)
    monkeypatch.setattr(su.display.output, "display", lambda bundle, raw: shown.append(bundle))
    su.teaching.quiz("Is <b>$1 & $2?", {"<i>no": "a < b", "yes": "because"}, answer=1)
    page = BeautifulSoup(shown[0]["text/html"], "html.parser")
    assert page.p.text == "Is <b>$1 & $2?"
    options = [(fold.summary.text, fold.p.text) for fold in page.select("details")]
    assert options == [("(a) <i>no", "✗ No. a < b"), ("(b) yes", "✓ Right. because")]


@pytest.mark.parametrize(
    ("options", "answer"), [({"a": "x"}, 0), ({"a": "x", "b": "y"}, 2), ({"a": "x", "b": ""}, 0)]
)
def test_a_malformed_quiz_is_refused(options, answer):
    with pytest.raises(ValueError, match="option|answer"):
        su.teaching.quiz("?", options, answer)


def test_the_scale_comes_from_the_cell_unless_a_build_sets_it(monkeypatch, capsys):
    monkeypatch.setattr(su.display, "use_style", lambda: None)
    monkeypatch.delenv("SSCCD_SCALE", raising=False)
    assert su.teaching.setup("quick").pick(1, 2) == 1
    assert su.teaching.setup("full").pick(1, 2) == 2
    with pytest.raises(ValueError, match="'quick', 'full'"):
        su.teaching.setup("fast")
    with pytest.warns(UserWarning, match="written for ssccd_utils 0.1"):
        su.teaching.setup(edition="0.1")
    monkeypatch.setenv("SSCCD_SCALE", "full")
    assert su.teaching.setup("quick").scale == "full"
    assert "full scale" in capsys.readouterr().out


def test_text_stays_as_typed_until_a_chapter_is_set_up(monkeypatch, capsys):
    monkeypatch.setattr(su.display, "use_style", lambda: None)
    monkeypatch.setattr(su.display.output, "in_book", False)
    su.display.say("batch -0: -0.00")
    su.teaching.setup()
    su.display.say("batch -0: -0.00")
    before, *_, after = capsys.readouterr().out.splitlines()
    assert (before, after) == ("batch -0: -0.00", "batch -0: 0.00")


@pytest.mark.parametrize(
    "kind", ["cpu", *(pytest.param(k, marks=getattr(pytest.mark, k)) for k in ("cuda", "mps"))]
)
def test_setup_chooses_the_gpu_and_keeps_float32_precision(monkeypatch, kind):
    monkeypatch.setattr(su.display, "use_style", lambda: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert su.teaching.setup().device.type == kind
    assert torch.backends.cudnn.allow_tf32 == (kind != "cuda")


def test_a_record_is_rounded_and_read_back_without_local_paths(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/a/speed/trial.py", f"--root={tmp_path}/cars", "-n3"])
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    results = {"third": np.array([[1 / 3, 1e-9 / 3]]), 5: np.int64(123456), "names": ["a b"]}
    record("trial", results, data="Two numbers.", folder=tmp_path)
    run = su.teaching.recorded("trial")
    assert run.results == {"third": [[0.3333, 3.333e-10]], "5": 123456, "names": ["a b"]}
    assert run.command == "python -m benchmarks.speed.trial --root=cars -n3"
    assert all(part in run.note for part in (run.command, "Two numbers", run.hardware))
    with pytest.raises(ValueError, match="'trial'"):
        su.teaching.recorded("trail")
