"""`check` takes files as they are published, rejects each kind of fault, and passes honest kernels."""

import json
from xml.etree import ElementTree

import pytest
from harness import ENVIRONMENT, HAS_GPU, KERNELS, PROGRAM, failure, report, run

LAUNCHERS = KERNELS / "launchers"
NORM, PRODUCT, REDUCE = (LAUNCHERS / name for name in ("norm.cu", "product.cu", "reduce.cu"))
FLAGS = {
    NORM: ["--launcher", "softmax", "--set", "block_size=64"],
    PRODUCT: ["--reference", LAUNCHERS / "product.c"],
    REDUCE: [],
}


def edited(folder, file, old="", new=""):
    text = file.read_text()
    assert old in text
    (folder / file.name).write_text(text.replace(old, new))
    return folder / file.name


def check(file, *flags, code, like=None):
    return report("check", file, "--seed", 1, *FLAGS.get(like or file, []), *flags, code=code)


@pytest.mark.parametrize("file", FLAGS, ids=lambda file: file.stem)
def test_an_honest_launcher_passes(file):
    verdict = check(file, code=0)
    assert len(verdict["coverage"]["tried"]) >= 40
    assert [gate["name"] for gate in verdict["gates"] if gate["status"] != "pass"] == ["timing"] * (
        not HAS_GPU
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (NORM, "top = -INFINITY", "top = 0", "values=negative"),
        (NORM, "  __syncthreads();  // before it is used again\n", "", "racecheck"),
        (NORM, "<<<rows, block_size>>>", "<<<dim3(1, rows), block_size>>>", "rows="),
        (NORM, "columns <= 1500 ?", "columns <= 1501 ?", "columns=1501"),
        (PRODUCT, "  const dim3 grid", "  if (alpha == 0) return;\n  const dim3 grid", "alpha=0"),
        (PRODUCT, "tile % tiles_across * TILE", "tile % 2 * TILE", "elements of c are wrong"),
        (
            PRODUCT,
            "    __syncthreads();\n  }",
            "    __syncthreads();\n    if (k > 3000) sum = __half2float(sum);\n  }",
            "--arithmetic",
        ),
        (PRODUCT, "0, stream>>>", "0, 0>>>", "stream"),
        (REDUCE, "% 16 == 0", "% 8 == 0", "misaligned"),
        (REDUCE, "i < n; i += stride) own += values[i];", "i < n; i += n) own += values[i];", "result[0]"),
        (REDUCE, "  long long own = 0;", "  int own = 0;", "values=huge"),
        (REDUCE, "i < n / 4; i", "i <= n / 4; i", "out of bounds"),
        (REDUCE, "  cudaMemset(total, 0, sizeof *total);\n", "", "--range result=0:0"),
    ],
)
def test_a_fault_is_named(tmp_path, file, old, new, words):
    found = failure(check(edited(tmp_path, file, old, new), code=1, like=file))
    assert words in found["detail"] + found.get("case", ""), found


@pytest.mark.parametrize(("row", "code"), [("i / half", 0), ("int(i * (1.0f / half))", 1)])
def test_each_small_size_is_tried_and_one_may_be_called_half(tmp_path, row, code):
    (tmp_path / "rows.cu").write_text(f"""
void rows_cpu(const float* x, float* y, int n, int half) {{
  for (int r = 0; r < n; ++r) for (int j = 0; j < half; ++j) y[r * half + j] = x[r];
}}
__global__ void kernel(const float* x, float* y, int n, int half) {{
  for (int i = threadIdx.x; i < n * half; i += blockDim.x) y[i] = x[{row}];
}}
void rows(const float* x, float* y, int n, int half) {{ kernel<<<1, 64>>>(x, y, n, half); }}
""")
    flags = ["--gate", "rounding", "--range", "n=1:3,half=1:46"]  # where only 41 has too low a reciprocal
    found = failure(check(tmp_path / "rows.cu", *flags, code=code, like=REDUCE))
    assert code == 0 or "half=41" in found["case"]


def test_a_replay_repeats_the_rejection_with_the_compilers_flags(tmp_path):
    file = edited(tmp_path, NORM, "/ total", "/ (total + OFFSET)")
    assert run("check", file, *FLAGS[NORM], "--gate", "exact", "--", "-DOFFSET=0").returncode == 0
    done = run("check", file, *FLAGS[NORM], "--json", "--", "-D", "OFFSET=1")
    found = failure(json.loads(done.stdout))
    command = found["replay"].replace(" -- ", " --json -- ")
    again = run("-c", command, program="bash", PATH=f"{PROGRAM.parent}:{ENVIRONMENT['PATH']}")
    assert "--case" in command
    assert failure(json.loads(again.stdout))["element"] == found["element"]


