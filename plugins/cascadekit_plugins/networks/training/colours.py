"""Changes of colour and sharpness for training."""

import cv2
import numpy as np

from cascadekit import Pixels

GREY = np.full((3, 3), 1 / 3)


def tinted(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Change saturation, exposure and white balance as much as cameras differ."""
    saturation = rng.uniform(0.6, 1.4)
    mix = (saturation * np.eye(3) + (1 - saturation) * GREY) * rng.uniform(0.75, 1.25) * rng.uniform(0.94, 1.06, (3, 1))
    return np.asarray(cv2.transform(pixels, np.hstack([mix, np.full((3, 1), rng.uniform(-15, 15))])))


def estranged(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Give colours that no camera would: other sensors, stains, lights and media."""
    mix = np.eye(3)[rng.permutation(3)]
    if rng.random() < 0.45:
        mix = np.tile(rng.dirichlet([2, 2, 2]), (3, 1))
    if rng.random() < 0.35:
        mix = mix * np.minimum(rng.uniform(0.15, 1.5, (3, 1)), 1)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.6, 0.8))
    if rng.random() < 0.25:
        curve = 1 - curve
    contrast = rng.uniform(0.35, 1) if rng.random() < 0.5 else 1
    curve = curve * contrast + rng.uniform(0, 1 - contrast)
    return np.asarray(cv2.transform(cv2.LUT(pixels, np.rint(255 * curve).astype(np.uint8)), mix))


def degraded(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Perhaps blur, add noise and compress."""
    if rng.random() < 0.5:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.6)))
    if rng.random() < 0.5:
        pixels = grainy(pixels, rng.uniform(1, 12), rng)
    if rng.random() < 0.3:
        saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])[1]
        pixels = np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))
    return pixels


def grainy(pixels: Pixels, deviation: float, rng: np.random.Generator) -> Pixels:
    """Add grey noise whose grain is one or two pixels."""
    height, width = pixels.shape[:2]
    grain = rng.uniform(1, 2)
    noise = rng.integers(0, 256, (int(height / grain) + 1, int(width / grain) + 1), np.uint8)
    spread = cv2.cvtColor(cv2.resize(noise, (width, height)), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.addWeighted(pixels, 1, spread, deviation / 50, -127.5 * deviation / 50))
