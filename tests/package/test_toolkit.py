"""What configuring makes of a CUDA toolkit, and of the architectures asked for. Nothing is compiled."""

import json
import re
import shutil
from pathlib import Path

import pytest
from outside import BUILD, ENVIRONMENT, ROOT, attempt, run

CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
NVCC = CACHE.get("CUDAToolkit_NVCC_EXECUTABLE", "")
ENVIRONMENT.pop("CUDAARCHS", None)
LIBRARY_ALONE = ["-DPERCEPTILE_APPS=OFF", "-DPERCEPTILE_PYTHON=OFF", "-DPERCEPTILE_TESTS=OFF"]
TOOLKIT = ["-G", "Ninja", f"-DCUDAToolkit_NVCC_EXECUTABLE={NVCC}", f"-DCMAKE_CUDA_COMPILER={NVCC}"]

pytestmark = pytest.mark.skipif(
    "-x cu " not in (BUILD / "compile_commands.json").read_text(), reason="this build has no CUDA"
)


def code_of(file):
    """The machine code and PTX that the folder `build` compiles the file to."""
    entries = json.loads(Path("build/compile_commands.json").read_text())
    (command,) = (entry["command"] for entry in entries if entry["file"].endswith(file))
    return {name for names in re.findall(r",code=\[(.*?)\]", command) for name in names.split(",")}


def check_every_card_is_served(code):
    known = {int(number) for number in re.findall(r"\d+", run(NVCC, "--list-gpu-code"))}
    for card in known & {75, 80, 86, 89, 100, 103, 120}:
        assert any(f"sm_{older}" in code for older in range(card - card % 10, card + 1)), card
    assert {"sm_90a", "compute_80"} <= code


def configure_parent(*lines, options=(), environment=None):
    Path("own.cu").touch()
    start = ["cmake_minimum_required(VERSION 3.25)", "project(Parent CXX)"]
    Path("CMakeLists.txt").write_text("\n".join([*start, *lines, "add_library(own own.cu)"]))
    settings = [*TOOLKIT, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options]
    run("cmake", "-S", ".", "-B", "build", *settings, environment=environment)


ENABLE = "enable_language(CUDA)"
ADD = f'add_subdirectory("{ROOT}" perceptile)'


def test_a_parent_that_enables_cuda_passes_on_its_choice_but_not_the_default_of_nvcc():
    for _ in range(2):
        configure_parent(ENABLE, ADD)
        check_every_card_is_served(code_of("card.cu"))
        assert len(code_of("own.cu")) == 2

    for requested, expected in {
        "75": {"sm_75", "compute_75"},
        "70-real;86-real": {"sm_86"},
        "90": {"sm_90a", "compute_90"},
        "90-real;90a-real;990-real": {"sm_90a", "compute_80"},
        "OFF": set(),
    }.items():
        configure_parent(ENABLE, ADD, options=[f"-DCMAKE_CUDA_ARCHITECTURES={requested}"])
        assert code_of("card.cu") == expected

    configure_parent(ENABLE, ADD, options=["-DCMAKE_CUDA_ARCHITECTURES=all"])
    check_every_card_is_served(code_of("card.cu"))
    configure_parent(ENABLE, "set(CMAKE_SYSTEM_PROCESSOR aarch64)", ADD)
    assert "sm_87" in code_of("card.cu")


def test_a_parent_may_enable_cuda_afterwards():
    configure_parent(ADD, ENABLE)
    check_every_card_is_served(code_of("card.cu"))
    assert code_of("own.cu")


def test_cudaarchs_is_followed():
    run("cmake", "-S", ROOT, "-B", "build", *TOOLKIT, *LIBRARY_ALONE, environment={"CUDAARCHS": "75"})
    assert code_of("card.cu") == {"sm_75", "compute_75"}
    run("cmake", "build")
    assert code_of("card.cu") == {"sm_75", "compute_75"}


def test_the_test_script_builds_for_the_cards_in_the_machine_or_else_for_all():
    # A copy of the script, which stops where it has configured.
    shutil.copytree(ROOT / "scripts", "scripts")
    with Path("scripts/common.bash").open("a") as common:
        common.write(f"root='{ROOT}'; install_packages() {{ :; }}; install_python_packages() {{ :; }}\n")
        common.write('cmake() { [[ $1 != --build ]] || exit 0; command cmake "$@"; }\n')
        common.write('nvidia-smi() { echo "$CARDS"; }\n')

    def code_for(cards):
        environment = {"CARDS": cards, "PERCEPTILE_BUILD": "build"}
        run("scripts/test", *TOOLKIT, *LIBRARY_ALONE, environment=environment)
        return code_of("card.cu")

    assert code_for("6.1\n8.7\n9.0") == {"sm_87", "sm_90a"}
    check_every_card_is_served(code_for(""))


@pytest.mark.parametrize(
    ("header", "package"), [("curand_philox4x32_x.h", "libcurand-dev"), ("cublas_v2.h", "libcublas-dev")]
)
def test_a_missing_header_is_named_with_its_package(header, package):
    # The same toolkit, seen through links to all of its headers but one.
    headers = (Path(CACHE["CUDAToolkit_BIN_DIR"]).parent / "include").resolve()
    Path("toolkit/bin").mkdir(parents=True)
    Path("toolkit/include").mkdir()
    for file in set(headers.iterdir()) - {headers / header}:
        Path("toolkit/include", file.name).symlink_to(file)
    toolkit = [
        f"-DCUDAToolkit_BIN_DIR={Path('toolkit/bin').resolve()}",
        f"-DCUDA_CUDART={CACHE['CUDA_CUDART']}",
    ]

    result = attempt("cmake", "-S", ROOT, "-B", "build", *TOOLKIT, *toolkit, "-DPERCEPTILE_TESTS=OFF")
    assert result.returncode == 0, result.stderr
    assert f"lacks {header} (from {package}), so Perceptile is built for the CPU alone" in result.stderr
    assert "card.cu" not in Path("build/compile_commands.json").read_text()