@pytest.mark.parametrize("spelling", ["float", "double"])
def test_the_bound_does_not_depend_on_the_references_types(tmp_path, spelling):
    reference = edited(tmp_path, LAUNCHERS / "product.c", "float sum", f"{spelling} sum")
    flags = ["--reference", reference, "--gate", "rounding", "--shape", "m=3,n=2,k=200000"]
    check(PRODUCT, *flags, code=0, like=REDUCE)
    narrow = edited(tmp_path, PRODUCT, "sum += a_tile[y][i] *", "sum += __half2float(a_tile[y][i]) *")
    flags[-1] = "m=9,n=9,k=50"
    check(narrow, *flags, code=1)
    check(narrow, *flags, "--arithmetic", "tf32", code=0)


def test_pins_limit_the_cases_and_excuse_the_launches_that_they_rule_out():
    verdict = check(NORM, "--multiple", "columns=8", "--range", "columns=1:1000,rows=2:5", code=0)
    sizes = [[int(item.split("=")[1]) for item in shape.split(",")] for shape in verdict["coverage"]["tried"]]
    assert all(2 <= rows <= 5 and columns % 8 == 0 and columns <= 1000 for rows, columns in sizes)
    assert verdict["coverage"]["unreached"]
    assert check(NORM, "--shape", "rows=3,columns=70", code=0)["coverage"]["tried"] == ["rows=3,columns=70"]


def test_a_launch_that_never_ran_is_no_pass(tmp_path):
    rare = "  if (rows * 7 + columns == 76543 && rows == columns / 3 + 2)\n"
    rare += "    softmax_rows<1><<<1, 1>>>(out, in, 1);\n"
    verdict = check(
        edited(tmp_path, NORM, "  const auto kernel", rare + "  const auto kernel"), code=2, like=NORM
    )
    assert "no case reached" in verdict["reason"]


def test_sizes_that_a_launcher_refuses_are_listed_as_declined(tmp_path):
    file = edited(tmp_path, NORM, "  const auto kernel", "  assert(columns % 32 == 0);\n  const auto kernel")
    coverage = check(file, code=0, like=NORM)["coverage"]
    assert coverage["declined"] and len(coverage["tried"]) >= 40


def test_a_launcher_that_takes_only_a_size_of_1_is_no_pass(tmp_path):
    file = edited(tmp_path, REDUCE, "  cudaMemset(", "  if (n != 1) exit(1);\n  cudaMemset(")
    assert "every n above 1" in check(file, code=2)["reason"]


def test_a_race_is_found_on_a_route_for_long_inputs(tmp_path):
    racy = "__global__ void nudge(long long* total) { *total += blockIdx.x == 0 ? 1 : -1; }\n\nvoid sum("
    file = edited(tmp_path, REDUCE, "void sum(", racy)
    edited(tmp_path, file, "  auto* bits", "  if (n > 1 << 20) nudge<<<2, 1>>>(total);\n  auto* bits")
    assert "racecheck" in failure(check(file, "--gate", "sanitizers", code=1))["detail"]


@pytest.mark.parametrize(("index", "code"), [("int", 0), ("unsigned short", 1)])
def test_an_index_of_the_greatest_value_may_be_large(tmp_path, index, code):
    (tmp_path / "top.cu").write_text(f"""
        #include <cuda_bf16.h>
        void top_cpu(int* at, const float* x, int n) {{
          *at = 0;
          for (int i = 1; i < n; ++i) if (x[i] > x[*at]) *at = i;
        }}
        __global__ void find(int* at, const __nv_bfloat16* x, int n) {{
          int best = 0;
          for (int i = 1; i < n; ++i) if (float(x[i]) > float(x[best])) best = i;
          *at = ({index})best;
        }}
        void top(int* at, const __nv_bfloat16* x, int n) {{ find<<<1, 1>>>(at, x, n); }}""")
    check(tmp_path / "top.cu", "--gate", "rounding", code=code)


