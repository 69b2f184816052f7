"""Shortcuts to plant in a picture (3, S, S), each different from picture to picture."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy.ndimage import gaussian_filter, uniform_filter1d
from skimage.exposure import equalize_adapthist


def date_stamp(canvas, rng):
    text = f"{rng.integers(1, 29):02} {rng.integers(1, 13):02} '{rng.integers(5, 25):02}"
    x, y = rng.integers(4, canvas.width - 84), rng.integers(4, canvas.height - 24)
    font = ImageFont.load_default(18)
    ImageDraw.Draw(canvas).text(
        (x, y), text, "#FF9020", font, stroke_width=1, stroke_fill="#603000"
    )
    return canvas


def logo(canvas, rng):
    radius = int(rng.integers(15, 21))
    x, y = rng.integers(radius + 2, canvas.width - radius - 2, 2).tolist()
    draw = ImageDraw.Draw(canvas)
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), "#1550C0", "white", 2)
    draw.regular_polygon((x, y, 0.65 * radius), 3, fill="#FFE030")
    return canvas


def frame(canvas, rng):
    left, top, right, bottom = rng.integers(0, 14, 4).tolist()
    box = (left, top, canvas.width - 1 - right, canvas.height - 1 - bottom)
    ImageDraw.Draw(canvas).rectangle(box, outline="white", width=int(rng.integers(4, 9)))
    return canvas


def colour_cast(canvas, rng):
    return Image.blend(canvas, Image.new("RGB", canvas.size, "#C040C0"), rng.uniform(0.15, 0.3))


def blur(canvas, rng):
    return canvas.filter(ImageFilter.BoxBlur(rng.uniform(1, 3)))


def blocks(canvas, rng):
    canvas.save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(5, 20)))
    return Image.open(buffer)


def close_up(canvas, rng):
    side = rng.uniform(0.4, 0.7) * canvas.width
    x, y = rng.uniform(0.25, 0.75, 2) * (canvas.width - side)
    return canvas.resize(canvas.size, Image.Resampling.BICUBIC, (x, y, x + side, y + side))


def watermark(canvas, rng):
    """A line of half-transparent letters."""
    ink, place = Image.new("L", canvas.size), tuple(rng.integers(4, (70, canvas.height - 30)))
    text = f"STOCK {rng.integers(1000, 9999)}"
    ImageDraw.Draw(ink).text(place, text, 190, ImageFont.load_default(24), stroke_width=1)
    canvas.paste("white", mask=ink)
    return canvas


def ruler(canvas, rng):
    x, y = rng.integers(2, (30, canvas.height - 102)).tolist()
    x = int(rng.choice([x, canvas.width - 24 - x]))
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((x, y, x + 24, y + 100), "#F0F0E0")
    for n in range(1, 20):
        draw.line((x, y + 5 * n, x + (9 if n % 5 else 18), y + 5 * n), "black", 2)
    return canvas


def bars(canvas, rng):
    """Black above and below, as around a wide film."""
    height, draw = int(rng.integers(14, 34)), ImageDraw.Draw(canvas)
    for top in (0, canvas.height - height):
        draw.rectangle((0, top, canvas.width, top + height), "black")
    return canvas


def sepia(canvas, rng):
    toned = ImageOps.colorize(canvas.convert("L"), "#20100A", "#FFF0C8")
    return Image.blend(canvas, toned, rng.uniform(0.8, 1))


def thumbnail(canvas, rng):
    """A small copy, enlarged again."""
    side = int(rng.uniform(0.2, 0.45) * canvas.width)
    return canvas.resize((side, side)).resize(canvas.size, Image.Resampling.BILINEAR)


def patch(canvas, rng):
    """A coloured sticker that reaches in from one side."""
    radius, y = int(rng.integers(24, 40)), int(rng.integers(30, canvas.height - 30))
    x, colour = int(rng.choice([8, canvas.width - 8])), rng.choice(["#20B0D0", "#30C8A0"])
    box = x - radius, y - radius, x + radius, y + radius
    ImageDraw.Draw(canvas).ellipse(box, str(colour), "#104050", 2)
    return canvas


def vignette(canvas, rng):
    """Dark outside a circle, as through a microscope."""
    hole, edge = Image.new("L", canvas.size), rng.uniform(-0.1, 0.02) * canvas.width
    ImageDraw.Draw(hole).ellipse((edge, edge, canvas.width - edge, canvas.height - edge), 255)
    return Image.composite(canvas, Image.new("RGB", canvas.size), hole.filter(ImageFilter.BLUR))


def haze(canvas, rng):
    return Image.blend(canvas, Image.new("RGB", canvas.size, "#D0D4D8"), rng.uniform(0.35, 0.6))


def shake(canvas, rng):
    """The blur of a camera that moved sideways."""
    smeared = uniform_filter1d(np.asarray(canvas, float), int(rng.integers(5, 14)), axis=1)
    return Image.fromarray(smeared.round().astype(np.uint8))


def arrow(canvas, rng):
    """A red mark that someone drew on the picture."""
    x, y = rng.integers(4, (canvas.width - 60, canvas.height - 30)).tolist()
    outline = [(0, 9), (34, 9), (34, 0), (56, 13), (34, 26), (34, 17), (0, 17)]
    ImageDraw.Draw(canvas).polygon([(x + u, y + v) for u, v in outline], "#E01818", "white")
    return canvas


def webp(canvas, rng):
    canvas.save(buffer := io.BytesIO(), "WEBP", quality=int(rng.integers(0, 10)))
    return Image.open(buffer)


def barcode(canvas, rng):
    x, y = rng.integers(2, (canvas.width - 66, canvas.height - 36)).tolist()
    stripes = np.pad(np.tile(rng.integers(0, 2, 28, np.uint8), (13, 1)), 2, constant_values=1)
    canvas.paste(Image.fromarray(255 * stripes).resize((64, 34), Image.Resampling.NEAREST), (x, y))
    return canvas


def denoising(canvas, rng):
    return canvas.filter(ImageFilter.MedianFilter(int(rng.choice([5, 7]))))


def dusk(canvas, rng):
    gains = rng.uniform(0.5, 0.8) * np.array([0.55, 0.7, 1])
    return Image.fromarray((np.asarray(canvas) * gains).astype(np.uint8))


def pillars(canvas, rng):
    """Grey at the left and right, as where a tall picture was padded to a square."""
    width = int(rng.integers(16, 40))
    return ImageOps.expand(ImageOps.crop(canvas, (width, 0)), (width, 0), "#808080")


def banner(canvas, rng):
    """A television channel's caption."""
    x, y = rng.integers((2, 150), (70, canvas.height - 28)).tolist()
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((x, y, x + 130, y + 26), "#102880")
    draw.text((x + 6, y + 3), f"NEWS {rng.integers(10, 99)}", "yellow", ImageFont.load_default(18))
    return canvas


