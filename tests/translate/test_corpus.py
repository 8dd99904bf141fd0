"""The compiler, on the corpus. With PERCEPTILE_WHOLE_CORPUS=1 all of it is verified, and not only a sample.

A function that must be refused says so on the line at fault, as `// refused: PART OF THE REASON`.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from habits import HABITS, TRAPS
from programs import ROOT, report, run, write

CORPUS = {file.stem: file for file in sorted(Path(__file__).with_name("corpus").iterdir())}
IS_WHOLE = os.environ.get("PERCEPTILE_WHOLE_CORPUS") == "1"
SAMPLE = {"gather_palette", "reduce_range", "loop_fold_halves", "carried_last_writer"}
SAMPLE_OF_HABITS = {
    "two at once",
    "smoothing",
    "compaction through a pointer",
    "Kahan's sum",
    "rows in a structure",
    "vectors.cpp",
    "complex in C",
    "methods.cpp",
    "rows of any length",
    "pairs by a bit",
    "shortest paths",
    "until nothing changes",
    "sum of logarithms",
}

# Each would be wrong in parallel, though it looks much like a loop that is not.
NEAR_MISSES = {
    "a[i] = a[i + 1];": "another reads",
    "a[i / 2] = a[i] + 1;": "another writes",
    "s += x[i]; *a = s;": "s keeps its value",
    "if (x[i] > s) s = i; a[i] = s;": "s keeps its value",
    "a[s] = i; if (x[i] > 0) s++;": "s keeps its value",
    "if (a[i] > 0) a[s++] = a[i];": "s keeps its value",
    "s = s * s + 1; a[i] = s;": "s keeps its value",
    "s = 3 * s + 1; a[i] = s;": "s keeps its value",
    "a[i] = s; s += a[i];": "s keeps its value",
    "x[i + 2] = x[i + 1] + x[i];": "another reads",
    "float p = x[a[i]]; for (int j = 0; j < 4; j++) x[a[i] + j] -= p;": "one iteration may write",
    "*a += x[i];": "one iteration may write",
    "a[i] = 1; if (x[i] > 0) break;": "may end early",
    "a[i] = x[i] > 0; x[n + a[i]] += 1;": "one iteration may write",
    "a[i] = 1; n -= a[i + 1];": "does not count",
    "int k = 0; for (int j = 0; j < 4; j++) if (x[j] > 0) k++; a[4 * i + k] = -a[4 * i];": "another writes",
    "int k = 0; for (int j = 0; j < 4; j++) if (x[j] > 0) a[4 * i + k] /= 2, k += 2;": "one iteration may",
    "if (a[i] > s) { x[0] = s; s = a[i]; }": "s keeps its value",
    "if (a[i] > a[n]) { a[n] = a[i]; x[0] = i; }": "one iteration may write",
    "a[i] = 1; if (i == n - 2) break;": "may end early",
    "if (i % 2 == 0) a[i] += a[i + 2];": "another reads",
    "for (int j = 0; j < 4; j++) if (a[i] /= 2) s = j; x[i] = s;": "depends on what they write",
    "for (int j = a[i]; j <= a[i + 1]; j++) x[j] = x[j] / 2 + i;": "one iteration may write",
    "for (int j = a[i]; j < a[i + 1]; j++) x[j] = x[j + 1];": "another reads",
    'printf("%d", a[i]++);': "it calls printf",
    "if (x[i] < 0) exit(1); a[i] = 1;": "it calls exit",
}

OPERATIONS = {
    "linear-forward": ("linear", "linear_forward"),
    "linear-backward": ("linear", "linear_backward"),
    "weight-update": ("linear", "weight_update"),
    "activation-forward": ("activation", "activation_forward"),
    "activation-backward": ("activation", "activation_backward"),
    "loss": ("loss", "loss_and_delta"),
}

only_in_whole = pytest.mark.skipif(not IS_WHOLE, reason="set PERCEPTILE_WHOLE_CORPUS=1")


def compiled(files):
    done = run(*files, program="test-compile")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split("\f")[:-1]


def expected_refusal(file):
    lines = enumerate(file.read_text().splitlines(), 1)
    return next(((at, line.split("// refused: ")[1]) for at, line in lines if "// refused: " in line), None)


def assert_verified(file, *flags):
    result = report(file, *flags)
    assert (result["status"], result["parallel"]) == ("verified", True)


@pytest.fixture(scope="module")
def translations():
    return dict(zip(CORPUS, compiled(CORPUS.values()), strict=True))


@pytest.mark.parametrize("name", CORPUS)
def test_a_function_is_spread_over_threads_or_refused_at_its_line(translations, name):
    if refusal := expected_refusal(CORPUS[name]):
        assert translations[name].startswith(f"refused: line {refusal[0]}: ")
        assert refusal[1] in translations[name]
    else:
        assert "the threads share the loop" in translations[name]


@pytest.mark.parametrize(
    ("name", "counters"),
    [("inner_product_by_rows", "i, j"), ("nest_transpose", "c, r"), ("inner_unit_columns", "b, p")],
)
def test_neighbouring_threads_write_neighbouring_elements(translations, name, counters):
    assert f"the threads share the loops over {counters}." in translations[name]


def test_a_stride_that_is_a_difference_of_sizes_is_taken_as_positive(tmp_path):
    text = """void f(float* out, int planes, int height, int width, int taps) {
      int rows = height - taps + 1, cols = width - taps + 1;
      for (int p = 0; p < planes; p++) for (int y = 0; y < rows; y++) for (int x = 0; x < cols; x++)
        out[(p * rows + y) * cols + x] = x;
    }"""
    assert "the threads share the loops over p, y, x." in compiled([write(tmp_path / "f.c", text)])[0]


def test_near_misses_are_refused(tmp_path):
    frame = "void f(int* a, float* x, int n) {{ int s = 0; for (int i = 0; i < n; i++) {{ {} }} }}"
    files = [write(tmp_path / f"{at}.c", frame.format(body)) for at, body in enumerate(NEAR_MISSES)]
    for (body, reason), text in zip(NEAR_MISSES.items(), compiled(files), strict=True):
        assert text.startswith("refused: line 1: "), body
        assert reason in text, body


@pytest.mark.parametrize(
    "body", ["a[i].x = a[i + 1].x;", "a[i] = a[i + 1];", "float2 next = a[i + 1]; a[i].y = next.y;"]
)
def test_a_field_meets_itself_and_its_whole_element(tmp_path, body):
    text = f"void f(float2* a, int n) {{ for (int i = 0; i < n; i++) {{ {body} }} }}"
    assert "another reads" in compiled([write(tmp_path / "f.c", text)])[0]


def test_a_pointer_to_void_may_not_move(tmp_path):
    text = "void f(void* a, int n) { a += 4; for (int i = 0; i < n; i++) ((int*)a)[i] = i; }"
    assert "arithmetic on a pointer to void" in compiled([write(tmp_path / "f.c", text)])[0]


def test_an_array_may_be_passed_twice_only_if_the_dry_run_sees_its_values(tmp_path):
    frame = "void f(int* a, int* b, int* t, int* o, int n) {{ for (int i = 0; i < n; i++) {{ {} }} }}"
    bodies = ["o[i] = t[a[i]]; b[i] = i;", "b[i] = i; o[i] = t[a[i]];"]
    texts = compiled([write(tmp_path / f"{at}.c", frame.format(body)) for at, body in enumerate(bodies)])
    assert [("_inspect<<<" in text, "a == b" in text) for text in texts] == [(True, True), (True, False)]


def test_the_constants_are_marked_for_tuning(translations):
    tunable = re.findall(r"constexpr int (\w+) = (\d+);  // tune:.* \2\b", translations["reduce_dot"])
    assert [name for name, _ in tunable] == ["threads_per_block", "elements_per_thread", "resident_blocks"]


@pytest.mark.parametrize(("term", "unrolled"), [("a[i * m + j]", 1), ("expf(a[i * m + j])", 0)])
def test_only_a_light_inner_loop_is_unrolled_by_a_tunable_count(tmp_path, term, unrolled):
    loops = f"for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) o[i] = o[i] / 2 + {term};"
    (text,) = compiled([write(tmp_path / "f.c", f"void f(int n, int m, float* a, float* o) {{ {loops} }}")])
    for part in ("#pragma unroll inner_unrolling", "inner_unrolling = 4;  // tune", "__launch_bounds__"):
        assert text.count(part) == unrolled


@pytest.mark.parametrize(
    "name",
    [name for name, file in CORPUS.items() if not expected_refusal(file) and (IS_WHOLE or name in SAMPLE)],
)
def test_a_translation_is_verified_and_parallel(name):
    assert_verified(CORPUS[name])


@pytest.mark.parametrize("name", HABITS)
def test_a_habit_is_understood(tmp_path, name):
    file = write(tmp_path / ("habit.cpp" if name.endswith(".cpp") else "habit.c"), HABITS[name])
    (text,) = compiled([file])
    assert "the threads share the loop" in text
    assert not re.search(r"^__device__ [^(]*;$", text, re.MULTILINE), "two streams would share this variable"
    if IS_WHOLE or name in SAMPLE_OF_HABITS or name in TRAPS:
        assert_verified(file)


@pytest.mark.parametrize("operation", OPERATIONS if IS_WHOLE else ["activation-forward", "loss"])
def test_a_reference_loop_becomes_a_kernel_of_the_abi(tmp_path, operation):
    header, function = OPERATIONS[operation]
    source, bundle = ROOT / "kernels" / "reference" / f"{header}.hpp", tmp_path / "bundle"
    assert_verified(source, "--function", function, "--op", operation, "-o", bundle)
    gates = [] if IS_WHOLE else ["--gate", "exact"]
    assert report("verify", bundle, *gates, program="perceptile-testbed")["verdict"] == "pass"


def test_a_kernel_of_the_abi_keeps_its_scratch_in_the_workspace(tmp_path):
    text = """void f(long rows, long inputs, long outputs, const float* delta, const float* weights,
      float* gradient) {
      long zeros = 0;
      for (long i = 0; i < rows * outputs; i++) zeros += delta[i] == 0;
      for (long r = 0; r < rows; r++) for (long i = 0; i < inputs; i++) {
        float sum = 0;
        for (long o = 0; o < outputs; o++) sum += delta[r * outputs + o] * weights[o * inputs + i];
        gradient[r * inputs + i] = zeros == rows * outputs ? 0 : sum;
      }
    }"""
    assert_verified(write(tmp_path / "f.c", text), "--op", "linear-backward", "-o", tmp_path / "bundle")
    assert "f_enqueue(" in (tmp_path / "bundle" / "launcher.cu").read_text()
    report("verify", tmp_path / "bundle", "--gate", "exact", program="perceptile-testbed")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("void f(int** a, int n) { for (int i = 0; i < n; i++) a[i] = a[0]; }", "changes a row pointer"),
        (
            "struct A { int v; A() : v(7) {} }; struct B { A a; }; int f() { B b; return b.a.v; }",
            "constructors",
        ),
        ("struct A { int v; A() : v(7) {} }; int f() { A a[2]; return a[1].v; }", "constructors"),
        ("struct A { int w[2] = {1, 2}; }; int f() { A a; return a.w[1]; }", "constructors"),
        ("struct A { int v, w = 2; }; int f(int k) { A a{k}; return a.w; }", "constructors"),
        ("int f(int& r) { auto old = [=] { return r; }; r = 0; return old(); }", "copied"),
        (
            "struct S { int n, *a; }; void f(S* s) { for (int i = 0; i < s->n; i++) s->a[i] = i; s->n = 0; }",
            "field of s",
        ),
        (
            "void f(int* a, int n) { auto g = [=] { return n; }; while (n--) a[n] = g(); }",
            "copied",
        ),
        (
            "#include <vector>\nvoid f(std::vector<int>& a) { for (int v : a) a.push_back(v); }",
            "its own range",
        ),
        (
            "#include <vector>\nint f() { std::vector<int> a; a.push_back(1); return a[0]; }",
            "method push_back",
        ),
        (
            "#include <vector>\nstd::vector<int> f(int n) { std::vector<int> a;"
            " for (int i = 0; i < n; i++) a.push_back(i); a.resize(3); return a; }",
            "method push_back",
        ),
        (
            "#include <vector>\nstruct Q { int a = 3; }; void f(std::vector<Q>& v) { v.resize(99); }",
            "constructors",
        ),
        (
            "#include <algorithm>\nvoid f(int* p) { std::for_each(p, p + 9, [&](int& v) { v = *p++; }); }",
            "its own range",
        ),
        (
            "#include <algorithm>\nvoid f(int* a) { int k = 0;"
            " std::for_each(a, a + 9, [k](int& v) mutable { v = k++; }); a[0] = k; }",
            "mutable",
        ),
    ],
)
def test_what_the_lowering_cannot_keep_is_refused(tmp_path, text, reason):
    assert reason in compiled([write(tmp_path / "f.cpp", text)])[0]


def test_an_operation_needs_the_parameters_of_its_reference():
    assert "(rows, classes, kind," in report(CORPUS["loop_saxpy"], "--op", "loss", code=1)["reason"]


@only_in_whole
@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_nvcc_takes_every_translation(tmp_path, translations):
    texts = [text for text in translations.values() if not text.startswith("refused")]
    texts += compiled(
        write(tmp_path / f"{at}{'.cpp' if name.endswith('.cpp') else '.c'}", text)
        for at, (name, text) in enumerate(HABITS.items())
    )
    includes = re.findall(r"^#include.*\n", texts[0], re.MULTILINE)
    parts = [f"namespace part_{at} {{\n{text}}}\n" for at, text in enumerate(texts)]
    file = write(tmp_path / "all.cu", "".join(includes) + re.sub(r"#include.*", "", "".join(parts)))
    flags = ["-std=c++20", "-arch=sm_90a", "-Werror=all-warnings", "-c", "-o", tmp_path / "all.o"]
    done = subprocess.run(["nvcc", *flags, file], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