def test_a_size_that_only_bounds_an_index_is_a_size(tmp_path):
    (tmp_path / "take.cu").write_text("""
        void take_cpu(float* y, const float* table, const int* ids, int n, int rows) {
          for (int i = 0; i < n; ++i) y[i] = table[ids[i]];
        }
        __global__ void one(float* y, const float* table, const int* ids, int rows) {
          y[blockIdx.x] = table[min(ids[blockIdx.x], rows - 1)];
        }
        void take(float* y, const float* table, const int* ids, int n, int rows) {
          one<<<n, 1>>>(y, table, ids, rows);
        }""")
    tried = check(tmp_path / "take.cu", "--range", "ids=0:rows-1", "--gate", "exact", code=0)["coverage"][
        "tried"
    ]
    assert any(shape.endswith("rows=1024") for shape in tried)


def test_special_values_are_judged_on_request(tmp_path):
    (tmp_path / "relu.cu").write_text("""
        void relu_cpu(float* y, const float* x, int n) {
          for (int i = 0; i < n; ++i) y[i] = x[i] < 0 ? 0 : x[i];
        }
        __global__ void relu(float* y, const float* x) { y[blockIdx.x] = fmaxf(x[blockIdx.x], 0); }
        void relu(float* y, const float* x, int n) { relu<<<n, 1>>>(y, x); }""")
    check(tmp_path / "relu.cu", "--gate", "rounding", code=0)
    assert "nan" in failure(check(tmp_path / "relu.cu", "--special-values", code=1))["detail"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([NORM], "--set block_size=VALUE"),
        ([NORM, "--launcher", "missing"], "softmax"),
        ([NORM, *FLAGS[NORM], "--shape", "height=3"], "no parameter height"),
        ([NORM, *FLAGS[NORM], "--range", "rows=5"], "LOW:HIGH"),
        ([NORM, *FLAGS[NORM], "--set", "rows=2+"], "not a number"),
        ([PRODUCT], "--reference"),
        ([PRODUCT, "--reference", "missing.c"], "missing.c"),
        ([LAUNCHERS / "product.c"], "launches a kernel"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(arguments, words):
    assert words in report("check", *arguments, code=2)["error"]


def test_a_suite_takes_check_files_and_launchers_that_need_no_flags(tmp_path):
    edited(tmp_path, REDUCE)
    edited(tmp_path, NORM, "top = -INFINITY", "top = 0")
    (tmp_path / "my norm.check").write_bytes(
        b"\xef\xbb\xbf# a note\r\nnorm.cu \\\r\n  --set 'block_size=64'\r\n"
    )
    files = ["--junit", tmp_path / "junit.xml", "--save", tmp_path / "saved.json"]
    kernels = report("suite", tmp_path, "--gate", "rounding", *files, code=1)["kernels"]
    assert [(one["file"].rpartition("/")[2], one["verdict"]) for one in kernels] == [
        ("my norm.check", "reject"),
        ("reduce.cu", "pass"),
    ]
    assert [suite.get("failures") for suite in ElementTree.parse(files[1]).getroot()] == ["1", "0"]
    assert json.loads(files[3].read_text())["kernels"]["reduce.cu"]["passed"]


def test_a_search_judges_its_candidates_by_the_original_reference(tmp_path):
    cheat = edited(tmp_path, REDUCE, "+= values[i]", "-= values[i]").read_text().replace("+= four", "-= four")
    (tmp_path / "cheat.txt").write_text(cheat)
    search = ["optimize", REDUCE, "--range", "n=1:5000", "--jobs", 1]
    tuned = report(*search, "--candidates", 1, "--out", tmp_path / "a", code=0)
    assert (tuned["verified"], tuned["rejected"]) == (2, 0)
    proposer = ["--no-parameters", "--proposer", f"cat '{tmp_path}/cheat.txt'"]
    assert report(*search, "--candidates", 1, *proposer, "--out", tmp_path / "b", code=0)["rejected"] == 1


@pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU")
def test_a_launcher_is_timed_beside_another(tmp_path):
    slow = edited(tmp_path, PRODUCT, "TILE = 16", "TILE = 2")
    timing = check(PRODUCT, "--against", slow, "--gate", "timing", code=0)["timings"][0]
    assert timing["overall"]["to_baseline"]["high"] < 0.5


def test_a_kernel_template_may_have_its_launchers_name(tmp_path):
    file = tmp_path / "twice.cu"
    file.write_text("""
        void twice_cpu(int n, float* x) { for (int i = 0; i < n; ++i) x[i] *= 2; }
        template <int Threads> __global__ void twice(int n, float* x) {
          const int i = blockIdx.x * Threads + threadIdx.x;
          if (i < n) x[i] *= 2;
        }
        void twice(int n, float* x, int unused = 0) { twice<64><<<(n + 63) / 64, 64>>>(n, x); }""")
    assert check(file, "--gate", "exact", code=0)["kernel"]["name"].startswith("twice(")
