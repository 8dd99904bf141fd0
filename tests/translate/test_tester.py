"""The Tester, bundles and `score`. They use a GPU if there is one, and otherwise the host shim."""

import json
import shutil
from pathlib import Path

import pytest
from mutants import MUTATIONS, is_rejected, judge_mutants
from programs import BIN, ROOT, SAXPY, report, run, saxpy_cuda, write, write_records

FIXTURE = Path(__file__).with_name("bundle-v1")


def verify(bundle, code):
    return report("verify", bundle, "--gate", "exact", program="perceptile-testbed", code=code)


def test_a_candidate_is_bundled_and_judged_afresh_without_libclang(tmp_path):
    source, candidate = write(tmp_path / "saxpy.c", SAXPY), write(tmp_path / "mine.cu", saxpy_cuda())
    result = report(source, "--candidate", candidate, "-o", tmp_path / "bundle")
    assert result["status"] == "verified"
    assert "n = -" in result["notes"][0]
    assert b"libclang" not in (BIN / "perceptile-testbed").read_bytes()
    write(tmp_path / "bundle" / "kernel.cu", saxpy_cuda("if (i < 65536) y[i] += a * x[i];"))
    [failed] = [gate for gate in verify(tmp_path / "bundle", 1)["gates"] if gate["status"] == "fail"]
    assert failed["detail"].startswith("y[6553")


def test_a_bundle_of_version_1_still_passes():
    verdict = verify(FIXTURE, 0)
    assert verdict["parallel"]
    assert {gate["name"]: gate["status"] for gate in verdict["gates"]}["irregular"] == "pass"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bundle.json", '"format_version": 1', '"format_version": 2', "needs a newer Perceptile"),
        ("bundle.json", '"offset": 0', '"offset": 400', "from 0 to 0"),
        ("cases.json", '"timed"', "", "damaged"),
        ("cases.json", '"within":2', '"within":0', "does not point into an array"),
    ],
)
def test_a_damaged_bundle_is_an_error(tmp_path, file, old, new, message):
    bundle = shutil.copytree(FIXTURE, tmp_path / "bundle")
    write(bundle / file, (bundle / file).read_text().replace(old, new))
    assert message in verify(bundle, 2)["error"]


def test_a_folder_that_is_no_bundle_is_left_alone(tmp_path):
    assert "left alone" in report(write(tmp_path / "saxpy.c", SAXPY), "-o", tmp_path, code=2)["error"]
    assert [file.name for file in tmp_path.iterdir()] == ["saxpy.c"]


def test_every_mutant_of_a_scatter_is_rejected(tmp_path):
    write(
        tmp_path / "tally.c",
        "void tally(int* bins, int* keys, int n) { for (int i = 0; i < n; i++) bins[keys[i]]++; }",
    )
    results = judge_mutants(tmp_path)
    assert [name for (_, name), result in results.items() if is_rejected(result)] == list(MUTATIONS)


def test_score_tells_right_from_serial_and_subtly_wrong(tmp_path):
    kernel = saxpy_cuda().split("cudaError_t")[0]
    wrapper = """
    void wrapper(int n, float a, const float* x, float* y) {
      float *own_x, *own_y;
      cudaMalloc(&own_x, n * 4), cudaMemcpy(own_x, x, n * 4, cudaMemcpyHostToDevice);
      cudaMalloc(&own_y, n * 4), cudaMemcpy(own_y, y, n * 4, cudaMemcpyHostToDevice);
      kernel<<<n / 64 + 1, 64>>>(n, a, own_x, own_y);
      cudaMemcpy(y, own_y, n * 4, cudaMemcpyDeviceToHost);
      cudaFree(own_x), cudaFree(own_y);
    }"""
    samples = [
        {"cuda_code": kernel, "cuda_wrapper": wrapper},
        {"cuda_code": saxpy_cuda("if (i == 0) for (; i < n; ++i) y[i] += a * x[i];")},
        {"cuda_code": saxpy_cuda("if (n != 777) y[i] += a * x[i];")},
        {"cuda_code": saxpy_cuda("y[i] += a * __int_as_float(__float_as_int(x[i]) & ~0x1FFF);")},
        {"cuda_code": kernel},
    ]
    file = write_records(
        tmp_path / "set.jsonl", [*({"cpp_code": SAXPY} | sample for sample in samples), {"id": 6}]
    )
    score = report("score", file)
    verdicts = [(result["status"], result["parallel"]) for result in score["results"]]
    assert verdicts == [("verified", True), ("verified", False), *[("wrong", False)] * 2, ("refused", False)]
    assert "n = 777" in score["results"][2]["reason"]
    assert score["bad_lines"] == [{"line": 6, "reason": "it has no cpp_code"}]
    counts = {"total": 6, "compiled": 4, "verified": 2, "parallel": 1, "refused": 2, "wrong": 2}
    assert {key: score[key] for key in counts} == counts
    assert score["pass_at"] == pytest.approx({"1": 0.1, "5": 0.5})


