"""Each change of the whole picture, on a model that reads just that, and on one that does not."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from sklearn.linear_model import LogisticRegression
from torch import nn

import ssccd_utils as su
from ssccd_utils.audit.checks import amounts

SIDE, LABELS = 64, np.arange(72) % 2


def jpeg(picture):
    picture.save(buffer := io.BytesIO(), "JPEG", quality=8)
    return Image.open(buffer)


def framed(picture):
    ImageDraw.Draw(picture).rectangle((0, 0, SIDE - 1, SIDE - 1), outline="black", width=4)
    return picture


def fringed(picture):
    red, green, _ = picture.split()
    return Image.merge("RGB", (red, green, ImageChops.offset(red, -2, 0)))


def fine(x):
    return x.diff(dim=3).abs().mean((1, 2, 3))


# What is done to the second class, and the number by which a model could tell.
SHORTCUTS = {
    "zoom": (
        lambda picture: picture.crop((12, 12, 52, 52)).resize((SIDE, SIDE)),
        lambda x: (x.mean(1) > 0.8).float().mean((1, 2)),
    ),
    "sharpness": (lambda picture: picture.filter(ImageFilter.BoxBlur(1)), fine),
    "sharpening": (lambda picture: picture.filter(ImageFilter.SHARPEN), fine),
    "compression": (jpeg, lambda x: fine(x[:, :1] - x[:, 2:])),
    "grain": (
        lambda picture: picture.resize((32, 32), 0).resize((SIDE, SIDE), 0),
        lambda x: x.diff(dim=3)[..., 1::2].abs().mean((1, 2, 3)) / (fine(x) + 0.01),
    ),
    "filter": (fringed, lambda x: ((x[:, 0] - 0.39) * (x[:, 2].roll(2, 2) - 0.39)).mean((1, 2))),
    "rim": (framed, lambda x: x[:, :, :3].mean((1, 2, 3))),
    "colour": (
        lambda picture: Image.blend(picture, Image.new("RGB", picture.size, "red"), 0.15),
        lambda x: (x[:, 0] - x[:, 1]).mean((1, 2)),
    ),
}


def pictures(change):
    """Noise with a bright bar, which lies in the first class and stands in the second."""
    rng, found = np.random.default_rng(0), []
    for label in LABELS:
        pixels = rng.integers(60, 140, (SIDE, SIDE, 3), dtype=np.uint8)
        y, x = rng.integers(18, 24, 2)
        pixels[y + 6 : y + 16, x : x + 22] = 250
        picture = Image.fromarray(pixels.transpose(1, 0, 2) if label else pixels)
        found.append(change(picture) if label else picture)
    return np.stack(found).transpose(0, 3, 1, 2)


def orientation(x):
    bright = (x.mean(1) > 0.72).float()
    return (bright.sum(1).amax(1) / bright.sum(2).amax(1).clamp(min=1)).clamp(min=0.1).log()


class Reads(nn.Module):
    """A logistic regression on one number of the picture."""

    def __init__(self, number, images):
        super().__init__()
        self.number, self.conv, self.fc = number, nn.Conv2d(3, 8, 8, 8), nn.Linear(1, 1)
        values = number(torch.tensor(images) / 255)[:, None].numpy()
        fit = LogisticRegression().fit(values / values.std(), LABELS)
        self.fc.weight.data[:], self.fc.bias.data[:] = (
            fit.coef_.item() / values.std().item(),
            fit.intercept_.item(),
        )

    def forward(self, x):
        return self.fc((self.number(x) + 1e-2 * self.conv(x).mean((1, 2, 3)))[:, None])


def checks(number, images, **options):
    network = su.Network(Reads(number, images), "conv", size=SIDE, mean=0, std=1)
    method = su.KMeans(2, random_state=0)
    return su.explain(network, images, labels=LABELS, method=method, verbose=False, **options)


@pytest.mark.parametrize("name", SHORTCUTS)
def test_an_alarm_is_about_the_model_and_not_about_the_pictures(name, tmp_path):
    change, number = SHORTCUTS[name]
    guilty, sound = (checks(own, pictures(change)) for own in (number, orientation))
    assert (name, 1) in [(check.name, check.toward) for check in guilty.checks if check.alarm]
    assert f"Alarm:</span> {name}" in guilty.report(tmp_path / "a.html").read_text("utf-8")
    assert (sound.predictions == sound.labels).all()
    assert [(check.name, check.alarm) for check in sound.checks] == [(n, False) for n in SHORTCUTS]


@pytest.mark.parametrize("name", ["sharpness", "sharpening"])
def test_the_plain_class_does_not_show_a_change_whatever_the_layer_reads(name, monkeypatch):
    monkeypatch.setattr("ssccd_utils.audit.checks.amounts", lambda *_: {0: 1, 1: 1})
    monkeypatch.setattr("ssccd_utils.audit.checks.worth_listing", list)
    result = checks(fine, pictures(SHORTCUTS[name][0]))
    shown = {(check.name, check.toward) for check in result.checks if check.shown}
    (opposite,) = {"sharpness", "sharpening"} - {name}
    assert (name, 1) in shown and not {(name, 0), (opposite, 1)} & shown


def test_amounts_are_the_shares_of_a_change_that_the_classes_already_have():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 4 * 2
    change, mixing = rng.normal(size=30), rng.normal(size=(30, 30)) * 0.2
    pooled = rng.normal(size=(2000, 30)) @ mixing + np.outer([0.7, 0.1, 0.1, 0.1] * 500, change)
    shifts = change + 0.1 * rng.normal(size=(40, 30))
    found = amounts(pooled, labels, shifts)
    assert found == pytest.approx({0: 0.6, 2: 0, 4: 0, 6: 0}, abs=0.03)
    units = rng.uniform(0.1, 10, 30)
    assert amounts(pooled * units, labels, shifts * units) == pytest.approx(found, abs=0.005)
    assert max(amounts(pooled, labels, 1e-3 * shifts).values()) < 0.1
    assert amounts(0 * pooled, labels, 0 * shifts) == dict.fromkeys(found, 0)


@pytest.mark.parametrize("noise, alarm", [(100, False), (0, True)])
def test_a_change_that_no_class_shows_must_stand_out_from_the_scores_own_spread(noise, alarm):
    def number(x):
        corner = x[..., :8, :8].mean((1, 2, 3)).clamp(0.36, 0.42) - 0.39
        low = (x[:, :, 42:].mean((1, 2, 3)).clamp(0.38, 0.5) - 0.44) * 15
        return low - 12 * (fine(x).clamp(max=0.15) - 0.1) + noise * corner

    def lowered(picture):
        return ImageChops.offset(picture.transpose(Image.Transpose.TRANSPOSE), 0, 20)

    result = checks(number, pictures(lowered))
    (blur,) = [check for check in result.checks if check.name == "sharpness"]
    assert blur.toward == 1 and blur.pull > 0.25 and blur.low > 0
    assert not blur.shown and blur.alarm == alarm


def test_a_slight_pull_is_an_alarm_if_the_class_shows_the_change(tmp_path):
    def number(x):
        return orientation(x) + (x[:, 0] - x[:, 1]).mean((1, 2))

    result = checks(number, pictures(SHORTCUTS["colour"][0]))
    colour = next(check for check in result.checks if (check.name, check.toward) == ("colour", 1))
    assert colour.alarm and colour.shown and colour.pull < 0.2
    assert "already stand out" in result.report(tmp_path / "a.html").read_text("utf-8")


def webp(picture):
    picture.save(buffer := io.BytesIO(), "WEBP", quality=0)
    return Image.open(buffer)


@pytest.mark.parametrize(
    "name, change",
    [
        ("sharpness", lambda picture: picture.filter(ImageFilter.BoxBlur((2, 0)))),
        ("sharpness", lambda picture: picture.filter(ImageFilter.BoxBlur((0, 2)))),
        ("compression", webp),
    ],
)
def test_a_class_shows_blur_and_compression_of_other_kinds_than_the_checks_own(name, change):
    result = checks(lambda x: fine(x) + fine(x.mT), pictures(change))
    assert (name, 1) in [(check.name, check.toward) for check in result.checks if check.shown]


def test_what_moves_the_second_opinion_too_raises_no_alarm():
    class Redness:
        def texts(self, phrases):
            return np.array([[1.0 * ("ripe" in phrase)] for phrase in phrases])

        def pictures(self, images):
            cells = (images[:, 0] / 255 - images[:, 1] / 255)[:, ::8, ::8, None]
            return cells.mean(axis=(1, 2)), cells

    change, number = SHORTCUTS["colour"]
    result = checks(
        number, pictures(change), class_names=["green", "ripe"], second_opinion=Redness()
    )
    (colour,) = [check for check in result.checks if check.name == "colour"]
    assert colour.pull > 0.8 and colour.opinion == pytest.approx(1, abs=0.2) and not colour.alarm


def test_a_second_opinion_that_reads_blur_too_does_not_clear_it():
    class Softness:
        def texts(self, phrases):
            return np.array([[1.0 * ("soft" in phrase)] for phrase in phrases])

        def pictures(self, images):
            wholes = -fine(torch.tensor(images) / 255).numpy()[:, None]
            return wholes, np.tile(wholes[:, None, None], (1, 8, 8, 1))

    change, number = SHORTCUTS["sharpness"]
    options = {"class_names": ["sharp", "soft"], "second_opinion": Softness()}
    result = checks(number, pictures(change), **options)
    assert ("sharpness", 1) in [
        (check.name, check.toward) for check in result.checks if check.alarm
    ]


def test_rounding_to_eight_bits_is_not_counted_as_part_of_a_change(monkeypatch):
    def standardise(picture):
        x = torch.tensor(np.array(picture)).permute(2, 0, 1).float()
        return (x - x.mean()) / x.std()

    def number(x):
        """The height of the bar in each picture's own units, which 8 bits hold only roughly."""
        return (x.mean(1) > 2).float().sum(1).amax(1) + 50 * x.amax((1, 2, 3))

    images, nothing = pictures(lambda picture: picture), (lambda x: x, lambda _: np.zeros(1))
    inputs = torch.stack([standardise(image.transpose(1, 2, 0)) for image in images])
    monkeypatch.setattr("ssccd_utils.audit.checks.CHANGES", {"zoom": nothing})
    network = su.Network(Reads(number, 255 * inputs.numpy()), "conv", transform=standardise)
    method = su.KMeans(2, random_state=0)
    (check,) = su.explain(network, images, labels=LABELS, method=method, verbose=False).checks
    assert (check.low, check.pull, check.high) == pytest.approx((0, 0, 0), abs=1e-5)
