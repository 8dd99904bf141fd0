import json

from outside import ROOT, check_c_consumer, check_cpp_consumer, configure_consumer, run


def test_a_project_fetches_the_libraries_alone_and_trains(tmp_path):
    # A repository of the files as they are now, committed or not.
    repository = tmp_path / "perceptile.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    run(*git, "add", "--all", cwd=ROOT)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run(*git, *identity, "commit", "--message=Test")

    build = tmp_path / "build"
    settings = {"URL": repository.as_uri(), "ALSO_LANGUAGE": "CXX", "CMAKE_EXPORT_COMPILE_COMMANDS": "ON"}
    run(*configure_consumer(build, **settings, PERCEPTILE_CUDA="OFF"))
    commands = [entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())]
    targets = {command.split("CMakeFiles/")[1].split(".dir/")[0] for command in commands}
    libraries = {"c", "engine", "io", "kernels", "model", "run", "sys", "train", "util"}
    assert targets == {"in_c", "in_cpp", "resumes", *(f"perceptile_{name}" for name in libraries)}
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()

    run("cmake", "--build", build, "--parallel", 2)
    check_c_consumer(build / "in_c")
    check_cpp_consumer(build / "in_cpp")

    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
