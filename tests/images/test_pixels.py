import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cascadekit import ConfigError, InputError, read_image
from tests.damage import seeded
from tests.pictures import noise

PIXELS = noise()
COINS = skimage.data.coins()
THERMAL = COINS.astype(np.uint16) * 4 + 51200


def distance(pixels, plain):
    """The mean difference in grey levels."""
    return np.abs(pixels.astype(int) - np.atleast_3d(plain)).mean()


def assert_shows(pixels, plain):
    assert np.corrcoef(pixels.ravel(), plain.ravel())[0, 1] > 0.999
    assert pixels.std() > 0.95 * plain.std()


@pytest.mark.parametrize(
    "widen",
    [
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: (pixels.astype(np.uint16) << 8).astype(">u2"),
        lambda pixels: pixels.astype(np.int64),
        lambda pixels: pixels / 255,
        lambda pixels: pixels * np.float32(1 / 255),
        lambda pixels: np.float16(pixels / 255),
        np.float32,
    ],
)
@pytest.mark.parametrize(("divisor", "offset"), [(1, 0), (8, 0), (4, 150)], ids=["plain", "dark", "hazy"])
def test_an_8_bit_picture_in_a_wider_type_is_unchanged(photo, widen, divisor, offset):
    plain = photo // divisor + offset
    assert np.array_equal(read_image(widen(plain)), plain)


@pytest.mark.parametrize("scale", [1, 255])
def test_interpolated_floats_keep_their_scale(photo, scale):
    resized = cv2.resize(np.float32(photo / 255), (300, 200), interpolation=cv2.INTER_CUBIC)
    assert distance(read_image(resized * scale), np.rint(resized * 255).clip(0, 255)) < 0.01


@pytest.mark.parametrize(
    "values",
    [
        THERMAL,
        COINS.astype(np.int16) * 8 - 1000,
        COINS / 127.5 - 1,
        np.float32(COINS * 0.04 + 290),
        np.float32(COINS * 1e-9),
        COINS * 1e-4 + 0.78,
        COINS.astype(np.uint32) * 3 + 4_000_000_000,
    ],
)
def test_a_picture_on_another_scale_is_stretched(values):
    assert_shows(read_image(values)[..., 0], COINS)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (np.s_[0, 0], 65535),
        (np.s_[::7, ::5], 60001),
        (np.s_[:, 100], 3),
        (np.s_[:10, :10], 61234),
        (np.s_[:, :250], 0),
        (np.s_[:100], 65535),
        (np.s_[:200], -9999),
        (np.s_[:200], np.finfo(np.float32).min),
        (np.s_[:200], np.nan),
        (np.s_[::3, ::3], np.inf),
    ],
)
@pytest.mark.parametrize("clean", [THERMAL, COINS * np.uint16(16)], ids=["thermal", "12-bit"])
def test_outliers_and_missing_data_do_not_set_the_range(clean, place, value):
    values, is_kept = clean.astype(np.uint16 if value in range(65536) else np.float32), np.ones(clean.shape, bool)
    values[place], is_kept[place] = value, False
    assert_shows(read_image(values)[is_kept, 0], COINS[is_kept])


def test_single_holes_are_filled_and_areas_are_black():
    values = np.ma.masked_array(COINS / 255, np.zeros(COINS.shape, bool))
    values[:50], values[101::9, 1::9] = np.ma.masked, np.ma.masked
    pixels = read_image(values)
    assert not pixels[:50].any()
    assert distance(pixels[101::9, 1::9], COINS[101::9, 1::9]) < 8


@pytest.mark.parametrize("spread", [0, 20])
@pytest.mark.parametrize("contrast", [4000, -4000])
def test_a_few_small_objects_stand_out_from_their_grounds_noise(spread, contrast):
    values = np.random.default_rng(0).normal(9001, spread, (600, 600))
    values[100:120, 100:120] += contrast
    pixels = read_image(values.astype(np.uint16)).astype(int)
    assert abs(pixels[110, 110, 0] - pixels[300:].mean()) > 200
    assert pixels[300:].std() < 15


