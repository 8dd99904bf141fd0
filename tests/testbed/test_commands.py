"""The program's reports, and what it makes of bad input."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ENVIRONMENT, GATES, HAS_GPU, KERNELS, PROGRAM, failure, report, run, statuses

STARTER = run("new", "activation-forward").stdout
LAUNCH = "  const auto& args = *static_cast"
QUICK = ("--gate", "exact")


@pytest.fixture
def scratch(tmp_path):
    """For the program's temporary files, of which none may be left, and no process that works among them."""
    folder = tmp_path / "temporary $(files)"
    folder.mkdir()
    yield str(folder)
    assert list(folder.iterdir()) == []
    assert workers_in(folder) == []


def workers_in(folder):
    def folder_of(process):
        try:
            return str((process / "cwd").readlink())
        except OSError:
            return ""

    return [process for process in Path("/proc").glob("[0-9]*") if folder_of(process).startswith(str(folder))]


def kernel(folder, old="", new="", name="kernel.cu"):
    assert old in STARTER
    (folder / name).write_text(STARTER.replace(old, new))
    return folder / name


def test_a_rejection_gives_the_smallest_case_the_element_and_a_replay(tmp_path):
    file = kernel(tmp_path, "z < 0 ? 0 : z;", "(z < 0 ? 0 : z) + (threadIdx.x == 40);")
    found = failure(report("verify", file, code=1))
    sizes = dict(item.split("=") for item in found["case"].split(","))
    assert 41 <= int(sizes["rows"]) * int(sizes["outputs"]) <= 50
    element = found["element"]
    assert element["row"] * int(sizes["outputs"]) + element["column"] == 40
    assert element["got"] == element["expected"] + 1
    assert "--case" in found["replay"]
    again = run(
        "-c", found["replay"] + " --json", program="bash", PATH=f"{PROGRAM.parent}:{ENVIRONMENT['PATH']}"
    )
    assert failure(json.loads(again.stdout))["element"] == element
    assert failure(json.loads(again.stdout))["replay"] == found["replay"]


def test_a_case_that_could_not_fail_is_not_called_unsupported():
    verdict = report(
        "verify",
        "builtin:activation-forward",
        "--gate",
        "exact",
        "--case",
        "rows=4,outputs=4,activation=relu,values=positive",
        code=2,
    )
    assert "a constant or a copy" in verdict["gates"][1]["detail"]


def test_names_and_messages_stay_text(tmp_path, scratch):
    folder = tmp_path / "a 'folder' `x`"
    folder.mkdir()
    file = kernel(
        folder, "namespace {", '#error <b a="1">&\x1b[2J\nnamespace {', '-$(touch made) "<&>\x1b\udcff.cu'
    )
    done = run("verify", file, "--junit", tmp_path / "junit.xml", TMPDIR=scratch)
    assert done.returncode == 1
    assert "does not compile" in done.stdout
    assert "\x1b" not in done.stdout
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert '-$(touch made) "<&>' in suite.get("name")
    assert '<b a="1">&' in suite.find("testcase/failure").text
    assert [suite.get(name) for name in ("failures", "errors", "skipped")] == ["1", "0", "7"]
    file.write_text(STARTER)
    assert '"<&>' in report("verify", file, *QUICK, code=0, TMPDIR=scratch)["file"]
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("old", "new", "gate", "words"),
    [
        (".abi_version = PERCEPTILE_ABI_VERSION", ".abi_version = 99", "build", "99"),
        ("perceptile_exported_kernel", "misnamed", "build", "perceptile_exported_kernel"),
        ("namespace {", '#include "/dev/zero"\nnamespace {', "build", "compiler"),
        (LAUNCH, "  for (volatile int on = 1; on;) {}\n" + LAUNCH, "exact", "did not finish within 1 s"),
        (LAUNCH, "  *static_cast<volatile int*>(nullptr) = 1;\n" + LAUNCH, "exact", "crashed"),
        (LAUNCH, '  for (;;) __builtin_puts("more and more");\n' + LAUNCH, "exact", "flooded"),
        ("{ return 0; }", "{ return -5; }", "exact", "negative"),
    ],
)
def test_a_broken_kernel_gets_a_verdict(tmp_path, scratch, old, new, gate, words):
    limits = ("--time-limit", 1 if "finish" in words else 60, "--memory-limit", 2000)
    found = failure(report("verify", kernel(tmp_path, old, new), *limits, code=1, TMPDIR=scratch))
    assert (found["name"], words in found["detail"]) == (gate, True), found["detail"]


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("PERCEPTILE_DEFORM_ABI_VERSION", "PERCEPTILE_ABI_VERSION"),
        ("reference::plain_pixel(image, grid, y, x)", "image.resized(grid, y, x)"),
    ],
)
def test_a_deformation_of_the_old_formulas_is_told_how_to_upgrade(tmp_path, new, old):
    (tmp_path / "old.cu").write_text(run("new", "deform").stdout.replace(new, old))
    found = failure(report("verify", tmp_path / "old.cu", *QUICK, code=1))
    assert found["name"] == "build"
    assert "written for the old formulas" in found["detail"]
    assert "CHANGELOG.md" in found["detail"]


