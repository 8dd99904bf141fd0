"""The commands that only look: inspect and deform."""

import shutil

import numpy as np
from support import result_of, run, sample, write_split


def test_a_data_sets_digest_follows_its_content_and_not_its_files(tmp_path):
    splits = result_of("inspect", "sample")["splits"]
    shapes = [(s["name"], s["count"], s["height"], s["width"], s["classes"]) for s in splits]
    assert shapes == [("train", 4000, 28, 28, 10), ("test", 1000, 28, 28, 10)]

    images, labels = sample("train")
    (same,) = result_of("inspect", write_split(tmp_path / "same", "train", images, labels))["splits"]
    (other,) = result_of("inspect", write_split(tmp_path / "other", "train", images, np.roll(labels, 1)))[
        "splits"
    ]
    assert same["digest"] == splits[0]["digest"] != other["digest"]
    assert splits[0]["digest"] in run("inspect", "sample")[0]


def test_a_model_is_known_by_its_content(finished, tmp_path):
    file = shutil.copy(finished / "best.safetensors", tmp_path / "nameless")
    model = result_of("inspect", file)
    assert model["widths"] == [841, 24, 10]
    assert model["parameters"] == 842 * 24 + 25 * 10
    assert model["recipe"]["name"] == "quick"
    assert "841-24-10" in run("inspect", file)[0]


def test_deform_draws_a_grid_that_follows_the_seed(digits, tmp_path):
    def sheet(seed):
        result = result_of("deform", "--data", digits, "-o", "sheet.png", "--seed", seed)
        png = (tmp_path / "sheet.png").read_bytes()
        assert png.startswith(b"\x89PNG")
        width, height = np.frombuffer(png, ">u4", count=2, offset=16)
        assert (width, height) == (30 * result["columns"] + 1, 30 * result["rows"] + 1)
        return png

    assert sheet(1) == sheet(1) != sheet(2)