def test_a_bound_that_is_a_float_is_tested_at_size(tmp_path):
    source = write(
        tmp_path / "ramp.c", "void ramp(float n, int* y) { for (int i = 0; i < n; ++i) y[i] = i; }"
    )
    candidate = """
    __global__ void kernel(float n, int* y) { if (threadIdx.x < n) y[threadIdx.x] = threadIdx.x; }
    void launch(float n, int* y) { kernel<<<1, 1 << 9>>>(n, y); }"""
    result = report(source, "--candidate", write(tmp_path / "ramp.cu", candidate), code=1)
    assert result["reason"].startswith("y[512] is ")


def test_a_lost_update_of_a_device_variable_is_found(tmp_path):
    source = "int total(int n, int* x) { int sum = 0; for (int i = 0; i < n; ++i) sum += x[i]; return sum; }"
    candidate = """
    __device__ int sum = 0, unused[2];
    __global__ void add(int* x) { sum += x[blockIdx.x]; }
    __global__ void take(int* result) { *result = sum, sum = 0; }
    void launch(int n, int* x, int* result) { add<<<n, 1>>>(x), take<<<1, 1>>>(result); }"""
    flags = ["--candidate", write(tmp_path / "total.cu", candidate)]
    assert (
        "of the variable sum (4 bytes)"
        in report(write(tmp_path / "total.c", source), *flags, code=1)["reason"]
    )


TOTAL = """void total(const float* x, float* sum, int n) {
  TYPE s = 0; for (int i = 0; i < n; i++) s += x[i]; *sum = s; }"""
GREATEST = """void greatest(const float* x, float* most, int n) {
  float m = x[0]; for (int i = 1; i < n; i++) if (x[i] > m) m = x[i]; *most = m; }"""
BLEND = """void blend(const float* x, float* y, int n, float b) {
  for (int i = 0; i < n; i++) y[i] = b == 0 ? x[i] : x[i] + b * y[i]; }"""
GATE = """void gate(const float* x, float* y, int n, const float* g) {
  for (int i = 0; i < n; i++) y[i] = x[i] > 0 ? g[i] : 0; }"""


def judged(tmp_path, source, kernel, more="", blocks="(n + 63) / 64", before=""):
    """The kernel's thread i has x, y, n and the parameter in `more`."""
    parameters = "const float* x, float* y, int n" + (f", {more}" if more else "")
    candidate = f"""
    __global__ void kernel({parameters}) {{ int i = blockIdx.x * blockDim.x + threadIdx.x; {kernel} }}
    void launch({parameters}) {{
      {before} kernel<<<{blocks}, 64>>>(x, y, n{", " + more.split()[-1] if more else ""}); }}"""
    flags = ["--candidate", write(tmp_path / "f.cu", candidate), "--json"]
    return json.loads(run(write(tmp_path / "f.c", source), *flags).stdout)


