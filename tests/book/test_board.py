"""The board of the audit game, on its own in Chromium."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import ssccd_utils as su
from ssccd_utils.display import output

pytestmark = pytest.mark.browser
TYPED = "<img src=x onerror=\"document.title='ran'\"> $x$ &lt; " + 3 * "a_word_with_no_space_in_it"
TRUTH = [(True, "It reads the stamp."), (False, TYPED), (True, "It reads the snow.")]


def rounds():
    def card(side):
        figure = plt.figure(figsize=(3.7, 1))
        figure.add_axes((0, 0, 1, 1)).imshow(np.random.default_rng(0).random((side, side, 3)))
        return figure, TYPED

    return [("Accuracy", [TYPED], ["99%", TYPED, "98%"]), (TYPED, [], list(map(card, (1, 9, 80))))]


@pytest.fixture
def board(monkeypatch):
    shown = []
    monkeypatch.setattr(output, "in_notebook", lambda: True)
    monkeypatch.setattr(output, "display", lambda data, raw: shown.append(data["text/html"]))
    su.display.audit_board(rounds(), TRUTH)
    return f"<!DOCTYPE html>{shown[0]}"


@pytest.fixture
def page(headless):
    """A phone's tab that fails the test on a script error or a request."""
    tab, faults = headless.new_page(viewport={"width": 360, "height": 700}, offline=True), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda r: re.match("data:|file:.*html$", r.url) or faults.append(r.url))
    yield tab
    tab.close()
    assert not faults


def play(board, number, verdicts):
    for name, verdict in zip("ABC", verdicts, strict=False):
        board.locator(f"[name={name}{number}][value={verdict}]").check()
    board.get_by_role("button", name=f"Submit round {number}").click()


def test_each_round_waits_for_the_one_before_and_is_scored(page, board):
    page.set_content(board)
    play(page, 1, "FF")
    expect(page.get_by_text("Model C has no verdict yet.")).to_be_visible()
    expect(page.locator("img:visible")).to_have_count(0)
    play(page, 1, "FFS")
    expect(page.locator("img:visible")).to_have_count(3)
    expect(page.locator("[name=A1]").first).to_be_disabled()
    expect(page.get_by_text("It reads the stamp.")).to_be_hidden()
    play(page, 2, "FSF")
    assert page.locator(".ssccd-end output").all_inner_texts() == [
        "1 of 3 right. You caught 1 of 2 flawed models, and accused 1 of 1 sound ones.",
        "3 of 3 right. You caught 2 of 2 flawed models, and accused 0 of 1 sound ones.",
    ]
    marks = page.locator(".ssccd-marks").nth(1).inner_text().strip()
    assert marks == "Round 1: you said flawed ✗\nRound 2: you said sound ✓"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.inner_text("form").count(TYPED) == 5 and page.title() != "ran"


def test_it_plays_by_keyboard_and_leaves_shortcuts_to_the_notebook(page, board):
    page.set_content(board)
    page.evaluate("heard = []; document.addEventListener('keydown', e => heard.push(e.key))")
    ring = "parseFloat(getComputedStyle(document.activeElement).outlineWidth)"
    for _ in range(2):
        for key in ("ArrowRight", "Space", "ArrowRight", "Enter"):
            page.keyboard.press("Tab")
            assert page.evaluate(ring) >= 2
            page.keyboard.press("Control+s")
            page.keyboard.press(key)
    expect(page.get_by_text("The truth, and your score")).to_be_focused()
    expect(page.get_by_text("3 of 3 right.")).to_have_count(2)
    assert set(page.evaluate("heard")) == {"Tab", "Control", "s"}


def test_two_boards_on_a_page_keep_apart(page, board):
    page.set_content(2 * board)
    first, second = page.locator("form").all()
    play(first, 1, "FFF")
    play(second, 1, "S")
    expect(first.locator(":checked")).to_have_count(3)
    expect(second.locator("img:visible")).to_have_count(0)


def test_paper_has_every_round_and_the_truth_overleaf(page, board):
    page.set_content(board)
    first, *_, last = (sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages)
    assert "Round 2 of 2" in first and "Submit" not in first and "reads the stamp" not in first
    assert "reads the stamp" in last


def test_a_page_to_hand_out_ends_with_the_verdicts_and_holds_no_answers(page, tmp_path):
    path = tmp_path / "game.html"
    su.display.audit_board(rounds(), path=path)
    source = path.read_text("utf-8")
    assert "truth" not in source
    assert len({len(data) for data in re.findall(r'base64,([^"]+)', source)}) == 1
    page.goto(path.as_uri())
    play(page, 1, "SSF")
    play(page, 2, "FSF")
    assert page.locator(".ssccd-end output").all_inner_texts() == ["SSF", "FSF"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
