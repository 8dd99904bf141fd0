"""Each gets exit 2 and a message that names the cause, and nothing is overwritten."""

import gzip
import shutil
import struct
from pathlib import Path

import pytest
from support import (
    DEVICE,
    contents,
    idx,
    refusal_of,
    run,
    sample,
    train,
    with_file_size_limit,
    write_flowers,
    write_recipe,
    write_split,
)

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"


def flip_a_late_bit(content):
    return content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        (IMAGES, lambda content: b"", "empty"),
        (IMAGES, lambda content: b"<!DOCTYPE html><html>Forbidden</html>", "HTML"),
        (IMAGES, lambda content: content[:-1], "cut off"),
        (IMAGES, lambda content: gzip.compress(content)[:-999], "cut off"),
        (IMAGES, lambda content: content[:4] + struct.pack(">I", 2**31 - 1) + content[8:], "header"),
        (LABELS, lambda content: idx(sample("train")[1][:699]), "699"),
    ],
    ids=["empty", "html", "short", "short-gzip", "huge-header", "mismatched"],
)
def test_damaged_data(file, damage, cause, digits, tmp_path):
    data = shutil.copytree(digits, tmp_path / "data")
    (data / file).write_bytes(damage((data / file).read_bytes()))
    message = refusal_of(*train(data, tmp_path / "run")).replace(str(tmp_path), "")
    assert file in message
    assert cause in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:-1], "cut off"),
        (lambda content: struct.pack("<Q", 2**62) + content[8:], "header"),
        (flip_a_late_bit, "checksum"),
    ],
    ids=["empty", "short", "huge-header", "flipped-bit"],
)
def test_a_damaged_model_or_state(damage, cause, digits, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    model, state = Path("run/best.safetensors"), Path("run/state.safetensors")
    for file in (model, state):
        file.write_bytes(damage(file.read_bytes()))
    before = contents(folder)
    for file, command in [
        (model, ["inspect", model]),
        (model, ["eval", model, "--data", digits, "--device", DEVICE]),
        (model, train(digits, "new", init=model)),
        (state, train(digits, "run", "--resume")),
    ]:
        message = refusal_of(*command)
        assert str(file) in message
        assert cause in message
    assert contents(folder) == before
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"recipe": "paper-6"}, "unknown recipe 'paper-6'"),
        ({"recipe": "absent.json"}, "cannot read absent.json"),
        ({"layers": "2000000,2000000"}, "cannot fit in memory"),
        ({"layers": "2000000000,2000000000,2000000000"}, "cannot fit in memory"),
        ({"layers": "10,,5"}, "--layers"),
        ({"layers": "10,"}, "--layers"),
        ({"layers": "10,0"}, "'layers'"),
        ({"epochs": "99999999999"}, "--epochs"),
        ({"epochs": "-1"}, "'epochs'"),
        ({"seed": "-1"}, "--seed"),
        ({"lr": "nan"}, "'rate.first'"),
        ({"lr": "0.1:"}, "--lr"),
        ({"loss": "hinge"}, "unknown loss 'hinge'"),
        ({"engine": "sweep", "batch": 8}, "on-line"),
        ({"engine": "resident", "device": "cpu"}, "needs a GPU"),
        ({"device": "tpu"}, "unknown device 'tpu'"),
        ({"init": ""}, "--init"),
        ({"test": "absent"}, "absent"),
        ({"speed": 9}, "--speed"),
    ],
    ids=str,
)
def test_a_bad_flag(flags, cause, digits):
    assert cause in refusal_of(*train(digits, "run", **flags))
    assert not Path("run").exists()


def test_bad_usage_is_explained_on_standard_error():
    for arguments, cause in [((), "name a command"), (("fit",), "fit"), (("train", "--resume"), "--out")]:
        out, log = run(*arguments, code=2)
        assert not out
        assert cause in log


def test_an_unknown_recipe_key(digits):
    recipe = write_recipe(Path("typo.json"), deformation={"sigm": [5, 6]})
    assert "typo.json: unknown key 'deformation.sigm'" in refusal_of(*train(digits, "run", recipe=recipe))
    assert not Path("run").exists()


def test_cuda_without_a_gpu(digits):
    message = refusal_of(*train(digits, "run", device="cuda"), environment={"CUDA_VISIBLE_DEVICES": ""})
    assert "cannot use cuda:0: " in message
    assert not Path("run").exists()


def test_a_model_that_does_not_match(digits, finished, tmp_path):
    model = finished / "best.safetensors"
    assert "841-24-10" in refusal_of(*train(digits, "run", init=model, layers=25))
    images, labels = sample("test")
    eleven_classes = write_split(tmp_path / "data", "train", images, labels + 1)
    assert "class '10'" in refusal_of("eval", model, "--data", eleven_classes, "--device", DEVICE)
    assert "class '10'" in refusal_of(*train(eleven_classes, "run", init=model))
    assert not Path("run").exists()


def test_a_folder_that_holds_another_run(digits, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    assert "holds another run" in refusal_of(*train(digits, folder))
    assert contents(folder) == contents(finished)

    (folder / "state.safetensors").unlink()
    before = contents(folder)
    assert "holds another run" in refusal_of(*train(digits, folder, "--resume"))
    assert contents(folder) == before


def test_a_file_in_place_of_the_folder(digits):
    Path("notes").write_text("mine")
    assert "cannot make the folder notes" in refusal_of(*train(digits, "notes"))
    assert Path("notes").read_text() == "mine"


def test_a_write_that_fails_part_way(digits, finished, tmp_path):
    limit = with_file_size_limit(100_000)
    old = shutil.copytree(finished, tmp_path / "old")
    for folder, expected in [(tmp_path / "new", {".lock": b""}), (old, contents(finished))]:
        message = refusal_of(*train(digits, folder, "--resume"), **limit)
        assert message == f"cannot write {folder}/state.safetensors: File too large"
        assert contents(folder) == expected


def test_a_result_that_cannot_be_printed():
    with Path("/dev/full").open("w") as full:
        assert "standard output" in run("inspect", "sample", code=2, stdout=full)[1]


def test_a_table_for_a_model_of_pictures_is_refused_with_the_flag_that_settles_it(finished):
    model, table = finished / "best.safetensors", write_flowers("flowers.csv")
    advice = "plain features; see --shape"
    assert advice in refusal_of("eval", model, "--data", table)
    assert advice in refusal_of("train", "--init", model, "--data", table, "--epochs", 1)
