import matplotlib.pyplot as plt
import numpy as np
import pytest

import ssccd_utils as su
from ssccd_utils.display import explorer, output, sliders

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (5, 3, 8, 8), dtype=np.uint8)
FEATURES, RELEVANCE = RNG.normal(size=(5, 3, 3, 4)), RNG.normal(size=(5, 2))


@pytest.fixture
def concepts():
    return su.PCA(2).fit(FEATURES)


@pytest.fixture
def shown(monkeypatch, empty_cache):
    items = []
    monkeypatch.setattr(sliders, "in_notebook", lambda: True)
    for module in (explorer, output):
        monkeypatch.setattr(module, "in_notebook", lambda: True)
        monkeypatch.setattr(module, "display", lambda item, **options: items.append(item))
    return items


def test_controls_change_the_picture_and_name_the_concept(concepts, shown, monkeypatch):
    monkeypatch.delenv("SSCCD_STATIC", raising=False)
    su.display.explore(concepts, IMAGES, FEATURES, RELEVANCE, per_page=1)
    controls, picture, boxes = shown[-1].children
    (concept, order, style, page), names = controls.children, boxes.children
    steps = [(concept, 1), (page, 2), (style, "heat"), (order, "farthest first")]
    for control, value in [*steps, (names[1], "<b>&$^$")]:
        before, control.value = picture.value, value
        assert picture.value != before
    assert page.value == 1 and "<b>" not in picture.value
    # A name that arrives after the reader has moved on still goes to its own concept.
    names[0].value, concept.value = "late", 0
    assert concepts.names_ == [name.value for name in names] == ["late", "<b>&$^$"]


def opened(concepts, shown):
    """A new explorer's list of concepts, its picture and its boxes for names."""
    su.display.explore(concepts, IMAGES, FEATURES, per_page=1)
    controls, picture, boxes = shown[-1].children
    return controls.children[0], picture, boxes.children


@pytest.mark.filterwarnings("error:Glyph")
def test_names_are_listed_and_shown_in_any_script_and_none_is_empty(concepts, shown):
    concept, picture, names = opened(concepts, shown)
    concept.value, names[1].value = 1, " 车轮 "
    assert concept.get_state()["_options_labels"] == ("0", "1: 车轮") and concept.value == 1
    assert "<strong>车轮</strong>" in picture.value
    names[1].value = " "
    assert concepts.names_ == ["concept 0", "concept 1"]


def test_names_come_back_for_the_same_concepts_alone(concepts, shown, empty_cache):
    opened(concepts, shown)[2][1].value = "it's a wheel"
    line = shown[-1]["text/plain"].partition(": ")[2]
    assert eval(line, {"concepts": su.PCA(2).fit(FEATURES)}).names_ == concepts.names_
    again, other = su.PCA(2).fit(FEATURES), su.PCA(2).fit(FEATURES[:3])
    named = su.PCA(2).fit(FEATURES).rename({1: "from code"})
    found = [opened(each, shown)[2][1].value for each in (again, other, named)]
    assert found == ["it's a wheel", "concept 1", "from code"] and again.names_ == concepts.names_
    next(empty_cache.glob("names/*")).write_text("[damaged")
    assert opened(su.PCA(2).fit(FEATURES), shown)[2][1].value == "concept 1"


def test_all_pages_share_one_heat_scale():
    features = np.zeros((2, 8, 8, 2))
    features[..., 1], features[:, 2:6, 2:6, 0] = 1e-3, np.reshape([8, 2], (2, 1, 1))
    concepts, grey = su.NMF(1, random_state=0).fit(features), np.full((2, 3, 8, 8), 0.5)
    pages = explorer._Pages(su.ConceptMaps(concepts, grey, features), None, 1, "heat")
    figures = [pages.draw(0, "as given", page) for page in (0, 1)]
    strong, faint = (np.ptp(f.axes[0].images[0].get_array()[112, 112]) for f in figures)
    plt.close("all")
    assert faint == pytest.approx(strong / 4, abs=2)


def test_pages_follow_the_order_and_the_last_is_full(concepts):
    pages = explorer._Pages(su.ConceptMaps(concepts, IMAGES, FEATURES), RELEVANCE, 2, "heat")
    figure = pages.draw(1, "most relevant first", pages.count - 1)
    titles = [axes.get_title().split(":")[0] for axes in figure.axes]
    plt.close(figure)
    assert titles == [f"picture {row}" for row in np.argsort(-RELEVANCE[:, 1])[-2:]]


def test_a_relevance_that_rounds_to_zero_has_no_minus_sign(concepts):
    faint = np.full((5, 2), -1e-4)
    pages = explorer._Pages(su.ConceptMaps(concepts, IMAGES, FEATURES), faint, 1, "heat")
    figure = pages.draw(0, "as given", 0)
    plt.close(figure)
    assert figure.axes[0].get_title() == "picture 0: 0.00"
    assert figure.texts[0].get_text().startswith("Mean relevance 0.00")


def test_a_static_page_gets_a_frame_for_each_concept(concepts, shown, monkeypatch):
    monkeypatch.setenv("SSCCD_STATIC", "1")
    su.display.explore(concepts.rename({1: "车轮"}), IMAGES, FEATURES, per_page=1)
    assert (
        shown[0]["text/html"].count("<img") == 2 and ">concept = 1: 车轮<" in shown[0]["text/html"]
    )


def test_mismatched_arguments_are_refused(concepts):
    with pytest.raises(ValueError, match="5 maps for 4 images"):
        su.display.explore(concepts, IMAGES[:4], FEATURES)
    with pytest.raises(ValueError, match=r"relevance must have shape \(5, 2\)"):
        su.display.explore(concepts, IMAGES, FEATURES, RELEVANCE.T)
