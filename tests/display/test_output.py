import base64
import io
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from PIL import Image

from ssccd_utils import display
from ssccd_utils.display import output, sliders

NAME = '<b>R&D</b> "$5" or $6 \\(x\\)'


class Page(HTMLParser):
    """The elements and the runs of text that a browser would find."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def find(self, tag):
        return [attrs for name, attrs in self.elements if name == tag]

    def shows_as_typed(self, text):
        pairs_dollars = any(run.count("$") > 1 for run in self.texts)
        return text in "".join(self.texts) and not self.find("b") and not pairs_dollars


@pytest.fixture
def sent(monkeypatch):
    """What a notebook would be sent."""
    items = []
    for module in (output, sliders):
        monkeypatch.setattr(module, "in_notebook", lambda: True)
    monkeypatch.setattr(output, "display", lambda item, **_: items.append(item))
    return items


def swatch(grey):
    figure = plt.figure(figsize=(0.4, 0.4))
    figure.add_artist(plt.Rectangle((0, 0), 1, 1, color=str(grey)))
    return figure


def centre(image):
    picture = Image.open(io.BytesIO(base64.b64decode(image["src"].split(",")[1])))
    return picture.getpixel((picture.width // 2, picture.height // 2))[0]


def test_show_sends_alt_text_and_closes(sent):
    figure = swatch(0)
    display.show(figure, alt=NAME)
    (image,) = Page(sent[0]["text/html"]).find("img")
    assert image["alt"] == NAME and centre(image) == 0 and "image/png" in sent[0]
    assert not plt.fignum_exists(figure.number)


def test_photographs_go_as_jpeg(sent):
    display.show(display.plot_images(np.zeros((1, 3, 8, 8), np.uint8)), alt="Black.")
    assert Image.open(io.BytesIO(base64.b64decode(sent[0]["image/jpeg"]))).format == "JPEG"


def test_outside_a_notebook_everything_prints(capsys):
    display.show(swatch(0), alt="A square.")
    display.slider(swatch, [0, 1], "grey", alt="Squares.", start=1)
    display.say("Five **concepts**.")
    display.table({"a": [1, 0.5], "b": [1e-9, np.nan]}, columns=["x", "y"])
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ["[Figure:", "A", "square.]"],
        ["[Figure:", "Squares.", "(grey", "=", "1)]"],
        ["Five", "**concepts**."],
        ["x", "y"],
        ["a", "1", "0.500"],
        ["b", "1.0e-09", "undefined"],
    ]


def test_a_slider_carries_its_frames_and_needs_no_kernel(sent):
    display.slider(swatch, [0, 0.2, 0.4, 1], NAME, alt="Squares.", start=1)
    page = Page(sent[0]["text/html"])
    assert [centre(image) for image in page.find("img")] == [0, 51, 102, 255]
    frames = [div for div in page.find("div") if "ssccd-frame" in div["class"]]
    assert [frame["style"] == "display:block" for frame in frames] == [False, True, False, False]
    (control,) = page.find("input")
    assert (control["max"], control["value"], control["aria-label"]) == ("3", "1", NAME)
    assert page.shows_as_typed(f"{NAME} = 0.2")


@pytest.mark.parametrize(
    "values, options, expected",
    [
        (range(4), {}, [0, 1, 2, 3]),
        (range(7), {"start": 1}, [0, 1, 3, 6]),
        ("abcde", {}, [0, 1, 2, 3, 4]),
        (np.linspace(0, 1, 11), {"discussed": [0.3, 1]}, [3, 10]),
    ],
)
def test_the_frames_that_go_on_paper(sent, values, options, expected):
    display.slider(lambda value: swatch(0), values, "n", "Squares.", **options)
    frames = [d for d in Page(sent[0]["text/html"]).find("div") if "ssccd-frame" in d["class"]]
    assert [i for i, frame in enumerate(frames) if "ssccd-printed" in frame["class"]] == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda caption: display.show(swatch(0), "A square.", caption=caption),
        lambda caption: display.slider(swatch, [0], "grey", "Squares.", caption=caption),
        lambda caption: display.where_we_are("maps", caption=caption),
    ],
)
def test_a_caption_shows_as_typed_and_backticks_mark_code(sent, call):
    call(f"{NAME}, from `a < b`.")
    call(None)
    page = Page(sent[0]["text/html"].partition("<figcaption")[2])
    assert page.shows_as_typed(f"{NAME}, from a < b.") and page.find("code")
    assert "<figcaption" not in sent[1]["text/html"]


def test_the_diagram_lights_the_steps_named(sent):
    display.where_we_are("maps", "layer")
    steps = [d for d in Page(sent[0]["text/html"]).find("div") if d.get("role") == "listitem"]
    assert [i for i, step in enumerate(steps) if "aria-current" in step] == [1, 4]
    assert sent[0]["text/plain"].startswith("picture → [layer] → activations → concepts")
    assert "activations" in Page(sent[0]["text/html"]).texts


ZEROS = "-0.00 (−0.000 to 0.01), -0% and -0.0."
KEPT = ["-0.001, −0.5 and -0.0e-3", "1.0e-09 in run-0", "f(x)-0.0", "batch -0, T-0", "a -0.0.png"]


@pytest.mark.parametrize(
    "in_book, text, shown",
    [
        (True, ZEROS, "0.00 (0.000 to 0.01), 0% and 0.0."),
        *[(True, kept, kept) for kept in KEPT],
        *[(False, kept, kept) for kept in [ZEROS, *KEPT]],
    ],
)
def test_only_the_books_rounded_zeros_lose_their_sign(sent, monkeypatch, in_book, text, shown):
    monkeypatch.setattr(output, "in_book", in_book)
    display.table([[text]])
    display.say(text)
    figure = display.plot_images(np.zeros((1, 3, 8, 8), np.uint8), [text])
    display.show(figure, "Black.", caption=text)
    assert sent[0]["text/plain"] == sent[1]["text/markdown"] == shown
    assert f">{shown}</figcaption>" in sent[2]["text/html"]
    assert figure.axes[0].get_title().split() == shown.split()


def test_a_negative_zero_has_no_minus_sign(sent, monkeypatch):
    monkeypatch.setattr(output, "in_book", False)
    display.table([[-0.0, -0.5]], digits=0)
    display.slider(lambda value: swatch(0), [-0.0], "n", "Squares.")
    assert sent[0]["text/plain"].split() == ["0", "0"] and "n = 0<" in sent[1]["text/html"]


def test_an_indented_paragraph_is_not_taken_for_code(sent):
    display.say("""
        One.

        Two.""")
    assert sent[0]["text/markdown"] == "One.\n\nTwo."


@pytest.mark.parametrize("place", ["rows", "columns", "index"])
def test_table_text_shows_as_typed(sent, place):
    display.table(**{"rows": [[1]], place: [[NAME]] if place == "rows" else [NAME]})
    assert Page(sent[0]["text/html"]).shows_as_typed(NAME)


def test_table_takes_dictionaries_and_tensors(sent):
    display.table([{"x": 1.0, "y": 2.0}, {"y": 4.0, "x": 3.0}])
    display.table(torch.tensor([[1.0, 2], [3, 4]]), columns="xy")
    assert sent[0] == sent[1]


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: display.show(swatch(0), alt=" "), "alt must be"),
        (lambda: display.show(None, alt="Nothing."), "Matplotlib Figure"),
        (lambda: display.slider(swatch, range(10**9), "n", "Squares."), "between 1 and 24"),
        (lambda: display.slider(swatch, [0, 1], "n", "Squares.", discussed=[2]), "of the values"),
        (lambda: display.show(swatch(0), "A square.", caption=3), "caption must be text"),
        (lambda: display.where_we_are("heat"), "features"),
        (lambda: display.table([[1, 2], [3]]), "one length"),
        (lambda: display.table([[1]], index="ab"), "2 labels for 1 rows"),
        (lambda: display.table([1, 2]), "list of rows"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_style_is_opaque_and_uses_the_palette():
    with plt.rc_context():
        plt.style.use("dark_background")
        display.use_style()
        figure, axes = plt.subplots()
        assert axes.plot([0, 1])[0].get_color() == display.COLORS[0]
        assert figure.get_facecolor() == axes.get_facecolor() == (1, 1, 1, 1)
        assert axes.set_title("x").get_color() == "black"
        plt.close(figure)
