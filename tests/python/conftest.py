import pytest

pytest_plugins = ["scripted_model"]
pytest.register_assert_rewrite("support", "torch_support")


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
