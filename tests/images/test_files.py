import logging
import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from cascadekit import InputError, read_image
from cascadekit.images import read_with_header, rgb, samples
from cascadekit.images.files import images_below, read_header
from cascadekit.images.orientation import reoriented, turned_pixels
from tests.damage import damaged, edits, seeded
from tests.pictures import ORIENTATION, noise, save_picture

SUFFIXES = ["jpg", "png", "tif", "webp", "bmp", "jp2", "gif", "ppm", "avif"]
PIXELS = noise()
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def exif_block(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif.tobytes()


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


@pytest.mark.parametrize(
    "name",
    [
        *(f"{mode}.{suffix}" for mode in ("RGB", "L") for suffix in SUFFIXES),
        *(f"RGBA.{suffix}" for suffix in ("png", "tif", "webp", "bmp", "jp2", "avif")),
        *("CMYK.jpg", "CMYK.jp2", "RGB.mpo", "P.png", "1.png", "LA.png", "P.bmp", "1.pbm"),
    ],
)
def test_a_file_gives_what_pillow_decodes(tmp_path, name):
    Image.fromarray(PIXELS).convert(name.partition(".")[0]).save(path := tmp_path / name)
    with Image.open(path) as image:
        assert np.array_equal(read_image(path), np.asarray(image.convert("RGB")))
        assert np.array_equal(read_image(image), read_image(path))
    assert images_below(tmp_path) == [path]


@pytest.mark.parametrize("suffix", ["png", "tif", "jp2", "pnm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., :1]], ids=["colour", "grey"])
def test_deep_files_keep_their_depth(tmp_path, suffix, bits, pixels):
    path, values = tmp_path / f"deep.{suffix}", pixels.squeeze().astype(np.uint16) << (bits - 8)
    if suffix == "pnm":
        path.write_bytes(b"P%d 80 50 65535\n" % (values.ndim + 3) + values.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(path, values)
    assert (read_image(path) == pixels).all()
    assert np.abs(read_image(path, value_range=(0, 510 << (bits - 8))) - pixels / 2).max() < 0.51


def test_a_12_bit_jpeg_is_read(tmp_path):
    grey = PIXELS[..., :1]
    (path := tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(grey * np.uint16(16), 95, bitspersample=12))
    assert np.abs(read_image(path).astype(int) - grey).max() <= 2


def test_a_phones_heic_is_upright(tmp_path, photo):
    stored = photo[:96, :128]
    pillow_heif.from_pillow(Image.fromarray(stored)).save(path := tmp_path / "a.HEIC", quality=90, exif=exif_block(6))
    pixels, header = read_with_header(path)
    assert header.size(True) == header.size(False) == (96, 128)
    assert np.abs(pixels.astype(int) - np.rot90(stored, -1)).mean() < 3
    assert images_below(tmp_path) == [path]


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


def save_turned(path, place):
    image, block = Image.fromarray(PIXELS), exif_block(6)
    if place == "late":
        image.save(path)
        path.write_bytes(path.read_bytes()[:-12] + chunk(b"eXIf", block[6:]) + chunk(b"IEND", b""))
    elif place == "exif":
        image.save(path, exif=block)
    else:
        texts = PngImagePlugin.PngInfo()
        if place == "xmp":
            texts.add_itxt("XML:com.adobe.xmp", XMP)
        else:
            texts.add_text("Raw profile type exif", f"\nexif\n{len(block):8}\n{block.hex()}\n", zip=True)
        image.save(path, xmp=XMP.encode(), pnginfo=texts, tiffinfo={700: XMP.encode()})
    return path


@pytest.mark.parametrize(
    "name",
    ["late.png", "profile.png", *(f"{p}.{s}" for p in ("exif", "xmp") for s in ("jpg", "png", "webp", "tif", "avif"))],
)
def test_the_header_tells_how_opencv_turns_a_file(tmp_path, name):
    path = save_turned(tmp_path / name, name.partition(".")[0])
    upright, header = read_with_header(path)
    assert upright.shape == (80, 50, 3)
    if not cv2.haveImageReader(str(path)):
        pytest.skip("this OpenCV cannot read the format")
    theirs = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    ours = turned_pixels(read_image(path, exif=False), header.opencv_orientation)
    assert ours.shape == theirs.shape
    assert np.abs(ours.astype(int) - theirs).mean() < 15


def test_a_jpeg_may_have_padding_a_thumbnail_and_a_trailer(tmp_path):
    plain = save_picture(tmp_path / "plain.jpg", orientation=6).read_bytes()
    thumbnail = save_picture(tmp_path / "small.jpg", noise(size=(8, 8)), 3).read_bytes()
    extra = b"\xff\xff\xff\xed" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + b"\0\0"
    (path := tmp_path / "odd.png").write_bytes(plain[:2] + extra + plain[2:] + b"ftypmp42")
    assert np.array_equal(read_image(path), read_image(tmp_path / "plain.jpg"))
    path.write_bytes(plain[:2] + extra + plain[2:-99])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "avif"])
def test_pillows_own_limit_does_not_apply_to_the_large_formats(tmp_path, monkeypatch, suffix):
    path = save_picture(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4000 if suffix == "avif" else 10)
    assert read_image(path).shape == PIXELS.shape


def test_an_interlaced_png_with_a_broken_profile_is_read_quietly(tmp_path, caplog):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 1, 8, 0, 0, 0, 1)) + chunk(b"iCCP", b"x\0\0")
    content = header + chunk(b"IDAT", zlib.compress(b"\0\5\0\7")) + chunk(b"IEND", b"")
    (path := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + content)
    assert (read_image(path)[0, :, 0].tolist(), caplog.text) == ([5, 7], "")