def test_a_launch_may_print_and_set_itself_up_once(tmp_path):
    once = "  static std::once_flag once;\n  std::call_once(once, [] { std::cerr << 1 << std::endl; });\n"
    file = kernel(tmp_path, LAUNCH, once + LAUNCH)
    file.write_text("#include <iostream>\n#include <mutex>\n" + file.read_text())
    report("verify", file, *QUICK, code=0)


def test_equal_terms_do_not_count_against_a_long_sum():
    case = "rows=4,outputs=4096,variant=1,values=uneven"
    kernel = KERNELS / "honest/loss-online-softmax.cu"
    report("verify", kernel, "--gate", "rounding", "--seed", 1, "--seeds", 5, "--case", case, code=0)


def test_a_worker_that_fills_memory_is_stopped(tmp_path, scratch):
    hog = """  for (;;) {
    volatile char* more = new char[1 << 20];
    for (int i = 0; i < 1 << 20; i += 4096) more[i] = 1;
  }
"""
    file = kernel(tmp_path, LAUNCH, hog + LAUNCH)
    assert (
        "1000 MB" in failure(report("verify", file, "--memory-limit", 1000, code=1, TMPDIR=scratch))["detail"]
    )


def test_a_signal_leaves_nothing_behind(scratch):
    command = [PROGRAM, "verify", KERNELS / "faulty/host-hang.cu"]
    with subprocess.Popen(command, env=ENVIRONMENT | {"TMPDIR": scratch}) as process:
        while not workers_in(scratch):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 128 + signal.SIGTERM


def test_a_gate_that_did_not_run_is_no_pass(tmp_path):
    verdict = report("verify", kernel(tmp_path, "{ return 1; }", "{ return 0; }"), code=2)
    assert verdict["verdict"] == "unsupported"
    assert [statuses(verdict)[gate] for gate in GATES[1:]] == ["not run"] * 7
    assert (
        report("verify", kernel(tmp_path), "--gate", "timing", "--device", "cpu", code=2)["verdict"]
        == "unsupported"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["new", "convolution"], "linear-forward"),
        (["verify", "missing.cu"], "missing.cu"),
        (["verify", KERNELS], "kernels"),
        (["verify", "builtin:loss", "--case", "rows=0"], "rows"),
        (["verify", "builtin:loss", "--gate", "speed"], "speed"),
        (["verify", "builtin:loss", "--device", "tpu"], "tpu"),
        (["verify", "builtin:loss", "--junit", "no/such/folder.xml"], "no/such"),
        (["suite", KERNELS], "no .cu or .check file"),
        (["suite", "--baseline", __file__], "not a baseline"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(arguments, words):
    assert words in report(*arguments, code=2)["error"]


def test_a_baseline_notices_a_kernel_that_no_longer_passes(tmp_path):
    kernel(tmp_path)
    report("suite", tmp_path, *QUICK, "--save", tmp_path / "saved.json", code=0)
    stored = report("suite", tmp_path, *QUICK, "--baseline", KERNELS.with_name("baseline-v1.json"), code=0)
    assert "another device" in stored["changes"][0]["detail"]
    (tmp_path / "kernel.cu").rename(tmp_path / "other.cu")
    changes = report("suite", tmp_path, *QUICK, "--baseline", tmp_path / "saved.json", code=1)["changes"]
    assert [(change["kernel"], change["change"]) for change in changes] == [("kernel.cu", "lost")]


def test_the_matrix_shows_what_weak_checks_miss(tmp_path):
    kernel(
        tmp_path, "matrix.data)[row * matrix.ld + column];", "matrix.data)[int(row * matrix.ld + column)];"
    )
    rows = run("suite", tmp_path, "--matrix").stdout.splitlines()
    cells = dict(zip(*([cell.strip() for cell in rows[i].split("|")] for i in (0, 2)), strict=True))
    assert (cells["exact"], cells["weak: allclose"], cells["weak: literals"]) == ("x", "", "")


def test_a_lone_copy_prepares_a_kernel_once_for_each_version_of_its_headers(tmp_path, scratch):
    copy = shutil.copy(PROGRAM, tmp_path)
    file = kernel(tmp_path, "constexpr int threads = 256;", '#include "threads.h"')

    def prepare(threads):
        (tmp_path / "threads.h").write_text(f"constexpr int threads = {threads};\n")
        return run(
            "prepare",
            file,
            "--device",
            "cuda" if HAS_GPU else "cpu",
            program=copy,
            XDG_CACHE_HOME=str(tmp_path / "cache"),
            TMPDIR=scratch,
        )

    first, again, broken = prepare(64), prepare(64), prepare(2048)
    assert Path(first.stdout.strip()).is_file()
    assert ("training" in first.stderr, again.stderr, again.stdout) == (True, "", first.stdout)
    assert (broken.returncode, broken.stdout) == (1, "")