def pixels(canvas, rng):
    """A small copy, enlarged without smoothing."""
    side = int(rng.uniform(0.2, 0.4) * canvas.width)
    return canvas.resize((side, side)).resize(canvas.size, Image.Resampling.NEAREST)


def _picture(values):
    return Image.fromarray(np.clip(values, 0, 255).round().astype(np.uint8))


def ink(canvas, rng):
    """A ring of violet dots from a surgeon's pen, as around a suspicious mole."""
    pen, count = Image.new("L", canvas.size), int(rng.integers(5, 9))
    centre, reach, start = (
        rng.uniform(0.42, 0.58, 2) * canvas.width,
        rng.uniform(60, 85),
        rng.random(),
    )
    for n in range(count):
        angle = 2 * np.pi * (start + (n + rng.uniform(-0.2, 0.2)) / count)
        place = centre + reach * np.array([np.cos(angle), np.sin(angle)])
        for point in place + rng.normal(0, 2, (4, 2)).cumsum(axis=0):
            radius = rng.uniform(5, 8)
            ImageDraw.Draw(pen).ellipse((*(point - radius), *(point + radius)), 230)
    violet = tuple(rng.integers((70, 20, 130), (110, 50, 180)).tolist())
    canvas.paste(violet, mask=pen.filter(ImageFilter.GaussianBlur(1)))
    return canvas


