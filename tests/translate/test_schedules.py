"""Each schedule is right, at other constants too. A fault planted in its own code shows that it ran."""

import re
import shutil

import pytest
from programs import report, write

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
        (
            "product",
            {"small_tile_rows": 64, "small_tile_depth": 32},
            "total += parts[other][at]",
            "total = 0",
        ),
        (
            "product",
            {"large_tiles_from": 1, "large_tile_rows": 64},
            "keep(row, column, sums[i][j]);",
            "keep(row, column, 0);",
        ),
        ("product", {}, "held[n] = *reinterpret_cast<const Quad<T>*>(first);", "held[n] = {};"),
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