def test_an_image_over_the_limit_is_refused_by_its_header(tmp_path):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20_000, 10_001, 8, 2, 0, 0, 0))
    (path := tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IEND", b""))
    with pytest.raises(InputError, match="20000×10001, over the limit of 200 megapixels"):
        read_image(path)


@pytest.mark.parametrize("name", ["RGBA.png", "CMYK.tif", "RGB.bmp", "deep.png"])
def test_converting_in_bands_and_in_place_changes_nothing(tmp_path, monkeypatch, name):
    if name == "deep.png":
        cv2.imwrite(str(tmp_path / name), PIXELS * np.uint16(3) + 9000)
    else:
        Image.fromarray(np.dstack([PIXELS, noise(1)[..., 0]])).convert(name.partition(".")[0]).save(tmp_path / name)
    whole = read_image(tmp_path / name)
    monkeypatch.setattr(samples, "BAND_PIXELS", 500)
    monkeypatch.setattr(rgb, "LARGE", 0)
    assert np.array_equal(read_image(tmp_path / name), whole)


def test_reading_leaves_the_hosts_pillow_as_it_was(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(PIXELS)).save(tmp_path / "a.heic")
    save_picture(tmp_path / "a.jpg")
    program = """
import sys
from PIL import Image, ImageFile
state = lambda: (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, dict(Image.registered_extensions()))
before = state()
from cascadekit.images import read_image
assert not {"tifffile", "imagecodecs", "pillow_heif", "numba"} & set(sys.modules)
assert read_image("a.heic").shape == read_image("a.jpg").shape
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize("suffix", ["gif", "webp", "avif"])
def test_an_animation_gives_its_first_frame(tmp_path, suffix):
    first, second = (Image.new("L", (16, 16), grey) for grey in (50, 200))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=[second])
    assert read_image(path).mean() == pytest.approx(50, abs=2)


def test_what_is_not_read_is_counted(tmp_path, caplog):
    frames = [Image.fromarray(noise(seed)) for seed in range(2)]
    frames[0].save(path := tmp_path / "a.png", save_all=True, append_images=frames[1:])
    for name in ("b.CR2", "c.jxl", "notes.txt"):
        (tmp_path / name).write_text("something else")
    with caplog.at_level(logging.WARNING, "cascadekit"):
        assert images_below(tmp_path) == [path]
        assert np.array_equal(read_image(path), PIXELS)
    assert "cannot be read (convert them to PNG or TIFF): 2" in caplog.text
    assert "a.png has several pages or frames" in caplog.text
    with pytest.raises(InputError, match="not a JPEG, PNG"):
        read_image(tmp_path / "c.jxl")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_named(tmp_path, suffix):
    path = save_picture(tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: it is truncated"):
        read_image(path)


@pytest.mark.filterwarnings("ignore")
@seeded(150)
@given(st.sampled_from(SUFFIXES[:-1]), edits)
def test_a_damaged_file_gives_pixels_or_an_error(tmp_path, suffix, changes):
    path = save_picture(tmp_path / f"damaged.{suffix}", noise(size=(6, 4)), 6)
    path.write_bytes(damaged(path.read_bytes(), changes))
    with suppress(InputError):
        assert read_image(path).shape[2] == 3