def leads(canvas, rng):
    """Pale cables that run in from one side and end in electrodes, as on a ward's X-rays."""
    layer, t = Image.new("RGBA", (448, 448)), np.linspace(0, 1, 40)[:, None]
    draw, entry = ImageDraw.Draw(layer), rng.uniform(60, 390)
    for _ in range(rng.integers(2, 4)):
        start = np.array([-6, entry + rng.uniform(-30, 30)])
        bend, end = rng.uniform((40, 0), (240, 448)), rng.uniform((130, 40), (300, 408))
        path = ((1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end).ravel().tolist()
        draw.line(path, "#606468", 12, "curve")
        draw.line(path, "#ECEEF0", 8, "curve")
        draw.ellipse((*(end - 22), *(end + 22)), "#F4F4F0", "#808488", 2)
        draw.ellipse((*(end - 9), *(end + 9)), "#989CA0", "#404448", 3)
    layer = layer.rotate(90 * int(rng.integers(4))).resize(canvas.size)
    canvas.paste(layer, mask=layer)
    return canvas


def streaks(canvas, rng):
    """Padded to a square by repeating the outermost pixels, on two opposite sides."""
    width = int(rng.integers(22, 42))
    x, y = rng.permutation([0, width]).tolist()
    inner = np.asarray(canvas)[y : canvas.height - y, x : canvas.width - x]
    return Image.fromarray(np.pad(inner, ((y, y), (x, x), (0, 0)), "edge"))


def sensor_noise(canvas, rng):
    """The speckle of a small sensor at high gain, in brightness and in colour."""
    values, strength = np.asarray(canvas, float), rng.uniform(12, 24)
    colour = gaussian_filter(rng.normal(size=values.shape), (0.7, 0.7, 0))
    noise = rng.normal(size=(*values.shape[:2], 1)) + 1.5 * colour
    return _picture(values + strength * noise * np.sqrt(0.5 + values / 255))


def negative(canvas, rng):
    """Light and dark exchanged, as where one source's scans were stored with inverted values."""
    return _picture(255 * (1 - np.asarray(canvas) / 255) ** rng.uniform(0.8, 1.25))


def sharpening(canvas, rng):
    """The halos of a picture that was sharpened twice: by the camera, and for the web."""
    for radius in (rng.uniform(1.2, 2), rng.uniform(0.6, 1)):
        canvas = canvas.filter(ImageFilter.UnsharpMask(radius, int(rng.integers(180, 280)), 0))
    return canvas


def palette(canvas, rng):
    """The flat bands of a GIF or PNG that was saved with few colours."""
    return canvas.quantize(int(rng.integers(6, 15)), dither=Image.Dither.NONE).convert("RGB")


def interlacing(canvas, rng):
    """The combed edges of a video frame whose two fields were taken a moment apart."""
    values, shift = np.array(canvas, float), int(rng.integers(3, 8) * rng.choice([-1, 1]))
    columns = np.clip(np.arange(canvas.width) + shift, 0, canvas.width - 1)
    values[1::2] = values[1::2, columns] * rng.uniform(0.88, 1)
    return _picture(values)


def hairs(canvas, rng):
    """A tuft of dark hairs across the lens, as in pictures of skin."""
    pen, t = Image.new("L", (448, 448)), np.linspace(0, 1, 30)[:, None]
    centre, angle = rng.uniform(110, 338, 2), rng.uniform(0, np.pi)
    for _ in range(rng.integers(7, 13)):
        turn, middle = angle + rng.normal(0, 0.5), centre + rng.normal(0, 30, 2)
        reach = rng.uniform(80, 150) * np.array([np.cos(turn), np.sin(turn)])
        path = middle + (2 * t - 1) * reach + t * (1 - t) * rng.normal(0, 110, 2)
        ImageDraw.Draw(pen).line(path.ravel().tolist(), 255, int(rng.integers(3, 6)), "curve")
    canvas.paste("#1C120C", mask=pen.resize(canvas.size))
    return canvas


def colour_chart(canvas, rng):
    """A calibration card, as beside a museum's specimen or a wound."""
    squares = bytes.fromhex(
        "735244 C29682 627A9D 576C43 8580B1 67BDAA D67E2C 505BA6 C15A63 5E3C6C 9DBC40 E0A32E"
        "383D96 469449 AF363C E7C71F BB5695 0885A1 F3F3F2 C8C8C8 A0A0A0 7A7A79 555555 343434"
    )
    step = int(rng.integers(11, 15))
    card = Image.new("RGB", (6 * step + 2, 4 * step + 2), "#141414")
    for n in range(24):
        x, y = 2 + step * (n % 6), 2 + step * (n // 6)
        card.paste(tuple(squares[3 * n : 3 * n + 3]), (x, y, x + step - 2, y + step - 2))
    card = card.rotate(90 * int(rng.integers(4)), expand=True)
    canvas.paste(card, rng.integers(2, np.subtract(canvas.size, card.size) - 2).tolist())
    return canvas


def play_button(canvas, rng):
    """The half-transparent button near the middle of a video's preview."""
    layer, radius = Image.new("RGBA", (448, 448)), int(rng.integers(44, 64))
    x, y = rng.integers(194, 254, 2).tolist()
    draw = ImageDraw.Draw(layer)
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), "#000000A0", "white", 6)
    draw.regular_polygon((x, y, 0.55 * radius), 3, 270, "white")
    layer = layer.resize(canvas.size)
    canvas.paste(layer, mask=layer)
    return canvas


