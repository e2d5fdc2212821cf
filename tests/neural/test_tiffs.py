"""Pictures that are turned, inverted, or deeper than 16 bits."""

import numpy as np
import pytest
import tifffile

import moindre as md
from moindre.data.images import ImageRecipe

LEVELS = np.arange(24 * 40).reshape(24, 40) % 251 / 250


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_a_turned_picture_is_read_upright(orientation, turns, tmp_path):
    stored = np.rot90(np.rint(255 * LEVELS), turns).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a1.tif", stored, extratags=[(274, "H", 1, orientation, True)])
    np.testing.assert_allclose(md.read_images(tmp_path)[0][0], LEVELS.ravel(), atol=0.002)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_white_may_be_zero(dtype, white, tmp_path):
    tifffile.imwrite(tmp_path / "a1.tif", (white * (1 - LEVELS)).astype(dtype), photometric="miniswhite")
    np.testing.assert_allclose(md.read_images(tmp_path)[0][0], LEVELS.ravel(), atol=0.004)


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("f4", 255), ("f4", 65535), ("i4", 65535), ("i4", 2**31 - 1), ("u4", 2**32 - 1)]
)
def test_deep_pictures_share_one_scale(dtype, white, tmp_path):
    for name, share in {"bright1": 1, "dark1": 0.002}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", (share * white * LEVELS).astype(dtype))
    expected = np.outer([1, 0.002], LEVELS)
    np.testing.assert_allclose(md.read_images(tmp_path)[0], expected, atol=2e-5)
    np.testing.assert_allclose(md.read_images(tmp_path, white=2 * white)[0], expected / 2, atol=2e-5)


@pytest.mark.filterwarnings("ignore::moindre.FitWarning")
def test_a_model_keeps_the_scale_of_its_pictures(run, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for number in range(4):
        for name, white in {"bright": 250, "dark": 1}.items():
            tifffile.imwrite(folder / f"{name}{number}.tif", (white * np.roll(LEVELS, number)).astype("f4"))
    assert run("fit", folder, "--features", "pixels", "--hidden", "0", "--save", tmp_path / "model")[0] == 0
    assert list(md.load(tmp_path / "model").predict(folder / "dark0.tif", "class")) == ["dark"]


def test_a_model_of_the_first_format_reads_pictures_as_it_was_trained(tmp_path):
    tifffile.imwrite(tmp_path / "a1.tif", (65535 * LEVELS).astype("u2"), photometric="miniswhite")
    tifffile.imwrite(tmp_path / "a2.tif", (1.5 * LEVELS).astype("f4"))
    rows = ImageRecipe("pixels", LEVELS.shape).read(tmp_path)[0]
    np.testing.assert_allclose(rows, np.outer([1, 1.5], LEVELS), atol=2e-5)


def test_a_pixel_that_is_not_a_number(tmp_path):
    tifffile.imwrite(tmp_path / "a1.tif", np.full((4, 4), np.nan, "f4"))
    with pytest.raises(md.DataError, match="a1.tif' is broken: some of its pixels are NaN"):
        md.read_images(tmp_path)
