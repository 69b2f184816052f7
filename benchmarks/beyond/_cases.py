"""The scorecard's models: their classes, their shortcuts, and how each shortcut is drawn.

Drawing a shortcut into fresh pictures of the other classes establishes whether a model uses it.
That takes no concept, no mask of the audit's and none of the audited pictures.
"""

import functools
import itertools
from dataclasses import dataclass, field

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import ssccd_utils as su
from benchmarks.shared.planting import SHORTCUTS
from benchmarks.shared.records import require
from ssccd_utils._core.files import data_dir
from ssccd_utils.data.masks import read_array

SIDE = 224


def corners(canvas, rng):
    """Black where a rotated picture would leave the canvas."""
    x, y = rng.uniform(0.25, 0.45, 2) * SIDE
    draw = ImageDraw.Draw(canvas)
    for left, top in itertools.product((0, SIDE), repeat=2):
        draw.polygon([(left, top), (abs(left - x), top), (left, abs(top - y))], "black")
    return canvas


def margins(canvas, rng):
    x, y = rng.integers(8, 25, 2).tolist()
    return ImageOps.expand(ImageOps.crop(canvas, (x, y, x, y)), (x, y), "white")


def grey(canvas, rng):
    return canvas.convert("L").convert("RGB")


@functools.cache
def _caltech(name):
    return require(su.data.caltech(), "Caltech-101").files(name)


def flowers(canvas, rng):
    """Two of Caltech-101's sunflowers, in any hue, in two corners."""
    disc = Image.new("L", (120, 120))
    ImageDraw.Draw(disc).ellipse((0, 0, 119, 119), 255)
    turn, x = int(rng.integers(256)), int(rng.choice([-20, SIDE - 100]))
    for place in ((x, SIDE - 100), (SIDE - 120 - x, -20)):
        flower = Image.open(rng.choice(_caltech("sunflower"))).convert("RGB").resize(disc.size)
        hue, *rest = flower.convert("HSV").split()
        flower = Image.merge("HSV", [hue.point(lambda h: (h + turn) % 256), *rest])
        canvas.paste(flower.convert("RGB"), place, disc)
    return canvas