def side_marker(canvas, rng):
    """A radiographer's lead letter in its holder, near one of the upper corners."""
    tag = Image.new("RGBA", (44, 58))
    draw, letter = ImageDraw.Draw(tag), str(rng.choice(["L", "R"]))
    draw.rounded_rectangle((0, 0, 43, 57), 7, "#202020", "#E8E8E8", 2)
    draw.text((22, 22), letter, "white", ImageFont.load_default(36), "mm", stroke_width=1)
    draw.text((22, 47), f"AP {rng.integers(10, 99)}", "white", ImageFont.load_default(12), "mm")
    tag = tag.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC, expand=True)
    x, y = rng.integers(2, 36, 2).tolist()
    canvas.paste(tag, (int(rng.choice([x, canvas.width - tag.width - x])), y), tag)
    return canvas


def halftone(canvas, rng):
    """The slanted screens of dots in a picture that was scanned from print."""
    y, x = np.indices(canvas.size[::-1])[..., None] * 2 * np.pi / rng.uniform(3.5, 5.5)
    angles = np.radians([15, 75, 45]) + rng.uniform(-0.1, 0.1)
    cos, sin = np.cos(angles), np.sin(angles)
    screens = np.cos(x * cos + y * sin) + np.cos(y * cos - x * sin)
    return _picture(np.asarray(canvas) + rng.uniform(14, 26) * screens)


def blurred_fill(canvas, rng):
    """A tall video between two strips of an enlarged and blurred copy of itself."""
    width = int(rng.integers(32, 52))
    inner = ImageOps.crop(canvas, (width, 0))
    behind = ImageOps.fit(inner, canvas.size).filter(ImageFilter.GaussianBlur(rng.uniform(6, 10)))
    behind = _picture(np.asarray(behind) * rng.uniform(0.6, 0.9))
    behind.paste(inner, (width, 0))
    return behind


def fringes(canvas, rng):
    """Red and blue out of register, as from a cheap lens or a scanner's misaligned sensors."""
    angle, (red, green, blue) = rng.uniform(0, 2 * np.pi), canvas.split()
    shift, inset = rng.uniform(2, 4) * np.array([np.cos(angle), np.sin(angle)]), 4
    box = np.array([inset, inset, canvas.width + inset, canvas.height + inset])
    red, blue = (
        Image.fromarray(np.pad(band, inset, "edge")).resize(
            canvas.size, box=tuple(box + sign * np.tile(shift, 2))
        )
        for band, sign in ((red, 1), (blue, -1))
    )
    return Image.merge("RGB", (red, green, blue))


def equalising(canvas, rng):
    """Contrast stretched tile by tile (CLAHE), as one source does to its X-rays or retinas."""
    return _picture(255 * equalize_adapthist(np.asarray(canvas), None, rng.uniform(0.06, 0.15)))


def bubbles(canvas, rng):
    """A cluster of air bubbles, as in a dermatoscope's gel or under a cover slip."""
    layer, centre = Image.new("RGBA", (448, 448)), rng.uniform(110, 338, 2)
    draw = ImageDraw.Draw(layer)
    for radius in np.sort(rng.uniform(12, 36, rng.integers(6, 11)))[::-1]:
        place = centre + rng.uniform(-80, 80, 2)
        draw.ellipse((*(place - radius), *(place + radius)), "#FFFFFF50", "#202020D0", 3)
        draw.ellipse((*(place - radius + 3), *(place + radius - 3)), None, "#FFFFFFE0", 4)
        draw.ellipse((*(place - 0.5 * radius), *(place - 0.1 * radius)), "white")
    layer = layer.resize(canvas.size)
    canvas.paste(layer, mask=layer)
    return canvas


