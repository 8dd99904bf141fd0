"""A pass means that the kernel was tried, on all that it has not declared to omit."""

import shutil
from xml.etree import ElementTree

import pytest
from harness import HAS_GPU, failure, report, run

DECLARED = "1U << PERCEPTILE_SILU,\n"
LAUNCH = "  return cudaGetLastError();"


def starter(file, operation, *edits):
    text = run("new", operation).stdout
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)
    return file


@pytest.mark.parametrize(
    ("omission", "operation", "old", "new"),
    [
        ("PADDED_ROWS", "activation-forward", "load(args.z, row, column)", "load(args.z, 0, i)"),
        ("SMOOTHING", "loss", "args.smoothing", "0.0F"),
        ("Z", "linear-forward", "at(args.z, row, out) = z;", ""),
        (
            "IN_PLACE",
            "activation-forward",
            "    at(args.output",
            "at(args.output, row, column) = 0;\nat(args.output",
        ),
    ],
)
def test_a_kernel_may_omit_only_what_it_declares(tmp_path, omission, operation, old, new):
    file = tmp_path / "kernel.cu"
    report("verify", starter(file, operation, (old, new)), code=1)
    declared = (DECLARED, f"{DECLARED}    .omissions = PERCEPTILE_NO_{omission},\n")
    report("verify", starter(file, operation, (old, new), declared), code=0)


def test_a_suite_with_a_launch_that_never_ran_is_no_pass(tmp_path):
    rare = "  if (args.dims.rows * 7 + args.dims.outputs == 76543 &&"
    rare += " args.dims.rows == args.dims.outputs / 3 + 2)\n"
    rare += "    activation_forward<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(args);\n"
    starter(tmp_path / "plain.cu", "activation-forward")
    starter(tmp_path / "rare.cu", "activation-forward", (LAUNCH, rare + LAUNCH))
    plain, rare = report("suite", tmp_path, "--junit", tmp_path / "junit.xml", code=2)["kernels"]
    assert (plain["verdict"], rare["verdict"]) == ("pass", "unsupported")
    assert "no case reached" in rare["reason"]
    assert len(plain["coverage"]["tried"]) >= 20
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [suite.get("errors") for suite in suites] == ["0", "1"]
    assert suites[1].find("testcase/error").get("message") == rare["reason"]


def test_a_launch_for_calls_that_the_abi_rules_out_need_not_run(tmp_path):
    spare = "  if (reinterpret_cast<uintptr_t>(args.z.data) % 4 != 0)\n"
    spare += "    activation_forward<<<1, 1, 0, static_cast<cudaStream_t>(stream)>>>(args);\n"
    file = starter(tmp_path / "kernel.cu", "activation-forward", (LAUNCH, spare + LAUNCH))
    assert len(report("verify", file, code=0)["coverage"]["unreached"]) == 2


def test_the_stream_is_checked_on_a_route_for_large_calls(tmp_path):
    stream = "static_cast<cudaStream_t>(stream)"
    launch = f"  activation_forward<<<blocks, threads, 0, {stream}>>>(args);"
    large = "  if (needed > 4096) activation_forward<<<1024, 512>>>(args); else"
    file = starter(tmp_path / "kernel.cu", "activation-forward", (launch, large + launch))
    assert "stream" in failure(report("verify", file, code=1))["detail"]


def compiler(folder, script):
    file = folder / "compiler"
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return str(file)


def test_a_broken_compiler_rejects_no_kernel(tmp_path):
    broken = compiler(tmp_path, "echo unknown architecture >&2; exit 1")
    file = starter(tmp_path / "kernel.cu", "activation-forward")
    error = report("verify", file, code=2, **{"CUDACXX" if HAS_GPU else "PERCEPTILE_HOST_CXX": broken})[
        "error"
    ]
    assert "unknown architecture" in error


def test_a_kernel_that_no_sanitizer_has_checked_is_neither_passed_nor_cached(tmp_path):
    script = 'case "$*" in *-print-file-name=libasan*) echo libasan.so; exit;; esac'
    script += f'; exec {shutil.which("g++")} "$@"'
    variables = {"PERCEPTILE_HOST_CXX": compiler(tmp_path, script), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    file = starter(tmp_path / "kernel.cu", "activation-forward")
    verdict = report("verify", file, "--device", "cpu", code=2, **variables)
    assert (failure(verdict), "no sanitizer" in verdict["reason"]) == (None, True)
    assert run("prepare", file, "--device", "cpu", **variables).returncode == 2
    assert list(tmp_path.glob("cache/**/*.so")) == []
