import numpy as np
import pytest
import tifffile
from PIL import Image

from cascadekit import InputError, read_image
from cascadekit.images.files import read_header
from tests.pictures import noise, save_picture

PIXELS = noise()
DEEP = PIXELS.astype(np.uint16) * 257
PLANES = DEEP.transpose(2, 0, 1)
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
BLUE_FIRST = "".join(
    f'<Item name="COLORINTERP" sample="{band}" role="colorinterp">{colour}</Item>'
    for band, colour in enumerate(["Blue", "Green", "Red"])
)


@pytest.fixture
def tiff(tmp_path):
    def write(values, **options):
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        return tmp_path / "a.tif"

    return write


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PLANES, {"photometric": "rgb", "planarconfig": "separate"}),
        (PLANES, {"photometric": "minisblack", "planarconfig": "separate", "tile": (16, 16)}),
        (PIXELS.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (DEEP, BANDS),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 7, "compression": "zlib"}),
        (DEEP, {"tile": (16, 80)}),
        (DEEP, {"byteorder": ">", "bigtiff": True}),
        (DEEP, {"compression": "lzw", "predictor": True}),
        (DEEP, {"compression": "zstd", "tile": (32, 32)}),
        (DEEP >> 4, {"bitspersample": 12}),
        (np.float32(PIXELS / 255), {"photometric": "rgb", "compression": "zlib", "predictor": True}),
        (np.float16(PIXELS / 255), BANDS),
        (PIXELS.astype(np.int16), BANDS),
        (PIXELS.astype(np.float64), BANDS),
        (np.dstack([DEEP, DEEP[::-1, :, 0]]), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (np.dstack([DEEP[..., ::-1], DEEP]), {**BANDS, "extratags": [(42112, "s", 0, BLUE_FIRST)]}),
        (np.dstack([~DEEP, 0 * DEEP[..., 0]]), {"photometric": "separated"}),
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (PLANES, {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}}),
        (PLANES, {"photometric": "minisblack"}),
        (DEEP, {"photometric": "minisblack"}),
    ],
)
@pytest.mark.parametrize("largest_whole", [0, 10**6], ids=["by rows", "whole"])
def test_every_layout_gives_the_same_picture(tiff, monkeypatch, values, options, largest_whole):
    monkeypatch.setattr("cascadekit.images.decoders.tiff.LARGEST_WHOLE", largest_whole)
    path = tiff(values, **options)
    assert np.array_equal(read_image(path), PIXELS)
    assert read_header(path).size(True) == (80, 50)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("RGB", name) for name in ("tiff_lzw", "packbits", "tiff_adobe_deflate", "jpeg")),
        *(("1", name) for name in ("raw", "group3", "group4", "tiff_ccitt")),
        *((mode, "tiff_lzw") for mode in ("P", "CMYK", "YCbCr", "LAB", "LA")),
        *((mode, "jpeg") for mode in ("YCbCr", "L", "CMYK")),
    ],
)
def test_what_libtiff_writes_is_read_as_it_reads_it(tmp_path, mode, compression):
    Image.fromarray(PIXELS).convert(mode).save(path := tmp_path / "a.tif", compression=compression)
    with Image.open(path) as image:
        assert np.array_equal(read_image(path), np.asarray(image.convert("RGB")))


def test_grey_scales(tiff):
    grey = PIXELS[..., 0]
    assert np.array_equal(read_image(tiff(~grey, photometric="miniswhite"))[..., 0], grey)
    assert np.array_equal(read_image(tiff(~DEEP[..., 0], photometric="miniswhite"))[..., 0], grey)
    assert np.array_equal(read_image(tiff(grey >> 4, bitspersample=4))[..., 0], (grey >> 4) * 17)


def test_two_declared_channels_are_red_and_green(tiff):
    assert np.array_equal(read_image(tiff(PLANES[:2], imagej=True, metadata={"axes": "CYX"})), PIXELS * [1, 1, 0])


def test_premultiplied_alpha_is_not_multiplied_again(tiff):
    values = np.uint8([[[0, 0, 0, 255], [20, 0, 0, 51], [0, 0, 0, 0]]])
    path = tiff(values, photometric="rgb", extrasamples=["assocalpha"])
    assert read_image(path)[0].tolist() == [[0, 0, 0], [224, 204, 204], [255, 255, 255]]


def test_gdals_no_data_does_not_set_the_range(tiff):
    values = PIXELS[..., 0].astype(np.int16)
    values[:, :50] = 12345
    pixels = read_image(tiff(values, extratags=[(42113, "s", 0, "12345")]))[..., 0]
    assert np.array_equal(pixels[:, 50:], PIXELS[:, 50:, 0])
    assert not pixels[:, :50].any()


def test_tiles_that_are_left_out_are_empty(tiff, monkeypatch):
    monkeypatch.setattr("cascadekit.images.decoders.tiff.LARGEST_WHOLE", 0)
    path = tiff(iter([DEEP[:16, :16], None]), shape=(16, 32, 3), dtype="u2", tile=(16, 16), compression="zlib")
    assert np.array_equal(read_image(path), np.hstack([PIXELS[:16, :16], 0 * PIXELS[:16, :16]]))


def test_a_thumbnail_is_passed_over_and_further_pages_are_named(tmp_path, caplog):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for values, kind in [(PIXELS[::4, ::4], 1), (PIXELS, 0), (noise(1), 0)]:
            file.write(values, subfiletype=kind, metadata=None)
    assert np.array_equal(read_image(path), PIXELS)
    assert "several pages" in caplog.text


def test_the_orientation_is_always_applied_once(tmp_path):
    path = save_picture(tmp_path / "turned.tif", orientation=6)
    assert np.array_equal(read_image(path), np.rot90(PIXELS, -1))
    assert np.array_equal(read_image(path, exif=False), np.rot90(PIXELS, -1))
    assert read_header(path).size(True) == (50, 80)


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (np.dstack([DEEP, DEEP[..., :2]]), BANDS, "5 bands"),
        (np.dstack([DEEP, DEEP[..., :1]]), BANDS, "4 bands"),
        (PLANES[:2], {"photometric": "minisblack", "planarconfig": "separate"}, "2 bands"),
        (PLANES, {"imagej": True, "metadata": {"axes": "ZYX"}}, "stack of 3×50×80"),
        (np.vstack([PLANES, PLANES]), {}, "stack of 6×50×80"),
        (DEEP[..., 0], {"photometric": "cfa"}, "CFA"),
        (DEEP, {"extratags": [(50706, "B", 4, (1, 4, 0, 0))]}, "raw file"),
        (DEEP[..., 0].astype(np.complex64), {}, "integers or floats"),
    ],
)
def test_what_has_no_single_reading_is_refused(tiff, values, options, cause):
    with pytest.raises(InputError, match=cause):
        read_image(tiff(values, **options))


@pytest.mark.parametrize("options", [{"tile": (16, 16)}, {"rowsperstrip": 8}, {"compression": "jpeg"}, {}])
def test_missing_pixels_are_an_error(tiff, options):
    path = tiff(PIXELS, **options)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