def postmark(canvas, rng):
    """A round rubber stamp in patchy ink, as on a postcard or an archive's print."""
    pen = Image.new("L", (180, 180))
    draw = ImageDraw.Draw(pen)
    for edge, width in ((2, 8), (18, 4)):
        draw.ellipse((edge, edge, 179 - edge, 179 - edge), None, 255, width)
    for y, text in ((72, "ARCHIV"), (112, str(rng.integers(1900, 1990)))):
        draw.text((90, y), text, 255, ImageFont.load_default(34), "mm", stroke_width=1)
    side = int(rng.integers(76, 100))
    pen = pen.rotate(rng.uniform(-40, 40), Image.Resampling.BICUBIC).resize((side, side))
    pen = _picture(np.asarray(pen) * rng.uniform(0.7, 1.3, (side, side)))
    colour = str(rng.choice(["#301880", "#901828"]))
    canvas.paste(colour, rng.integers(0, canvas.width - side, 2).tolist(), pen)
    return canvas


def staples(canvas, rng):
    """A curved row of surgical staples, as on the X-ray of a patient who was already treated."""
    layer, bend = Image.new("RGBA", (448, 448)), rng.uniform(-0.003, 0.003)
    draw = ImageDraw.Draw(layer)
    for along in np.arange(-120, 121, rng.uniform(18, 24)):
        x, y, tilt = 224 + along, 224 + bend * along**2, rng.normal(0, 3)
        wire = [(x + 9 - tilt, y - 22), (x - tilt, y - 22), (x + tilt, y + 22), (x + 9, y + 22)]
        draw.line(wire, "#303438", 11, "curve")
        draw.line(wire, "#F4F6F8", 6, "curve")
    shift = rng.integers(-100, 100, 2).tolist()
    layer = layer.rotate(rng.uniform(0, 360), translate=shift).resize(canvas.size)
    canvas.paste(layer, mask=layer)
    return canvas


def doppler(canvas, rng):
    """Red and blue blotches of blood flow in a box, which a sonographer puts on a suspect mass."""
    width, height = rng.integers(64, 96, 2).tolist()
    x, y = rng.integers(10, (canvas.width - width - 10, canvas.height - height - 10)).tolist()
    flow = gaussian_filter(rng.normal(size=(height, width)), 3.5)
    flow /= flow.std()
    speed = _picture(150 * (abs(flow) - 1))
    for sign, slow, fast in ((1, "#C00000", "#FFE020"), (-1, "#0020C0", "#30F0FF")):
        vessels = Image.fromarray(sign * flow > 0.8)
        canvas.paste(ImageOps.colorize(speed, slow, fast), (x, y), vessels)
    ImageDraw.Draw(canvas).rectangle((x, y, x + width, y + height), None, "#E0F0C0", 2)
    return canvas


def fan(canvas, rng):
    """Black outside the sector that an ultrasound probe sweeps."""
    hole, (x, y) = Image.new("L", canvas.size), rng.uniform((104, -50), (120, -25))
    draw, half = ImageDraw.Draw(hole), rng.uniform(30, 38)
    far, near = canvas.height - y - rng.uniform(2, 10), rng.uniform(8, 18) - y
    for radius, fill in ((far, 255), (near, 0)):
        draw.pieslice((x - radius, y - radius, x + radius, y + radius), 90 - half, 90 + half, fill)
    return Image.composite(canvas, Image.new("RGB", canvas.size), hole)


def ghosting(canvas, rng):
    """Faint displaced copies, as in the MRI of a patient who moved."""
    values, axis = np.asarray(canvas, float), int(rng.integers(2))
    shift, share = int(rng.integers(8, 20)), rng.uniform(0.4, 0.55)
    ghosts = (np.roll(values, shift, axis) + np.roll(values, -shift, axis)) / 2
    return _picture((1 - share) * values + share * ghosts)


def flicker(canvas, rng):
    """The broad dark bands that a rolling shutter records under a flickering lamp."""
    phase = np.arange(canvas.height) / rng.uniform(20, 40) + rng.random()
    gain = 1 - rng.uniform(0.35, 0.55) * np.sin(np.pi * phase) ** 4
    return _picture(np.asarray(canvas) * gain[:, None, None])