@pytest.mark.parametrize(("value", "grey"), [(0.5, 128), (0.0, 0), (1.0, 255), (128, 128), (51201, 200), (-300.5, 128)])
def test_a_flat_picture_stays_flat(value, grey):
    assert np.abs(read_image(np.full((9, 9), value)).astype(int) - grey).max() <= 1


def test_two_values_stay_apart():
    for values in ([[51200, 52224]], [[0, 1024]], [[False, True]]):
        assert np.ptp(read_image(np.array(values))) >= 128


def logo(*colours):
    values = np.zeros((40, 40 * len(colours), 4), np.uint8)
    for number, colour in enumerate(colours):
        values[10:30, 40 * number + 10 : 40 * number + 30] = (colour, colour, colour, 255)
    return values


@pytest.mark.parametrize(("colours", "ground"), [([0], 255), ([120], 255), ([255], 0), ([240], 0), ([0, 255], 128)])
@pytest.mark.parametrize("widen", [np.uint8, lambda values: values * np.uint16(257), lambda values: values / 255])
def test_the_ground_behind_transparent_parts_shows_the_outlines(colours, ground, widen):
    values = logo(*colours)
    assert np.array_equal(read_image(widen(values)), np.where(values[..., 3:], values[..., :3], ground))


def test_alpha_blends_unless_it_is_the_same_everywhere():
    assert read_image(np.uint8([[[0, 0], [0, 255], [100, 51]]]))[0, :, 0].tolist() == [255, 0, 224]
    assert read_image(np.uint8([[[0, 0], [0, 1]]]))[0, :, 0].tolist() == [255, 0]
    for alpha in (0, 3, 255):
        assert np.array_equal(read_image(np.dstack([PIXELS, np.full((50, 80), alpha, np.uint8)])), PIXELS)


def test_transparent_pixels_do_not_set_the_range():
    values = np.dstack([THERMAL, np.full_like(THERMAL, 65535)])
    values[:150] = 1234, 0
    assert distance(read_image(values)[150:], read_image(THERMAL[150:])) < 1


class Foreign:
    def __array__(self, dtype=None, copy=None):
        return PIXELS


def test_layouts_of_arrays_agree():
    first = np.ascontiguousarray(PIXELS.transpose(2, 0, 1))
    for image in (first, first[None], first / 255, PIXELS[None], np.asfortranarray(PIXELS), Foreign()):
        assert np.array_equal(read_image(image), PIXELS)
    assert np.array_equal(read_image(first[:1]), read_image(PIXELS[..., 0]))


def test_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(PIXELS).permute(2, 0, 1).contiguous()
    for image in (tensor, torch.from_numpy(PIXELS), (tensor / 255).requires_grad_()[None], (tensor / 255).half()):
        assert np.array_equal(read_image(image), PIXELS)
    assert distance(read_image((tensor / 255).bfloat16()), PIXELS) < 0.5
    assert np.array_equal(read_image(tensor[:, :9, :3]), PIXELS[:9, :3])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.stack([PIXELS, PIXELS]), "batch of images"),
        (np.zeros((9, 9, 5)), "1 to 4 channels"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.zeros((0, 4, 3), np.uint8), "no pixels"),
        (np.broadcast_to(np.float32(0), (20_000, 20_000)), "200 megapixels"),
        ([[0]], "not list"),
    ],
)
def test_a_wrong_array_is_explained(image, cause):
    with pytest.raises(InputError, match=cause):
        read_image(image)


@pytest.mark.parametrize("value_range", [(5, 5), (0, np.inf), (0, np.nan), (1,), "ab", 7])
def test_a_wrong_range_is_explained(value_range):
    with pytest.raises(ConfigError, match="lower to a higher number"):
        read_image(THERMAL, value_range=value_range)


@pytest.mark.filterwarnings("error")
@seeded(200)
@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i1", ">u2", "i4", "u8", "f2", "f4", "f8"]),
        st.tuples(st.integers(5, 7), st.integers(1, 4), st.integers(1, 4)),
    )
)
def test_any_numbers_give_pixels_and_stay_as_they_were(values):
    before = values.tobytes()
    if np.isfinite(values).any():
        pixels = read_image(values)
        assert (pixels.shape, pixels.dtype, values.tobytes()) == ((*values.shape[:2], 3), np.uint8, before)
