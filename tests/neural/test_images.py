"""The image readers, and nets on real pictures."""

import gzip

import numpy as np
import pytest
from PIL import Image

import moindre as md

RAMP = np.repeat(np.linspace(0, 255, 48)[:, None], 32, axis=1).astype(np.uint8)


def test_modes_sizes_and_orientations_give_one_picture(tmp_path):
    grey, turn = Image.fromarray(RAMP), Image.Exif()
    turn[0x0112] = 6
    grey.save(tmp_path / "a1.png")
    grey.resize((64, 96)).convert("RGB").save(tmp_path / "a2.JPG", "JPEG", quality=98)
    grey.convert("CMYK").save(tmp_path / "A10.tif")
    grey.convert("P").save(tmp_path / "b_1.gif")
    grey.rotate(90, expand=True).save(tmp_path / "b_2.jpeg", exif=turn, quality=98)
    Image.fromarray(RAMP.astype(np.uint16) * 257).save(tmp_path / "b_3.png")
    Image.fromarray(np.stack([0 * RAMP, 255 - RAMP], axis=2)).save(tmp_path / "b_4 (copy).png")
    x, labels = md.read_images(tmp_path)
    assert labels.tolist() == [*"aaabbbb"]
    np.testing.assert_allclose(x, np.tile(RAMP.ravel() / 255, (7, 1)), atol=0.02)
    assert md.read_images(tmp_path, size=(6, 4))[0].shape == (7, 24)
    assert md.read_images(tmp_path, "hog")[0].shape == (7, 5 * 3 * 36)


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(RAMP).save(folder / name)


def test_sub_folders_are_classes_and_other_files_are_noted(tmp_path):
    save(tmp_path, "all/Cats/x.png", "all/dogs/2.png", "all/dogs/10.png", ".cache/3.png")
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.warns(md.FitWarning, match="Skipped 1 file.*notes.txt"):
        assert md.read_images(tmp_path)[1].tolist() == ["Cats", "dogs", "dogs"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no images"),
        (["a1.png", "17.png"], "class of '17.png'"),
        (["cat/1.png", "dog/1.png", "stray.png"], "'stray.png' lie in none"),
        (["train/cat/1.png", "train/dog/1.png", "test/cat/1.png"], "classes are unclear"),
        (["train/pos1.png", "train/neg1.png", "test/pos2.png"], "classes are unclear"),
    ],
)
def test_unclear_folders(tmp_path, names, message):
    save(tmp_path, *names)
    with pytest.raises(md.DataError, match=message):
        md.read_images(tmp_path)


@pytest.mark.parametrize("kept", [0, 60])
def test_a_broken_image_is_named(tmp_path, kept):
    save(tmp_path, "a1.png", "b1.png")
    (tmp_path / "b1.png").write_bytes((tmp_path / "a1.png").read_bytes()[:kept])
    with pytest.raises(md.DataError, match="b1.png' is broken"):
        md.read_images(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx(tmp_path, pack):
    values, file = np.arange(-3, 3).reshape(2, 3), tmp_path / "numbers"
    whole = bytes([0, 0, 0x0B, 2, 0, 0, 0, 2, 0, 0, 0, 3]) + values.astype(">i2").tobytes()
    file.write_bytes(pack(whole))
    assert md.read_idx(file).tolist() == values.tolist()
    for broken in (
        pack(whole[:-1]),
        pack(whole)[:-9],
        pack(whole + b"0"),
        pack(b"a,b\n1,2"),
        pack(whole[:4] + b"\xff" * 8),
    ):
        file.write_bytes(broken)
        with pytest.raises(md.DataError, match="numbers"):
            md.read_idx(file)


def mean_accuracy(fitter, x, labels):
    """On the first hundred pictures of each class, over random splits."""
    rng, rows, found = np.random.default_rng(0), np.r_[:100, 400:500], []
    for _ in range(80):
        train, test = np.split(rng.permutation(rows), [150])
        fit = fitter(x[train], labels[train], validation=(x[test], labels[test]))
        assert list(fit.history.filter(regex="loss|accuracy")) == ["loss", "accuracy", "val_loss", "val_accuracy"]
        found.append(np.mean(fit.predict(x[test], "class") == labels[test]))
    return np.mean(found)


@pytest.mark.filterwarnings("ignore:The fit did not converge")
@pytest.mark.parametrize("loss", ["squared", "cross_entropy"])
def test_pedestrians_from_pixels(outside_data, loss):
    x, labels = md.read_images(outside_data / "pieton", size=(28, 14))
    assert mean_accuracy(lambda *xy, **more: md.gradient_descent(*xy, "sigmoid", loss, **more), x, labels) > 0.81
    assert mean_accuracy(lambda *xy, **more: md.neuralnet(*xy, 0, loss=loss, **more), x, labels) > 0.81


def test_pedestrians_from_hog(outside_data):
    x, labels = md.read_images(outside_data / "pieton", "hog")
    assert mean_accuracy(lambda *xy, **more: md.neuralnet(*xy, 0, **more), x, labels) > 0.885


def test_mnist(outside_data):
    """The course trains on all the digits, and its test holds that to 98%."""
    x, y, test_x, test_y = (
        md.read_idx(outside_data / "mnist" / f"{part}-{kind}-ubyte.gz")
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    )
    fit = md.neuralnet(x[:5000], y[:5000], 32, task="classification")
    assert np.mean(fit.predict(test_x, "class") == test_y) >= 0.9
    assert fit.plot_weights().axes[0].images[0].get_array().shape == (28, 28)
