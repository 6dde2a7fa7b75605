from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cascadekit import InputError, read_image
from cascadekit.images.files import read_header
from cascadekit.images.orientation import reoriented
from tests.damage import damaged, edits, seeded
from tests.pictures import noise, save_picture

SUFFIXES = ["jpg", "png", "tif", "webp", "bmp"]
PIXELS = noise()


@pytest.mark.parametrize(
    "name", [*(f"{mode}.{s}" for mode in ("RGB", "L", "RGBA") for s in SUFFIXES[1:]), "CMYK.jpg", "P.png", "1.tif"]
)
def test_a_file_gives_its_decoded_pixels(tmp_path, name):
    Image.fromarray(PIXELS).convert(name.partition(".")[0]).save(path := tmp_path / name)
    with Image.open(path) as image:
        assert np.array_equal(read_image(path), np.asarray(image.convert("RGB")))
        assert np.array_equal(read_image(image), read_image(path))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., :1]], ids=["colour", "grey"])
def test_deep_images_are_scaled_by_the_bits_that_they_use(tmp_path, suffix, bits, pixels):
    cv2.imwrite(str(path := tmp_path / f"deep.{suffix}"), pixels[..., ::-1].astype(np.uint16) << (bits - 8))
    assert (read_image(path) == pixels).all()
    assert np.abs(read_image(path, value_range=(0, 510 << (bits - 8))) - pixels / 2).max() < 0.51


def test_arrays_of_any_kind_agree():
    opaque = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    for array in (
        PIXELS / 255,
        (PIXELS / 255).astype(np.float32),
        PIXELS.astype(int),
        np.asfortranarray(PIXELS),
        opaque,
    ):
        assert np.array_equal(read_image(array), PIXELS)
    assert read_image(np.array([[[0, 0], [0, 255], [100, 51]]], np.uint8))[0, :, 0].tolist() == [255, 0, 224]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (PIXELS.transpose(2, 0, 1), "channels-first"),
        (np.full((4, 4), np.nan), "NaN"),
        (PIXELS.astype(float), "0 to 1"),
        (np.zeros((0, 4, 3), np.uint8), "no pixels"),
        (np.broadcast_to(np.float32(0), (20_000, 20_000)), "200 megapixels"),
        ([[0]], "not list"),
    ],
)
def test_a_wrong_array_is_explained(image, cause):
    with pytest.raises(InputError, match=cause):
        read_image(image)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_pixels_and_boxes_turn_as_pillow_turns_them(tmp_path, orientation, suffix):
    pixels = np.zeros((50, 80, 3), np.uint8)
    pixels[8:24, 16:40] = 255
    path = save_picture(tmp_path / f"turned.{suffix}", pixels, orientation)
    with Image.open(path) as image:
        assert np.array_equal(read_image(path, exif=False), np.asarray(image))
        upright = ImageOps.exif_transpose(image)
    assert np.array_equal(read_image(path), np.asarray(upright))
    boxes, size = reoriented(np.float32([[16, 8, 40, 24]]), (80, 50), orientation, False, True)
    assert size == upright.size == read_header(path).size(True)
    assert tuple(boxes[0]) == upright.point(lambda value: 255 * (value > 128)).getbbox()
    assert reoriented(boxes, size, orientation, True, False)[0].tolist() == [[16, 8, 40, 24]]


def test_a_tiff_is_turned_once(tmp_path):
    path = save_picture(tmp_path / "turned.tif", orientation=6)
    assert np.array_equal(read_image(path), np.rot90(PIXELS, -1))
    assert read_header(path).size(True) == (50, 80)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = save_picture(tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: it is truncated"):
        read_image(path)


@pytest.mark.filterwarnings("ignore")
@seeded(150)
@given(st.sampled_from(SUFFIXES), edits)
def test_a_damaged_file_gives_pixels_or_an_error(tmp_path, suffix, changes):
    path = save_picture(tmp_path / f"damaged.{suffix}", noise(size=(6, 4)), 6)
    path.write_bytes(damaged(path.read_bytes(), changes))
    with suppress(InputError):
        assert read_image(path).shape[2] == 3
