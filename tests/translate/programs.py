"""Runs the programs as a user would. PERCEPTILE_BIN names their folder (default: build/bin)."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PERCEPTILE_BIN", ROOT / "build" / "bin")).resolve()
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "PERCEPTILE_OFFLINE": "1"}

SAXPY = (
    "void saxpy(int n, float a, const float* x, float* y) { for (int i = 0; i < n; ++i) y[i] += a * x[i]; }"
)


def saxpy_cuda(statement="y[i] += a * x[i];"):
    return f"""
__global__ void kernel(int n, float a, const float* x, float* y) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {{ {statement} }}
}}
cudaError_t saxpy_launch(int n, float a, const float* x, float* y, cudaStream_t stream) {{
  if (n != 0) kernel<<<(n + 255) / 256, 256, 0, stream>>>(n, a, x, y);
  return cudaGetLastError();
}}
"""


def run(*arguments, program="perceptile-translate", **variables):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False)


def report(*arguments, code=0, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def write_records(file, records):
    return write(file, "".join(json.dumps(record) + "\n" for record in records))