@pytest.mark.parametrize(
    ("adds_in", "start", "status"),
    [
        ("float", "float v = i < n ? x[i] : 0;", "verified"),
        ("double", "float v = i < n ? x[i] : 0;", "wrong"),
        ("float", "if (i >= n) return; float v = x[i];", "wrong"),
    ],
)
def test_a_sum_by_shuffles_needs_every_lane_and_the_precision_of_the_function(
    tmp_path, adds_in, start, status
):
    kernel = "for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0U, v, d); if (i % 32 == 0) atomicAdd(y, v);"
    result = judged(tmp_path, TOTAL.replace("TYPE", adds_in), start + kernel, before="cudaMemset(y, 0, 4);")
    assert result["status"] == status, result["reason"]


@pytest.mark.parametrize(
    ("start", "end", "reason"), [("-1e30F", "n", "whole -3e+30..-2e+30"), ("x[0]", "n - n / 99", "ascending")]
)
def test_a_greatest_value_may_be_anywhere_and_of_any_size(tmp_path, start, end, reason):
    kernel = f"if (i > 0) return; float m = {start}; for (; i < {end}; i++) m = fmaxf(m, x[i]); *y = m;"
    result = judged(tmp_path, GREATEST, kernel, blocks="1")
    assert result["status"] == "wrong"
    assert reason in result["reason"]


@pytest.mark.parametrize(
    ("kernel", "blocks", "reason"),
    [
        ("if (i < n) y[i] = x[i] + 1;", "min(n / 64 + 1, 8192)", "is nan"),
        ("if (i < n) y[i] = x[i] + 1;", "n / 64 + 1 + 64 / n", "n = 0"),
        ("for (; i < n; i += 64 * gridDim.x) y[i] = x[i] + 1;", "min(n / 64 + 1, 65535)", None),
    ],
)
def test_a_translation_must_take_any_length(tmp_path, kernel, blocks, reason):
    source = "void next(const float* x, float* y, int n) { for (int i = 0; i < n; i++) y[i] = x[i] + 1; }"
    result = judged(tmp_path, source, kernel, blocks=blocks)
    assert result["status"] == ("wrong" if reason else "verified"), result
    assert reason is None or reason in result["reason"]


def test_an_output_that_the_function_does_not_read_holds_nan(tmp_path):
    result = judged(tmp_path, BLEND, "if (i < n) y[i] = x[i] + b * y[i];", "float b")
    assert result["reason"].startswith("y[0] is nan")


@pytest.mark.parametrize(("index", "status"), [("i", "verified"), ("i + 1", "wrong")])
def test_a_load_may_come_before_the_test_that_guards_it_but_not_pass_the_end(tmp_path, index, status):
    kernel = f"if (i < n) {{ volatile float early = g[{index}]; y[i] = x[i] > 0 ? g[i] : 0; }}"
    assert judged(tmp_path, GATE, kernel, "const float* g")["status"] == status


def test_a_reference_loop_becomes_a_bundle_that_trains(tmp_path):
    source, bundle = ROOT / "kernels" / "reference" / "activation.hpp", tmp_path / "bundle"
    report(source, "--function", "activation_backward", "--op", "activation-backward", "-o", bundle)
    flags = ["--data", "sample", "--layers", 8, "--batch", 50, "--epochs", 1, "--out", tmp_path / "run"]
    done = run("train", "--kernel", bundle, *flags, program="perceptile", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 0, done.stderr
    assert "activation_backward, translated, launched 80 times" in done.stdout


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("void f(int n, int* y) {\n y[0] = n +; }", "line 2: it does not parse"),
        ("#include <new>\nvoid f(int* y) { y[0] = n, y[1] = m; }", "undeclared identifier 'n'"),
        ("void f(int n, int* y) { y[0] = n / (n - n); }", "divides an integer by zero on line 1"),
        ("void f(int n, int* y) { for (;;) y[0] = n; }", "does not end"),
        ("void f(int n, int* y) { int unset; y[0] = unset + 0 * n; }", "read before it is set"),
    ],
)
def test_a_function_that_cannot_be_an_oracle_is_refused_with_the_cause(tmp_path, text, reason):
    candidate = write(tmp_path / "any.cu", saxpy_cuda())
    done = run(write(tmp_path / "f.c", text), "--candidate", candidate, "-o", tmp_path / "out", "--json")
    assert done.returncode == 2
    assert reason in json.loads(done.stdout)["reason"]
    assert not (tmp_path / "out").exists()
