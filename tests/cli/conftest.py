import pytest

pytest.register_assert_rewrite("support")

from support import result_of, sample, train, write_split  # noqa: E402


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """A folder with 700 digits to train on, which a CPU cuts in two, and 200 to test."""
    folder = tmp_path_factory.mktemp("digits")
    write_split(folder, "train", *(part[:700] for part in sample("train")))
    return write_split(folder, "t10k", *(part[:200] for part in sample("test")))


@pytest.fixture(scope="session")
def finished(tmp_path_factory, digits):
    """The folder of `train(digits, folder)`. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("finished")
    result_of(*train(digits, folder))
    return folder


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    """A small model that reads neat digits."""
    folder = tmp_path_factory.mktemp("reader")
    command = train("sample", folder, recipe="fast", layers=96, batch=64, lr="0.005:0", epochs=12)
    return result_of(*command)["model"]
