"""Each way to install, in a folder that has been moved or unpacked, so that no path may be built in."""

import json
import re
import shlex
import shutil

import pytest
from outside import (
    BUILD,
    CONSUMER,
    ROOT,
    attempt,
    check_c_consumer,
    check_cpp_consumer,
    check_run_consumer,
    configure_consumer,
    error_rates,
    run,
)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def package(generator, pattern, folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (file,) = folder.glob(pattern)
    return file


def library_folder(prefix):
    (library,) = prefix.rglob("libperceptile.so")
    return library.parent


def pkg_config(prefix, name):
    environment = {"PKG_CONFIG_PATH": str(library_folder(prefix) / "pkgconfig")}
    return shlex.split(run("pkg-config", "--cflags", "--libs", name, environment=environment))


def check_that_it_trains(prefix):
    """With the program, and with the C API as pkg-config finds it."""
    flags = ["--data", "sample", "--layers", 24, "--epochs", 1, "--lr", 0.01, "--no-deform", "--json"]
    result = json.loads(run(prefix / "bin" / "perceptile", "train", *flags))
    assert result["test_errors"] <= 0.25 * result["test_count"]

    built = {file.name for file in BUILD.glob("bin/perceptile*")} - {"perceptile-bench"}
    assert {file.name for file in prefix.glob("bin/*")} == built
    for program in built:
        assert program in run(prefix / "bin" / program, "--help")

    run("cc", CONSUMER / "main.c", "-o", "in_c", *pkg_config(prefix, "perceptile"))
    check_c_consumer("./in_c", environment={"LD_LIBRARY_PATH": str(library_folder(prefix))})


def test_an_installed_tree_trains(prefix):
    check_that_it_trains(prefix)


def test_the_tarball_trains(tmp_path):
    run("tar", "-xf", package("TGZ", "*.tar.gz", tmp_path / "packages"))
    (unpacked,) = tmp_path.glob("perceptile-*")
    check_that_it_trains(unpacked)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian or Ubuntu with dpkg-dev")
def test_the_deb_names_what_it_needs_and_trains(tmp_path):
    deb = package("DEB", "*.deb", tmp_path / "packages")
    assert "libopenblas0" in run("dpkg-deb", "--field", deb, "Depends")
    run("apt-get", "install", "--simulate", deb)
    run("dpkg-deb", "--extract", deb, "root")
    check_that_it_trains(tmp_path / "root" / "usr")


def test_no_description_of_the_libraries_names_the_checkout(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    assert not [file for file in files for folder in (ROOT, BUILD) if f"{folder}/" in file.read_text()]


def test_the_shared_library_exports_its_header_and_nothing_else(prefix):
    header = (prefix / "include" / "perceptile" / "perceptile.h").read_text()
    declared = re.findall(r"^\w[\w *]+ (perceptile_\w+)\(", header, re.MULTILINE)
    symbols = run("nm", "--dynamic", "--defined-only", "-j", library_folder(prefix) / "libperceptile.so")
    assert sorted(symbols.split()) == sorted(declared)


def test_find_package_gives_every_library(prefix, tmp_path):
    run(*configure_consumer("build", CMAKE_PREFIX_PATH=prefix, ALSO_LANGUAGE="CXX"))
    run("cmake", "--build", "build")
    check_c_consumer(tmp_path / "build" / "in_c")
    check_cpp_consumer(tmp_path / "build" / "in_cpp")


def test_the_installed_examples_build_against_the_installed_libraries(prefix, tmp_path):
    examples = prefix / "share" / "doc" / "perceptile" / "examples"
    assert {file.name for file in examples.iterdir()} >= {file.name for file in ROOT.glob("examples/*.*")}
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CUDA_ARCHITECTURES=90a"]
    run("cmake", "-S", examples, "-B", "build", "-G", "Ninja", *flags)
    run("cmake", "--build", "build")
    assert len(error_rates(run(tmp_path / "build" / "example-stream"))) == 20
    for built in ("libperceptile_examples.a", "example-multiply"):
        assert (tmp_path / "build" / built).exists() == (BUILD / "bin" / "example-multiply").exists()


def test_the_component_run_needs_no_reader_and_the_program_reports_on_its_folder(prefix, tmp_path):
    settings = {"CMAKE_PREFIX_PATH": prefix, "ALSO_LANGUAGE": "CXX", "CMAKE_DISABLE_FIND_PACKAGE_CURL": "ON"}
    run(*configure_consumer("build", **settings, COMPONENTS="c;run"))
    run("cmake", "--build", "build")
    check_run_consumer(tmp_path / "build" / "resumes")
    run(prefix / "bin" / "perceptile", "report", "run")
    assert "does not say which data" in (tmp_path / "run" / "report.html").read_text()


def test_a_project_in_c_needs_no_other_package(prefix, tmp_path):
    run(*configure_consumer("build", CMAKE_PREFIX_PATH=prefix, CMAKE_DISABLE_FIND_PACKAGE_BLAS="ON"))
    run("cmake", "--build", "build")
    check_c_consumer(tmp_path / "build" / "in_c")


def test_only_io_needs_curl(prefix):
    settings = {"CMAKE_PREFIX_PATH": prefix, "ALSO_LANGUAGE": "CXX", "CMAKE_DISABLE_FIND_PACKAGE_CURL": "ON"}
    assert "perceptile::io is left out" in run(*configure_consumer("build", **settings))
    refusal = attempt(*configure_consumer("build", **settings, COMPONENTS="c;io"))
    assert refusal.returncode != 0
    assert "perceptile::io needs the package CURL" in refusal.stderr


def test_pkg_config_names_all_that_the_static_libraries_need(prefix):
    def whole(flag):
        """Links all of an archive of ours, not only what this program calls."""
        return ["-Wl,--whole-archive", flag, "-Wl,--no-whole-archive"] if "-lperceptile" in flag else [flag]

    flags = [part for flag in pkg_config(prefix, "perceptile-io") for part in whole(flag)]
    run("c++", "-std=c++20", CONSUMER / "main.cpp", "-o", "in_cpp", *flags)
    check_cpp_consumer("./in_cpp")

    flags = [part for flag in pkg_config(prefix, "perceptile-run") for part in whole(flag)]
    run("c++", "-std=c++20", CONSUMER / "resumes.cpp", "-o", "resumes", *flags)
    check_run_consumer("./resumes")