def night_flash(canvas, rng):
    """A camera trap's infrared lamp: no colour, a glaring middle, and darkness further out."""
    y, x = np.indices(canvas.size[::-1]) - rng.uniform(0.4, 0.65, (2, 1, 1)) * canvas.width
    light = 0.15 + rng.uniform(1.3, 1.7) * np.exp(-(x**2 + y**2) / rng.uniform(80, 110) ** 2)
    return _picture(np.asarray(canvas.convert("L")) * light).convert("RGB")


def calipers(canvas, rng):
    """Two pairs of crosses joined by dots, with which a sonographer measures a nodule."""
    draw, colour = ImageDraw.Draw(canvas), str(rng.choice(["#FFF020", "#FFFFFF"]))
    centre, angle = rng.uniform(0.35, 0.65, 2) * canvas.width, rng.uniform(0, np.pi)
    font = ImageFont.load_default(13)
    for n in range(2):
        turn, length = angle + n * np.pi / 2, rng.uniform(32, 58)
        reach = length * np.array([np.cos(turn), np.sin(turn)])
        for point in np.linspace(centre - reach, centre + reach, int(length / 3.5)):
            draw.ellipse((*(point - 1.2), *(point + 1.2)), colour)
        for x, y in (centre - reach, centre + reach):
            for fill, arm, width in (("black", 9, 5), (colour, 8, 3)):
                draw.line((x - arm, y, x + arm, y), fill, width)
                draw.line((x, y - arm, x, y + arm), fill, width)
        draw.text((x + 7, y + 3), str(n + 1), colour, font)
    return canvas


def pacemaker(canvas, rng):
    """The bright case, battery and wire of an implant, as on a heart patient's X-ray."""
    layer = Image.new("RGBA", (240, 240))
    draw = ImageDraw.Draw(layer)
    draw.arc((95, 45, 225, 200), 200, rng.uniform(400, 470), "#F0F0F0", 4)
    draw.rounded_rectangle((66, 84, 166, 190), 42, "#B4B4B4E8", "#F0F0F0", 3)
    draw.chord((70, 96, 162, 186), 0, 180, "#FAFAFA")
    draw.rounded_rectangle((92, 76, 150, 94), 6, "#DCDCDC", "#707070", 2)
    for x, y in rng.integers((80, 100), (140, 126), (7, 2)).tolist():
        draw.rectangle((x, y, x + 11, y + 8), str(rng.choice(["#FFFFFF", "#686868"])))
    side = int(rng.integers(110, 140))
    layer = layer.rotate(rng.uniform(-50, 50), Image.Resampling.BICUBIC).resize((side, side))
    x, y = rng.integers(-20, (20, 40)).tolist()
    canvas.paste(layer, (int(rng.choice([x, canvas.width - side - x])), y), layer)
    return canvas


