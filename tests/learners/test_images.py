import csv
import io
import json
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hes
from hes.learners.images import backbone, pipeline
from hes.learners.images.backbone import read_picture
from hes.learners.images.features import extract_features, find_images
from hes.learners.images.pipeline import ImageClassifier, fit_reduction, held_out_answers
from tests.pictures import draw

COLOURS = {"red": (200, 40, 40), "blue_dark": (20, 20, 130), "blue_pale": (130, 130, 250)}


class Patches:
    """A backbone that needs no Torch: the mean colours of sixteen patches."""

    side = 16

    def __init__(self, name="patches"):
        self.name = name

    def __call__(self, pixels):
        features = pixels.reshape(-1, 4, 4, 4, 4, 3).mean(axis=(2, 4), dtype=np.float32).reshape(len(pixels), -1)
        return features if self.name == "patches" else -features


@pytest.fixture
def folder(tmp_path):
    for label, colour in COLOURS.items():
        for number in range(6):
            draw(tmp_path / "cells" / label / f"slide{number // 2}{label}-{number}.png", colour, number)
    return tmp_path / "cells"


@pytest.fixture
def patches(monkeypatch):
    monkeypatch.setattr(backbone, "PretrainedBackbone", Patches)
    monkeypatch.setattr(pipeline, "PretrainedBackbone", Patches)
    return "--backbone", "patches"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_features_make_a_table_and_name_unreadable_files(cli, folder, patches, tmp_path):
    whole = (folder / "red" / "slide0red-0.png").read_bytes()
    for name, content in {"cut.png": whole[:200], "notes.txt": b"hello", ".DS_Store": b"", "twin.png": whole}.items():
        (folder / "red" / name).write_bytes(content)
    draw(folder / "=1+1.png", (0, 0, 0), 1)
    result = cli("features", folder, "-o", tmp_path / "cases.csv", "--augment", 2, *patches)
    assert "cut.png: cannot read" in result.stderr
    assert "notes.txt: this is not an image" in result.stderr
    assert "DS_Store" not in result.stderr
    rows = rows_of((tmp_path / "cases.csv").read_text())
    assert (len(rows), len(rows[0])) == (3 * 20, 3 + 48)
    assert (rows[0]["image"], rows[0]["class"]) == ("'=1+1.png", "")
    assert len({row["f1"] for row in rows[3:6]}) == 3
    twins = [row for row in rows if row["group"] == "red/slide0red-0.png"]
    assert [row["image"] for row in twins] == [
        f"red/{name}.png{copy}" for name in ("slide0red-0", "twin") for copy in ("", "#1", "#2")
    ]


def test_results_depend_on_the_seed_and_not_on_the_batch(folder):
    first, same, other = (
        extract_features(find_images(folder), Patches(), augment=1, batch=batch, seed=seed).values
        for batch, seed in ((1, 0), (5, 0), (5, 1))
    )
    assert (first == same).all()
    assert (first[::2] == other[::2]).all()
    assert (first[1::2] != other[1::2]).any(axis=1).all()


def test_no_copy_leaks_into_the_estimate(tmp_path):
    for number in range(60):
        draw(tmp_path / "ab"[number % 2] / f"{number // 2}{'ab'[number % 2]}.png", (128, 128, 128), number)
    images = extract_features(find_images(tmp_path), Patches()).take(np.repeat(np.arange(60), 3))
    pairs = list(held_out_answers(images, Patches()))
    assert np.mean([truth == answer for truth, answer in pairs]) < 0.7


def test_groups_by_pattern(folder):
    images = extract_features(find_images(folder / "red"), Patches(), group_by=r"slide(\d)")
    assert [row.group for row in images.rows] == list("001122")
    with pytest.raises(hes.HesError, match="matches no image"):
        extract_features(find_images(folder), Patches(), group_by="patient")