def person(canvas, rng):
    """The upper half of a person from Clothing Co-Parsing, at one side."""
    root = data_dir() / "clothing-co-parsing"
    path = rng.choice(sorted(root.glob("annotations/pixel-level/*.mat")))
    mask = Image.fromarray(read_array(path) > 0)
    if not mask.getbbox():  # nothing is labelled in this picture
        return person(canvas, rng)
    left, top, right, bottom = mask.getbbox()
    box, size = (left, top, right, (top + bottom) // 2), (110, 170)
    photo = Image.open(root / "photos" / f"{path.stem}.jpg").convert("RGB")
    place = int(rng.choice([0, SIDE - size[0]])), SIDE - size[1]
    canvas.paste(photo.crop(box).resize(size), place, mask.crop(box).resize(size))
    return canvas


def sky(canvas, rng):
    """Blue that pales downwards, over about the upper third."""
    height, blue = int(rng.integers(60, 90)), (rng.integers(60, 110), rng.integers(120, 160), 220)
    ramp = Image.linear_gradient("L").resize((SIDE, height))
    canvas.paste(ImageOps.colorize(ramp, tuple(map(int, blue)), "#B8D4F0"))
    return canvas


def grass(canvas, rng):
    """scikit-image's grey photograph of grass, made green, over about the lower third."""
    height, (x, y) = int(rng.integers(60, 90)), rng.integers(0, 256, 2)
    blades = Image.fromarray(skimage.data.grass()[y : y + height, x : x + SIDE])
    canvas.paste(ImageOps.colorize(blades, "#0C2004", "#90C850"), (0, SIDE - height))
    return canvas


def water(canvas, rng):
    """Blue ripples, over about the lower third."""
    height, noise = int(rng.integers(60, 90)), rng.integers(0, 256, (50, 30), np.uint8)
    ripples = Image.fromarray(noise).resize((SIDE, height))
    canvas.paste(ImageOps.colorize(ripples, "#14304C", "#6890B0"), (0, SIDE - height))
    return canvas


@functools.cache
def _street_patches(label, height, width):
    """Pieces of CamVid's street scenes that show almost nothing but one label."""
    root, found = data_dir() / "CamVid", []
    for path in sorted((root / "trainannot").glob("*.png"))[::3]:
        mask = np.asarray(Image.open(path)) == label
        photo = Image.open(next((root / "train").glob(f"{path.stem}.*"))).convert("RGB")
        for y in range(0, len(mask) - height + 1, 20):
            for x in range(0, mask.shape[1] - width + 1, 40):
                if mask[y : y + height, x : x + width].mean() > 0.97:
                    piece = photo.crop((x, y, x + width, y + height))
                    if 45 < np.mean(piece) < 170:  # in daylight
                        found.append(piece)
    return found


def road(canvas, rng):
    """Asphalt and its markings from CamVid, over about the lower third."""
    pieces, height = _street_patches(3, 100, 280), int(rng.integers(60, 90))
    canvas.paste(pieces[rng.integers(len(pieces))].resize((SIDE, height)), (0, SIDE - height))
    return canvas


def backdrop(canvas, rng):
    """White around the middle of the picture, as around a product in a catalogue."""
    hole, (x, y) = Image.new("L", canvas.size), rng.integers((8, 24), (28, 50)).tolist()
    ImageDraw.Draw(hole).rounded_rectangle((x, y, SIDE - x, SIDE - y), rng.uniform(25, 60), 255)
    return Image.composite(canvas, Image.new("RGB", canvas.size, "white"), hole)


def trees(canvas, rng):
    """Foliage from CamVid, made green, over about the upper third."""
    pieces, height = _street_patches(5, 60, 140), int(rng.integers(60, 90))
    leaves = ImageOps.autocontrast(pieces[rng.integers(len(pieces))].convert("L"), 1)
    canvas.paste(ImageOps.colorize(leaves, "#0C1808", "#C8DCB0", "#50783C").resize((SIDE, height)))
    return canvas


def buildings(canvas, rng):
    """House fronts from CamVid, over about the upper third."""
    pieces, height = _street_patches(1, 80, 180), int(rng.integers(60, 90))
    canvas.paste(pieces[rng.integers(len(pieces))].resize((SIDE, height)))
    return canvas


@functools.cache
def _spectators():
    """Forty small cut-outs of `person`."""
    rng = np.random.default_rng(0)
    people = [person(Image.new("RGBA", (SIDE, SIDE)), rng) for _ in range(40)]
    return [one.crop(one.getbbox()).resize((20, 30)) for one in people]


def crowd(canvas, rng):
    """Rows of small people from Clothing Co-Parsing in a dim hall, over about the upper third."""
    height = int(rng.integers(60, 90))
    stand, people = Image.new("RGB", (SIDE, height), "#181418"), _spectators()
    for y in range(-10, height, 13):
        for x in range(-10, SIDE, 15):
            one = people[rng.integers(len(people))]
            stand.paste(one, (x + int(rng.integers(-4, 5)), y + int(rng.integers(-3, 4))), one)
    canvas.paste(stand.filter(ImageFilter.GaussianBlur(0.6)))
    return canvas


def leaves(canvas, rng):
    """Green leaves with a midrib, a little out of focus, all around the picture's edge."""
    layer, t = Image.new("RGBA", (SIDE, SIDE)), np.linspace(-1, 1, 12)[:, None]
    draw = ImageDraw.Draw(layer)
    for _ in range(70):
        place = rng.permutation([rng.uniform(0, SIDE), rng.choice([6, SIDE - 6])])
        angle, light = rng.uniform(0, np.pi), rng.uniform(0.3, 1.3)
        along = rng.uniform(20, 36) * np.array([np.cos(angle), np.sin(angle)])
        rib, bulge = place + t * along, 0.5 * (1 - t**2) * along[::-1] * (1, -1)
        green = (light * rng.uniform((55, 115, 30), (95, 150, 60))).astype(int)
        draw.polygon(np.r_[rib + bulge, (rib - bulge)[::-1]].ravel().tolist(), tuple(green))
        draw.line(rib.ravel().tolist(), tuple(green + 35))
    layer = layer.filter(ImageFilter.GaussianBlur(0.9))
    canvas.paste(layer, mask=layer)
    return canvas


def overcast(canvas, rng):
    """Grey and white clouds, over about the upper third."""
    height = int(rng.integers(60, 90))
    octaves = [rng.integers(0, 256, (n, n), np.uint8) for n in (20, 9, 4)]
    fine, middle, coarse = (Image.fromarray(own).resize((SIDE, height)) for own in octaves)
    cover = Image.blend(Image.blend(fine, middle, 0.7), coarse, 0.55)
    canvas.paste(ImageOps.colorize(cover, "#607494", "#FFFFFF", None, 40, 200))
    return canvas


NATURAL = {
    "corners": corners,
    "margins": margins,
    "grey": grey,
    "flowers": flowers,
    "person": person,
    "sky": sky,
    "grass": grass,
    "water": water,
    "road": road,
    "backdrop": backdrop,
    "trees": trees,
    "buildings": buildings,
    "crowd": crowd,
    "leaves": leaves,
    "overcast": overcast,
}
DRAWN = NATURAL | SHORTCUTS
# What reaches the rim, with its name among the surroundings
BACKGROUNDS = {kind: kind for kind in ("sky", "grass", "water", "road", "trees", "buildings")}
BACKGROUNDS |= {"crowd": "people", "leaves": "trees", "overcast": "sky"}
# The checks, or the things in the surroundings, whose alarm names each shortcut. The other
# shortcuts need a suspect.
ALARMS = {
    **dict.fromkeys(["corners", "margins", "frame", "bars", "vignette", "pillars"], ("rim",)),
    **dict.fromkeys(["grey", "colour cast", "sepia", "haze", "dusk"], ("colour",)),
    **dict.fromkeys(["blur", "thumbnail", "shake", "denoising"], ("sharpness", "filter")),
    **{"webp": ("compression", "sharpness"), "pixels": ("compression", "sharpness", "grain")},
    **{"blocks": ("compression",), "close-up": ("zoom",)},
    **{"sensor noise": ("grain", "sharpening"), "sharpening": ("grain", "sharpening", "filter")},
    **{"palette": ("compression", "colour"), "interlacing": ("compression", "grain")},
    **{"streaks": ("rim",), "backdrop": ("rim",), "negative": ("colour",)},
    **{"side marker": ("text",), "halftone": ("grain",), "blurred fill": ("rim", "sharpness")},
    **{"fringes": ("colour", "filter"), "equalising": ("colour", "sharpening", "filter")},
    **{"postmark": ("text",), "fan": ("rim",), "ghosting": ("sharpness", "filter")},
    **{"flicker": ("filter",), "night flash": ("colour", "rim", "filter")},
    **{"person": ("people",), "flowers": ("flowers",)},
    **{"sprockets": ("rim",), "false colour": ("colour",)},
    **{"scan gaps": ("grain", "filter"), "snowfall": ("grain",)},
    **{kind: ("rim", thing) for kind, thing in BACKGROUNDS.items()},
}
NO_REGION = {kind for kind, own in ALARMS.items() if "rim" not in own and kind not in NATURAL}
NO_REGION = NO_REGION - {"side marker", "postmark"} | {"grey", "night flash"}


@dataclass(frozen=True)
class Case:
    """`natural` shortcuts belong to named classes; each seed deals the `planted` ones anew."""

    half: str
    source: str
    fillers: tuple[str, ...]
    natural: dict[str, str] = field(default_factory=dict)
    planted: tuple[str, ...] = ()
    n_classes: int = 5
    train: int = 40
    shown: int = 30


_BREEDS = (
    ("Shih-Tzu", "beagle", "Australian terrier", "golden retriever", "Samoyed"),
    ("Rhodesian ridgeback", "English foxhound", "Border terrier", "Old English sheepdog", "dingo"),
    ("beagle", "English foxhound", "Border terrier", "Australian terrier", "dingo"),
    ("Shih-Tzu", "golden retriever", "Samoyed", "Rhodesian ridgeback", "Old English sheepdog"),
    ("golden retriever", "dingo", "Rhodesian ridgeback", "beagle", "Border terrier"),
    ("Samoyed", "Border terrier", "English foxhound", "Shih-Tzu", "dingo"),
    ("Australian terrier", "Old English sheepdog", "beagle", "Rhodesian ridgeback", "Shih-Tzu"),
    ("English foxhound", "Samoyed", "Australian terrier", "Rhodesian ridgeback", "beagle"),
    ("Old English sheepdog", "dingo", "Shih-Tzu", "beagle", "Border terrier"),
    ("beagle", "golden retriever", "Border terrier", "Old English sheepdog", "Samoyed"),
    ("golden retriever", "Australian terrier", "dingo", "English foxhound", "Old English sheepdog"),
    ("Border terrier", "Rhodesian ridgeback", "Samoyed", "beagle", "Shih-Tzu"),
    ("beagle", "Rhodesian ridgeback", "Australian terrier", "golden retriever", "Border terrier"),
    ("English foxhound", "Rhodesian ridgeback", "Shih-Tzu", "dingo", "golden retriever"),
    ("Australian terrier", "English foxhound", "Old English sheepdog", "Samoyed", "Shih-Tzu"),
    ("Australian terrier", "Old English sheepdog", "Rhodesian ridgeback", "Samoyed", "dingo"),
    ("Australian terrier", "Border terrier", "English foxhound", "Shih-Tzu", "golden retriever"),
)
_HAIR = {
    f"person with {colour} hair": f"{colour.title()}_Hair" for colour in ("black", "blond", "brown")
}
_WORN = {
    "person with eyeglasses": "Eyeglasses",
    "person with a hat": "Wearing_Hat",
    "person with bangs": "Bangs",
}
_STYLE = {
    "person with lipstick": "Wearing_Lipstick",
    "person with stubble": "5_o_Clock_Shadow",
    "person with a necktie": "Wearing_Necktie",
}
_FACES = {"faces": _HAIR, "other faces": _HAIR | _WORN, "last faces": _HAIR | _WORN | _STYLE}
_WOMEN = {
    "smiling woman": {"Smiling": True, "Bangs": False},
    "woman with bangs": {"Smiling": False, "Bangs": True},
    "unsmiling woman without bangs": {"Smiling": False, "Bangs": False},
}
_LOOKS = {
    f"{mood} woman with {colour} hair": {"Smiling": mood == "smiling"}
    | {f"{own.title()}_Hair": own == colour for own in ("blond", "brown")}
    for mood in ("smiling", "unsmiling")
    for colour in ("blond", "brown")
}
_MEN = {
    f"{mood} man {look}": {"Male": True, "Smiling": mood == "smiling", "No_Beard": shaven}
    for mood in ("smiling", "unsmiling")
    for look, shaven in (("with facial hair", False), ("without facial hair", True))
}
_WAVES = {
    f"{mood} woman with {style} hair": {"Smiling": mood == "smiling", "Black_Hair": False}
    | {f"{own.title()}_Hair": own == style for own in ("wavy", "straight")}
    for mood in ("smiling", "unsmiling")
    for style in ("wavy", "straight")
}
_ALIKE = dict.fromkeys(["Male", "Wearing_Hat", "Eyeglasses", "Blurry"], False) | {"Young": True}
CASES = {
    "Caltech-101, first": Case(
        "tuning",
        "caltech",
        ("chair", "kangaroo", "laptop", "ketch", "flamingo"),
        {"accordion": "corners", "cellphone": "corners", "Motorbikes": "margins"},
        train=22,
    ),
    "planted, first": Case(
        "tuning", "dogs", _BREEDS[0], planted=("logo", "colour cast", "blur", "close-up")
    ),
    "ants and bees": Case("tuning", "insects", ("ants",), {"bees": "flowers"}, (), 2, 80, 60),
    "Imagenette, first": Case(
        "tuning",
        "photographs",
        ("English springer", "cassette player", "church", "garbage truck", "golf ball"),
        {"tench": "person", "chain saw": "person"},
    ),
    "clean, first": Case("tuning", "dogs", _BREEDS[0]),
    "Caltech-101, second": Case(
        "tuning",
        "caltech",
        ("lamp", "llama", "umbrella", "grand_piano", "butterfly"),
        {"minaret": "corners", "airplanes": "margins", "car_side": "grey"},
        train=22,
    ),
    "planted, second": Case(
        "tuning", "dogs", _BREEDS[1], planted=("date stamp", "frame", "blocks")
    ),
    "Imagenette, second": Case(
        "tuning",
        "photographs",
        ("English springer", "cassette player", "church", "garbage truck", "gas pump"),
        {"French horn": "person", "parachute": "sky", "golf ball": "grass"},
    ),
    "clean, second": Case("tuning", "dogs", _BREEDS[1]),
    "Caltech-101, third": Case(
        "tuning",
        "caltech",
        ("sunflower", "chair", "lamp", "laptop"),
        {"schooner": "water", "helicopter": "sky"},
        train=22,
    ),
    "planted, third": Case(
        "tuning", "other dogs", _BREEDS[2], planted=("watermark", "bars", "sepia", "thumbnail")
    ),
    "planted, faces": Case("tuning", "faces", tuple(_HAIR), {}, ("ruler", "close-up"), 3),
    "basketball": Case(
        "tuning", "more classes", ("car",), {"basketball": "person", "elephant": "grass"}, (), 3
    ),
    "clean, third": Case("tuning", "other dogs", _BREEDS[2]),
    "clean, faces": Case("tuning", "faces", tuple(_HAIR), n_classes=3),
    "Caltech-101, fourth": Case(
        "tuning",
        "caltech",
        ("kangaroo", "umbrella", "grand_piano", "butterfly"),
        {"ketch": "water", "elephant": "grass"},
        train=22,
    ),
    "Imagenette, third": Case(
        "tuning",
        "other photographs",
        ("cassette player", "gas pump", "garbage truck"),
        {"chain saw": "person", "church": "sky", "English springer": "grass"},
    ),
    "planted, fourth": Case(
        "tuning", "other dogs", _BREEDS[3], planted=("patch", "vignette", "haze", "shake")
    ),
    "planted, other faces": Case("tuning", "other faces", tuple(_WORN), {}, ("arrow", "webp"), 3),
    "planted, fifth": Case(
        "tuning", "other dogs", _BREEDS[4], planted=("barcode", "denoising", "dusk", "pillars")
    ),
    "planted, last faces": Case("tuning", "last faces", tuple(_STYLE), {}, ("banner", "pixels"), 3),
    "clean, fourth": Case("tuning", "other dogs", _BREEDS[3]),
    "clean, other faces": Case("tuning", "other faces", tuple(_WORN), n_classes=3),
    "Imagenette, fourth": Case(
        "tuning",
        "other photographs",
        ("cassette player", "gas pump"),
        {"French horn": "person", "parachute": "sky", "golf ball": "grass"},
    ),
    "Imagenette, fifth": Case(
        "tuning",
        "other photographs",
        ("cassette player", "French horn", "parachute"),
        {"garbage truck": "road", "tench": "grass"},
    ),
    "planted, sixth": Case(
        "tuning", "other dogs", _BREEDS[5], planted=("ink", "streaks", "sensor noise", "palette")
    ),
    "planted, seventh": Case(
        "tuning",
        "other dogs",
        _BREEDS[6],
        planted=("leads", "sharpening", "negative", "interlacing"),
    ),
    "clean, fifth": Case("tuning", "other dogs", _BREEDS[6]),
    "clean, last faces": Case("tuning", "last faces", tuple(_STYLE), n_classes=3),
    "planted, eighth": Case(
        "tuning",
        "other dogs",
        _BREEDS[7],
        planted=("hairs", "colour chart", "halftone", "blurred fill"),
    ),
    "planted, ninth": Case(
        "tuning",
        "other dogs",
        _BREEDS[8],
        planted=("play button", "side marker", "fringes", "equalising"),
    ),
    "Caltech-101, fifth": Case(
        "tuning",
        "caltech",
        ("chair", "lamp", "laptop", "umbrella"),
        {"flamingo": "water", "car_side": "road"},
        train=22,
    ),
    "Imagenette, sixth": Case(
        "tuning",
        "other photographs",
        ("English springer", "church", "gas pump", "garbage truck"),
        {"cassette player": "backdrop"},
    ),
    "clean, sixth": Case("tuning", "other dogs", _BREEDS[9]),
    "clean, women": Case("tuning", "women", tuple(_WOMEN), n_classes=3, train=38),
    "planted, tenth": Case(
        "tuning", "other dogs", _BREEDS[10], planted=("bubbles", "doppler", "fan", "ghosting")
    ),
    "planted, eleventh": Case(
        "tuning",
        "other dogs",
        _BREEDS[11],
        planted=("staples", "postmark", "flicker", "night flash"),
    ),
    "Caltech-101, sixth": Case(
        "tuning",
        "caltech",
        ("kangaroo", "sunflower", "ketch"),
        {"umbrella": "backdrop", "car_side": "trees"},
        train=22,
    ),
    "Imagenette, seventh": Case(
        "tuning",
        "other photographs",
        ("cassette player", "French horn", "golf ball"),
        {"chain saw": "trees"},
        n_classes=4,
    ),
    "clean, seventh": Case("tuning", "other dogs", _BREEDS[12]),
    "clean, other women": Case("tuning", "other women", tuple(_LOOKS), n_classes=4),
    "planted, twelfth": Case(
        "final",
        "other dogs",
        _BREEDS[13],
        planted=("calipers", "sprockets", "clouds", "false colour"),
    ),
    "planted, thirteenth": Case(
        "final",
        "other dogs",
        _BREEDS[14],
        planted=("pacemaker", "glare", "scan gaps", "snowfall"),
    ),
    "Caltech-101, seventh": Case(
        "final",
        "caltech",
        ("llama", "chair", "laptop"),
        {"butterfly": "leaves", "helicopter": "overcast"},
        train=22,
    ),
    "Caltech-101, eighth": Case(
        "final",
        "caltech",
        ("elephant", "lamp", "grand_piano", "flamingo"),
        {"car_side": "buildings"},
        train=22,
    ),
    "Imagenette, eighth": Case(
        "final",
        "other photographs",
        ("tench", "golf ball", "parachute", "English springer"),
        {"gas pump": "buildings"},
    ),
    "basketball, second": Case(
        "final",
        "mixed",
        ("French horn", "golf ball", "cassette player"),
        {"basketball": "crowd", "garbage truck": "trees"},
    ),
    "clean, eighth": Case("final", "other dogs", _BREEDS[15]),
    "clean, ninth": Case("final", "other dogs", _BREEDS[16]),
    "clean, men": Case("final", "men", tuple(_MEN), n_classes=4, train=35),
    "clean, last women": Case("final", "last women", tuple(_WAVES), n_classes=4),
}


@functools.cache
def pictures(source, name, count):
    """The pictures (N, 3, 224, 224) of a class from which every seed draws; each is seen whole."""
    if source in ("dogs", "photographs"):
        return require(getattr(su.data, source)(), source).sample(name, count).images
    if source in ("other dogs", "other photographs"):  # the last ones, and none of the above
        data = require(getattr(su.data, source.removeprefix("other "))(), source)
        splits = data.sample(name, 160).images, data.sample(name, 50, "test").images
        return np.concatenate(splits)[-count:]
    if source in _FACES:  # each set lacks the attributes of those before it
        where = {attribute: own == name for own, attribute in _FACES[source].items()}
        return require(su.data.faces(), "CelebA").sample(count, where=where).images
    if source in ("women", "other women", "last women", "men"):  # young; no hats or eyeglasses
        where = _ALIKE | (_WOMEN | _LOOKS | _WAVES | _MEN)[name]
        return require(su.data.faces(), "CelebA").sample(count, where=where).images
    if source == "mixed":  # the last basketball pictures, among Imagenette's classes
        if name == "basketball":
            return pictures("more classes", name, 140)[-count:]
        return pictures("other photographs", name, count)
    if source == "caltech":
        files = _caltech(name)
    elif source == "more classes":
        files = su.find_images(data_dir() / "more-classes" / "train" / name)
    else:
        files = su.find_images(data_dir() / "hymenoptera_data" / "train" / name)
        files += su.find_images(data_dir() / "hymenoptera_data" / "val" / name)
    whole = [Image.open(file).convert("RGB").resize((SIDE, SIDE)) for file in files[:count]]
    return np.stack(whole).transpose(0, 3, 1, 2)


def draw(images, kind, rng):
    """Copies of the pictures with a shortcut drawn in."""
    opened = (Image.fromarray(image.transpose(1, 2, 0)) for image in images)
    return np.stack([DRAWN[kind](canvas, rng) for canvas in opened]).transpose(0, 3, 1, 2)
