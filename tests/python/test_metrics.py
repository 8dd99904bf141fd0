"""BLEU and CodeBLEU, through `perceptile-translate score`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("codebleu")
from perceptile.metrics import similarity

pytestmark = pytest.mark.skipif(
    not shutil.which("perceptile-translate"), reason="the translator was not built"
)

FUNCTION = "void twice(int n, float* x) { for (int i = 0; i < n; ++i) x[i] *= 2; }"
CUDA = """__global__ void kernel(int n, float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
void twice(int n, float* x) { if (n > 0) kernel<<<(n + 255) / 256, 256>>>(n, x); }
"""


def score(*arguments, python=sys.executable):
    command = ["perceptile-translate", "score", *arguments, "--python", python, "--device", "cpu", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


def test_a_wrong_translation_may_score_well_and_still_fail():
    wrong = CUDA.replace("*= 2", "*= 3")
    records = [{"cpp_code": FUNCTION, "cuda_code": code, "reference": CUDA} for code in (CUDA, wrong)]
    Path("set.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    result = score("set.jsonl", "--bleu")
    assert (result["verified"], result["wrong"]) == (1, 1)
    assert 90 < result["bleu"] < 100
    assert {key: result[key] for key in ("bleu", "codebleu")} == pytest.approx(
        similarity([CUDA, wrong], [CUDA] * 2)
    )
    assert similarity([CUDA], [CUDA]) == pytest.approx({"bleu": 100, "codebleu": 100})


def test_a_folder_has_its_references_in_another_and_what_is_missing_is_named_first():
    for folder in ("functions", "references"):
        Path(folder).mkdir()
    Path("functions/twice.c").write_text(FUNCTION)
    assert "twice.c has no reference" in score("functions", "--bleu")["error"]
    assert "twice.cu" in score("functions", "--references", "references")["error"]
    Path("references/twice.cu").write_text(CUDA)
    assert "perceptile[metrics]" in score("functions", "--references", "references", python="false")["error"]
    assert 0 < score("functions", "--references", "references")["bleu"] < 20
