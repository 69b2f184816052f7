"""Lending whatever a lens, a sensor or an image filter did, without knowing what it was.

Such a change is much the same in all places, so it shows in the spectrum of a typical square.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft

from .._core.validation import Array

SIDE, GAIN = 32, 4  # pixels of a square; the most by which the filter amplifies
NOISE = 0.1  # the variance of rounding to whole numbers, which no spectrum falls below
AXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])  # light, two hues


def matching(own: Array, lent: Array) -> Array:
    """Of the linear maps that turn covariances (..., C, C) into `lent`, those that move least."""

    def root(covariance: Array) -> Array:
        values, vectors = np.linalg.eigh(covariance)
        return vectors * np.sqrt(values.clip(0))[..., None, :] @ vectors.conj().swapaxes(-1, -2)

    half = root(own)
    back = np.linalg.inv(half)
    return back @ root(half @ lent @ half) @ back


def _waves(picture: Image.Image, step: int) -> Array:
    """The Fourier transforms (squares, 3, SIDE, SIDE / 2 + 1) of squares `step` pixels apart."""
    pixels = np.asarray(picture, np.float32)
    pixels = np.pad(pixels, [(0, max(SIDE - n, 0)) for n in pixels.shape[:2]] + [(0, 0)], "reflect")
    squares = sliding_window_view(pixels, (SIDE, SIDE), axis=(0, 1))[::step, ::step]
    squares = squares.reshape(-1, 3, SIDE, SIDE)
    window = np.outer(*[np.hanning(SIDE + 2)[1:-1]] * 2).astype(np.float32)
    centred = squares - squares.mean(axis=(2, 3), keepdims=True)
    return fft.rfft2(centred * window / np.linalg.norm(window))


def _spectrum(picture: Image.Image) -> Array:
    """The channels' covariance at each frequency. Squares count alike, however much they hold."""
    waves = _waves(picture, SIDE // 2)
    power = np.mean(np.abs(waves) ** 2, axis=(1, 2, 3)) + NOISE
    weights = np.exp(np.log(power).mean()) / power / len(power)
    rows = (waves * np.sqrt(weights)[:, None, None, None]).transpose(2, 3, 1, 0).astype(complex)
    return rows @ rows.conj().swapaxes(-1, -2) + NOISE * np.eye(3)


def filtered(picture: Image.Image, lender: Image.Image) -> Array:
    """The picture's pixels, through the filter that gives them the lender's spectrum."""
    gains, axes = np.linalg.eigh(matching(_spectrum(picture), _spectrum(lender)))
    response = axes * gains.clip(0, GAIN)[..., None, :] @ axes.conj().swapaxes(-1, -2)
    response[0, 0] = np.eye(3)  # the mean colour stays
    kernel = fft.fftshift(fft.irfft2(response, axes=(0, 1)), axes=(0, 1))
    padded = np.pad(np.asarray(picture, float), [(SIDE // 2, SIDE // 2)] * 2 + [(0, 0)], "reflect")
    waves = fft.rfft2(kernel, padded.shape[:2], (0, 1)) @ fft.rfft2(padded, axes=(0, 1))[..., None]
    return fft.irfft2(waves[..., 0], padded.shape[:2], (0, 1))[SIDE:, SIDE:]


def bands(picture: Image.Image) -> Array:
    """Logarithms of the power in four octaves: of light, of hue against light, and their slopes."""
    power = np.abs(np.einsum("ac,ncyx->nayx", AXES.astype(np.float32), _waves(picture, SIDE))) ** 2
    radius = SIDE * np.hypot(fft.fftfreq(SIDE)[:, None], fft.rfftfreq(SIDE))
    octaves = [(low < radius) & (radius <= 2 * low) for low in (1, 2, 4, 8)]
    light, *hues = np.log([power[..., own].mean(axis=2).T + NOISE for own in octaves]).swapaxes(
        0, 1
    )
    hue = np.logaddexp(*hues) - light
    signs = np.r_[light, hue, np.diff(light, axis=0), np.diff(hue, axis=0)]
    return np.r_[np.median(signs, axis=1), np.quantile(light, 0.1, axis=1)]