def test_an_image_reads_the_same_however_it_was_saved(tmp_path):
    greys = np.random.default_rng(0).integers(0, 256, (9, 14), dtype=np.uint8)
    plain, turned = Image.fromarray(greys), Image.Exif()
    turned[0x0112] = 6
    plain.save(tmp_path / "plain.png")
    plain.convert("RGBA").save(tmp_path / "alpha.png")
    plain.convert("P").save(tmp_path / "palette.BMP")
    plain.rotate(90, expand=True).save(tmp_path / "camera.png", exif=turned)
    Image.fromarray(greys.astype(np.uint16) * 257).save(tmp_path / "deep.tif")
    assert len({read_picture(path, 16).tobytes() for path in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize("shape", [(30, 80), (80, 10)])
@pytest.mark.parametrize("never_negative", [False, True])
def test_the_reduction_is_scikit_learn_s(shape, never_negative):
    labels = np.arange(shape[0]) % 4
    features = np.random.default_rng(0).normal(size=shape) + np.eye(shape[1])[labels]
    peer = make_pipeline(StandardScaler(), PCA(), LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5))
    expected = peer.fit_transform(np.abs(features) if never_negative else features, labels)
    features = features**2 if never_negative else features
    assert np.abs(fit_reduction(features, labels)(features)) == pytest.approx(np.abs(expected), abs=1e-6)


def test_fit_save_and_classify_new_images(cli, folder, patches, tmp_path):
    saved = tmp_path / "cells.json"
    result = cli("images", "fit", folder, "-o", saved, "--merge", "blue_*=blue", "--augment", 1, *patches)
    assert ["all", "18", "100.0%"] in [line.split() for line in result.stdout.splitlines()]
    new = [draw(tmp_path / f"{label}.jpg", colour, 99) for label, colour in COLOURS.items()]
    assert [row["class"] for row in rows_of(cli("images", "classify", saved, *new).stdout)] == ["red", "blue", "blue"]
    assert "not the backbone" in cli("images", "classify", saved, *new, "--backbone", "other", status=1).stderr
    for command in (("features", folder, *patches), ("images", "classify", saved, *new)):
        (table := tmp_path / "mine.csv").write_text("image,class\na.png,red\n")
        assert "--force" in cli(*command, "-o", table, status=1).stderr
        cli(*command, "-o", table, "--force")
        cli(*command, "-o", table)


def test_an_image_of_something_else_gets_no_class(cli, folder, patches, tmp_path):
    for label, colour in COLOURS.items():
        for number in range(6, 11):
            draw(folder / label / f"{number}.png", colour, number)
    cli("images", "fit", folder, "-o", saved := tmp_path / "cells.json", *patches, "--no-estimate")
    new = draw(tmp_path / "red.png", COLOURS["red"], 99), draw(tmp_path / "green.png", (0, 220, 0), 99)
    result = cli("images", "classify", saved, *new)
    assert [row["class"] for row in rows_of(result.stdout)] == ["red", ""]
    assert "No class for 1 image" in result.stderr
    earlier = {key: value for key, value in json.loads(saved.read_text()).items() if key != "reach"}
    saved.write_text(json.dumps(earlier))
    assert ImageClassifier.load(saved).classify(new[1]).label


def test_a_loaded_classifier_answers_as_it_did_and_damage_is_noticed(folder, tmp_path):
    images, path = extract_features(find_images(folder), Patches()), tmp_path / "cells.json"
    fitted = ImageClassifier.fit(images, Patches())
    fitted.save(path)
    new = draw(tmp_path / "new.png", (150, 40, 90), 5)
    assert ImageClassifier.load(path, Patches()).classify(new).memberships == pytest.approx(
        fitted.classify(new).memberships
    )
    saved = json.loads(path.read_text())
    damaged = [{**saved, key: value} for key in saved if key != "backbone" for value in (None, [[1]])]
    for text in ["", "[]", path.read_text()[:500], *map(json.dumps, damaged)]:
        path.write_text(text)
        with pytest.raises(hes.HesError, match="not a saved image classifier"):
            ImageClassifier.load(path, Patches())


def test_faults_of_the_commands(cli, folder, patches, tmp_path):
    (tmp_path / "empty").mkdir()
    table, saved = ("-o", tmp_path / "x.csv", *patches), ("-o", tmp_path / "x.json", *patches)
    assert "no such file or folder" in cli("features", tmp_path / "nowhere", *table, status=1).stderr
    assert "holds no images" in cli("features", tmp_path / "empty", *table, status=1).stderr
    assert "at least two classes" in cli("images", "fit", folder / "red", *saved, status=1).stderr
    assert "no subfolder" in cli("images", "fit", folder, "--merge", "green=x", *saved, status=1).stderr
    assert not list(tmp_path.glob("x.*"))


def test_a_fit_replaces_only_an_earlier_classifier(cli, folder, patches, tmp_path):
    (mine := tmp_path / "mine.json").write_text('{"notes": 1}')
    command = "images", "fit", folder, "-o", mine, "--no-estimate", *patches
    assert "--force" in cli(*command, status=1).stderr
    assert mine.read_text() == '{"notes": 1}'
    cli(*command, "--force")
    cli(*command)


def test_without_torch_the_extra_is_named(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[images]"' in cli("features", folder, "-o", tmp_path / "x.csv", status=1).stderr


@pytest.mark.parametrize("tiny_backbone", ["ResNet", "ViT"], indirect=True)  # That ViT has no weights for its pooler.
def test_a_real_backbone_in_a_folder(cli, folder, tmp_path, tiny_backbone):
    cli("images", "fit", folder, "-o", tmp_path / "cells.json", "--backbone", tiny_backbone)
    new = draw(tmp_path / "new.png", COLOURS["red"], 50)
    assert ImageClassifier.load(tmp_path / "cells.json").classify(new).label == "red"
    (tiny_backbone / "model.safetensors").rename(tiny_backbone / "pytorch_model.bin")
    assert "cannot load this backbone" in cli("images", "classify", tmp_path / "cells.json", new, status=1).stderr
