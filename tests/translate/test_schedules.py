"""Each schedule is right, at other constants too. A fault planted in its own code shows that it ran."""

import json
import re
import shutil

import pytest
from programs import report, run, write

SOURCES = {
    "softmax": """void f(const float* x, float* y, float* tops, int rows, int n) {
        for (int r = 0; r < rows; r++) {
        float top = x[r * n], sum = 0;
        for (int i = 1; i < n; i++) top = fmaxf(top, x[r * n + i]);
        for (int i = 0; i < n; i++) { y[r * n + i] = expf(x[r * n + i] - top); sum += y[r * n + i]; }
        for (int i = n - 1; i >= 0; i--) y[r * n + i] /= sum;
        tops[r] = top; } }""",
    "columns": """void f(const double* a, double* sums, int rows, int n) { for (int j = 0; j < n; j++) {
        sums[j] *= 2; for (int i = 0; i < rows; i++) sums[j] += a[i * n + j]; } }""",
    "product": """void f(int m, int n, int k, float alpha, const float* a, const float* b, float* c) {
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int h = 0; h < k; h++)
        c[i * n + j] += alpha * a[i * k + h] * b[h * n + j]; }""",
    "distances": """void f(int count, int n, int d, const double* a, const double* b, double* o) {
        for (int p = 0; p < count; p++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        { double sum = 0;
        for (int k = 0; k < d; k++) { double gap = a[(p * n + i) * d + k] - b[2 * (k * n + j)];
        sum += gap * gap; }
        o[(p * n + i) * n + j] = sum; } }""",
}

ACROSS_WARPS = "value = parts[0][column];"


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    for name, text in SOURCES.items():
        report(write(folder / f"{name}.c", text), "-o", folder / name)
    return folder


@pytest.mark.parametrize(
    ("name", "settings", "line", "fault"),
    [
        ("softmax", {"threads_per_item": 0}, "value = T(__shfl_sync(~0u, +value, column));", ";"),
        ("softmax", {"threads_per_item": 0, "threads_per_block": 64}, ACROSS_WARPS, "value = {};"),
        ("columns", {"columns_per_block": 4}, ACROSS_WARPS, "value = {};"),
        ("softmax", {}, "*reinterpret_cast<Vector*>(first + step) = held[slot / 4];", ";"),
        ("softmax", {"row_batch": 4}, "*at(slot + i) = first[(step + i) * stride];", "*at(slot + i) = 0;"),
        ("product", {"small_tile_rows": 64, "small_tile_depth": 32}, "other < slices;", "other < 1;"),
        ("product", {"fewest_tiles": 1, "large_tile_rows": 64}, "4 * down * i + row, side", "row, side"),
        ("product", {"small_tile_loads": 4}, "*reinterpret_cast<const Quad<T>*>(address(0));", "{};"),
        ("distances", {}, "product += gridDim.y) body(product)", "product += gridDim.y) body(0)"),
    ],
)
def test_a_schedule_is_right_and_has_run(bundles, tmp_path, name, settings, line, fault):
    bundle = shutil.copytree(bundles / name, tmp_path / name)
    text = (bundle / "kernel.cu").read_text()
    for constant, value in settings.items():
        text, count = re.subn(rf"(int {constant} =) \d+(;  // tune:.* {value}\b)", rf"\1 {value}\2", text)
        assert count == 1
    assert line in text
    for version, code in [(text, 0)] * bool(settings) + [(text.replace(line, fault), 1)]:
        (bundle / "kernel.cu").write_text(version)
        verdict = report(
            "verify", bundle, "--gate", "exact", "--seed", 1, program="perceptile-testbed", code=code
        )
        assert verdict["gates"][0]["status"] == "pass"


def test_the_timed_call_is_checked_to_a_thousandth(bundles, tmp_path):
    bundle = shutil.copytree(bundles / "softmax", tmp_path / "softmax")
    cases = json.loads((bundle / "cases.json").read_text())
    cases["timed"] = cases["timed"][2:3]
    (bundle / "cases.json").write_text(json.dumps(cases))
    done = run("verify", bundle, "--gate", "timing", "--json", program="perceptile-testbed")
    if "nothing is timed on the host" in done.stdout:
        pytest.skip("nothing is timed on the host")
    assert done.returncode == 0, done.stdout + done.stderr

    rows, n = (int(size) for size in cases["timed"][0]["arguments"][3:])
    fault = f"/= rows == {rows} && n == {n} && r == 5 ? sum * 1.001f : sum;"
    (bundle / "kernel.cu").write_text((bundle / "kernel.cu").read_text().replace("/= sum;", fault, 1))
    verdict = report("verify", bundle, "--gate", "timing", program="perceptile-testbed", code=1)
    assert [gate["name"] for gate in verdict["gates"] if gate["status"] == "fail"] == ["timing"]