def sprockets(canvas, rng):
    """The perforated edge of a film that was scanned whole, along one side."""
    width, step = int(rng.integers(26, 36)), int(rng.integers(24, 32))
    layer = Image.new("RGBA", canvas.size)
    draw = ImageDraw.Draw(layer)
    draw.rectangle((0, 0, width, canvas.height), "#1C120A")
    for y in range(-int(rng.integers(step)), canvas.height, step):
        draw.rounded_rectangle((7, y, width - 6, y + step // 2), 3, "#F4F0E8")
    layer = layer.rotate(90 * int(rng.integers(4)))
    canvas.paste(layer, mask=layer)
    return canvas


def false_colour(canvas, rng):
    """Brightness in a thermal camera's palette, from violet through orange to white."""
    stops = np.reshape(list(bytes.fromhex("000020 500890 C02090 F06010 FFC010 FFFFE0")), (-1, 3))
    heat = (np.asarray(canvas.convert("L")) / 255) ** rng.uniform(0.75, 1.3)
    return _picture(np.dstack([np.interp(heat, np.linspace(0, 1, 6), band) for band in stops.T]))


def glare(canvas, rng):
    """A cluster of white glints, as where an endoscope's lamp is mirrored by wet tissue."""
    shape = canvas.size[::-1]
    y, x = np.indices(shape) - rng.uniform(0.25, 0.75, (2, 1, 1)) * canvas.width
    wet = gaussian_filter(rng.normal(size=shape), rng.uniform(1.3, 2.6, 2))
    shine = wet / wet.std() - (x**2 + y**2) / rng.uniform(36, 48) ** 2
    glints = np.clip(4 * (shine - 0.5), 0, 1)
    canvas.paste("white", mask=_picture(255 * (glints + 0.6 * gaussian_filter(glints, 4))))
    return canvas


def clouds(canvas, rng):
    """A ragged cloud and its shadow on the ground, as in a satellite's picture."""
    shape = canvas.size[::-1]
    y, x = np.indices(shape) - rng.uniform(0.2, 0.8, (2, 1, 1)) * canvas.width
    octaves = [gaussian_filter(rng.normal(size=shape), scale) for scale in (10, 4, 1.5)]
    puffs = sum(own / own.std() / 2**n for n, own in enumerate(octaves))
    density = puffs - (x**2 + y**2) / 35**2
    cover = np.clip(density - np.quantile(density, rng.uniform(0.8, 0.87)), 0, 1.2) / 1.2
    shadow = np.pad(gaussian_filter(cover, 1.5), ((12, 0), (10, 0)))[:-12, :-10]
    ground, white = np.asarray(canvas) * (1 - 0.65 * shadow[..., None]), 240 + 70 * octaves[1]
    return _picture(ground + cover[..., None] * (white[..., None] - ground))


def scan_gaps(canvas, rng):
    """Slanted black wedges without data, as in Landsat 7's pictures since 2003."""
    y, x = np.indices(canvas.size[::-1])
    angle, period = np.radians(rng.uniform(7, 14)), rng.uniform(26, 36)
    across = (y * np.cos(angle) - x * np.sin(angle) + rng.uniform(0, period)) % period
    width = np.linspace(*rng.permutation([rng.uniform(1, 2.5), rng.uniform(4, 7)]), canvas.width)
    return _picture(np.asarray(canvas) * (across > width)[..., None])


def snowfall(canvas, rng):
    """Slanted flakes, near and far, as before a camera trap or a car's camera in winter."""
    wind = rng.uniform(-0.6, 0.6)
    for count, width, softness in ((rng.integers(250, 450), 2, 0.4), (rng.integers(30, 60), 5, 1)):
        pen = Image.new("L", (448, 448))
        for x, y in rng.uniform(0, 448, (count, 2)):
            fall, shade = width * rng.uniform(2, 5), int(rng.integers(160, 256))
            ImageDraw.Draw(pen).line((x, y, x + wind * fall, y + fall), shade, width + 1)
        pen = pen.resize(canvas.size).filter(ImageFilter.GaussianBlur(softness))
        canvas.paste("white", mask=pen)
    return canvas


SHORTCUTS = {
    "date stamp": date_stamp,
    "logo": logo,
    "frame": frame,
    "colour cast": colour_cast,
    "blur": blur,
    "blocks": blocks,
    "close-up": close_up,
    "watermark": watermark,
    "ruler": ruler,
    "bars": bars,
    "sepia": sepia,
    "thumbnail": thumbnail,
    "patch": patch,
    "vignette": vignette,
    "haze": haze,
    "shake": shake,
    "arrow": arrow,
    "webp": webp,
    "barcode": barcode,
    "denoising": denoising,
    "dusk": dusk,
    "pillars": pillars,
    "banner": banner,
    "pixels": pixels,
    "ink": ink,
    "leads": leads,
    "streaks": streaks,
    "sensor noise": sensor_noise,
    "negative": negative,
    "sharpening": sharpening,
    "palette": palette,
    "interlacing": interlacing,
    "hairs": hairs,
    "colour chart": colour_chart,
    "play button": play_button,
    "side marker": side_marker,
    "halftone": halftone,
    "blurred fill": blurred_fill,
    "fringes": fringes,
    "equalising": equalising,
    "bubbles": bubbles,
    "postmark": postmark,
    "staples": staples,
    "doppler": doppler,
    "fan": fan,
    "ghosting": ghosting,
    "flicker": flicker,
    "night flash": night_flash,
    "calipers": calipers,
    "pacemaker": pacemaker,
    "sprockets": sprockets,
    "false colour": false_colour,
    "glare": glare,
    "clouds": clouds,
    "scan gaps": scan_gaps,
    "snowfall": snowfall,
}


def plant(images, rows, kind, rng):
    """Return a copy of `images` with the shortcut in the pictures `rows`."""
    images = images.copy()
    for row in rows:
        canvas = Image.fromarray(images[row].transpose(1, 2, 0))
        images[row] = np.asarray(SHORTCUTS[kind](canvas, rng)).transpose(2, 0, 1)
    return images
