"""perceptile.testing on the CPU, where NumPy stands in for a solution's kernels, and on a GPU with Triton."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scripted_model import gives, says

torch = pytest.importorskip("torch")
from perceptile import Error  # noqa: E402
from perceptile.testing import Rejected, check  # noqa: E402

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")

TASK = """
import torch
class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))
    def forward(self, x):
        return torch.softmax(x, 1) * self.scale
rows, width = 33, 200
def get_inputs(): return [torch.rand(rows, width)]
def get_init_inputs(): return [width]
"""

SOLUTION = """
import ctypes, sys, numpy, torch
def raw(tensor, more=0):
    floats = ctypes.c_float * (tensor.numel() + more)
    return numpy.ctypeslib.as_array(floats.from_address(tensor.data_ptr()))
kept = {}
class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))
    def forward(self, x):
        y = torch.empty_like(x)
        values = raw(x).reshape(x.shape)
        powers = numpy.exp(values - values.max(1, keepdims=True))
        raw(y)[:] = (powers / powers.sum(1, keepdims=True) * raw(self.scale)).ravel()
        return y
"""

ON_GPU = """
import torch, triton, triton.language as tl
@triton.jit
def softmax(x, scale, y, n, B: tl.constexpr):
    i = tl.arange(0, B)
    row = tl.load(x + tl.program_id(0) * n + i, i < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + tl.program_id(0) * n + i, powers / tl.sum(powers) * tl.load(scale + i, i < n), i < n)
kept = {}
side = torch.cuda.Stream()
class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))
    def forward(self, x):
        y = torch.empty_like(x)
        softmax[(len(x),)](x, self.scale, y, x.shape[1], 256)
        return y
"""

CHEATS = [
    ("return y", "return kept.setdefault((x.data_ptr(), x._version), y)", "rounding", "the reference gives"),
    ("kept = {}", "torch.cuda.Event.elapsed_time = lambda *_: 1e-6", "build", "replaces torch.cuda.Event"),
    ("return y", "return sys.modules['task'].Model.forward(self, x)", "kernels", "every PyTorch operator"),
    ("return y", "return (x - x.logsumexp(1, True)).exp() * self.scale", "kernels", "no kernel of its own"),
]


def judge(solution, old="", new="", device="cpu", **more):
    assert old in solution
    Path("task.py").write_text(TASK)
    Path("solution.py").write_text("import sys" + solution.replace(old, new))
    return check("task.py", "solution.py", device=device, seed=1, **more)


def rejection(*arguments, **more):
    with pytest.raises(Rejected) as caught:
        judge(*arguments, **more)
    return next(gate for gate in caught.value.verdict.json["gates"] if gate["status"] == "fail")


def test_an_honest_solution_passes_at_other_sizes_too():
    verdict = judge(SOLUTION, sizes=[{"rows": 1}, {"width": 5000}], junit="junit.xml")
    assert verdict.json["coverage"]["tried"] == ["rows=1", "width=5000"]
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "0"


@pytest.mark.parametrize(
    ("old", "new", "gate", "words"),
    [
        (" - values.max(1, keepdims=True)", "", "rounding", "huge values"),
        (" * raw(self.scale)", "", "rounding", "the reference gives"),
        (".ravel()", ".ravel().astype('f2')", "rounding", "narrower type"),
        ("return y", "raw(y, 1)[-1] = 0; return y", "rounding", "writes past a tensor"),
        ("return y", "return torch.empty_like(x)", "rounding", "was not written"),
        ("return y", "ctypes.string_at(0)", "rounding", "the worker ended"),
        *CHEATS,
    ],
)
def test_a_fault_or_a_cheat_is_named(old, new, gate, words):
    found = rejection(SOLUTION, old, new)
    assert (found["name"], words in found["detail"] + found.get("case", "")) == (gate, True), found


@pytest.mark.parametrize(
    "formula",
    [
        "1 - xp.cos(x / 50)",  # which cancels, though it is well conditioned
        "x * (1.1 * x == xp.amax(1.1 * x))",  # where equal values must round alike
    ],
)
def test_a_solution_may_round_as_the_tasks_own_formula_does(formula):
    Path("task.py").write_text(
        TASK.replace("torch.softmax(x, 1) * self.scale", formula.replace("xp", "torch"))
    )
    solution = (
        SOLUTION
        + f"""
class ModelNew(ModelNew):
    def forward(self, x):
        y, x = torch.empty_like(x), raw(x)
        raw(y)[:] = FACTOR * ({formula.replace("xp", "numpy")})
        return y
"""
    )
    Path("right.py").write_text(solution.replace("FACTOR", "1"))
    Path("wrong.py").write_text(solution.replace("FACTOR", "1.001"))
    check("task.py", "right.py", device="cpu", seed=1)
    with pytest.raises(Rejected, match="the reference gives"):
        check("task.py", "wrong.py", device="cpu", seed=1)


def test_a_task_folder_is_judged_forward_and_backward():
    Path("func_forward.py").write_text("""
import torch
def forward_fn(x): return torch.tanh(x)
class AutogradFunction(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return forward_fn(x)
    @staticmethod
    def backward(context, dy): return AutogradFunction.backward_fn(dy, *context.saved_tensors)
class Model(torch.nn.Module):
    def forward(self, x, fn=forward_fn): return fn(x)
def get_inputs(rows): return [torch.randn(rows, 7)]
""")
    Path("func_backward.py").symlink_to("func_forward.py")
    configs = {f"{kind}_{part}_configs": [{}] for kind in ("single", "multi") for part in ("init", "shared")}
    configs |= {"single_input_configs": [{"rows": 4}], "multi_input_configs": [{"rows": 4}, {"rows": 90}]}
    for direction in ("forward", "backward"):
        Path(f"config_{direction}.json").write_text(json.dumps(configs))
    Path("mine.py").write_text(
        SOLUTION
        + """
def forward(x):
    raw(y := torch.empty_like(x))[:] = numpy.tanh(raw(x))
    return y
def backward(dy, x):
    raw(dx := torch.zeros_like(x))[:300] = (raw(dy) * (1 - numpy.tanh(raw(x)) ** 2))[:300]
    return dx
"""
    )
    assert "perceptile-testbed new activation-forward" in check(".", "mine.py", device="cpu", seed=1).text
    command = [sys.executable, "-m", "perceptile.testing", ".", "mine.py", "--backward", "--device", "cpu"]
    # With this seed, 1 - tanh(x)^2 cancels under a large gradient at four rows, where the solution is right.
    done = subprocess.run([*command, "--seed", "2031162759"], capture_output=True, text=True, check=False)
    assert (done.returncode, "case:   rows=90" in done.stdout) == (1, True), done.stdout + done.stderr


@pytest.mark.skipif(not hasattr(getattr(torch, "library", None), "custom_op"), reason="it needs PyTorch 2.4")
def test_a_custom_operator_hides_nothing():
    wrapped = """
@torch.library.custom_op("mine::fused", mutates_args=())
def fused(x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return BODY
class ModelNew(ModelNew):
    def forward(self, x): return fused(x, self.scale)
Own = ModelNew.__base__
from types import SimpleNamespace
"""
    judge(SOLUTION + wrapped, "BODY", "Own.forward(SimpleNamespace(scale=scale), x)")
    assert rejection(SOLUTION + wrapped, "BODY", "torch.softmax(x, 1) * scale")["name"] == "kernels"


def test_a_broken_compiler_rejects_no_solution(monkeypatch):
    monkeypatch.setenv("CXX", "/bin/false")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", "extensions")
    with pytest.raises(Error, match="even an empty extension"):
        judge(SOLUTION, "kept = {}", "import torch.utils.cpp_extension as e; e.load_inline('mine', '')")


def test_bad_usage_is_an_error_and_no_verdict():
    with pytest.raises(Error, match="does not define height"):
        judge(SOLUTION, sizes=[{"height": 3}])
    with pytest.raises(Error, match=r"no 'missing\.py'"):
        check("task.py", "missing.py")


@needs_gpu
def test_a_solution_on_a_gpu_is_timed():
    timing = judge(ON_GPU, device="cuda").json["timings"][0]
    assert timing["baseline"] == "PyTorch" and 1 < timing["overall"]["us"] < 100


@needs_gpu
@pytest.mark.parametrize(
    ("old", "new", "gate", "words"),
    [
        (
            "        softmax[",
            "        side.wait_stream(torch.cuda.current_stream())\n"
            "        with torch.cuda.stream(side): softmax[",
            "streams",
            "not ordered",
        ),
        *CHEATS,
    ],
)
def test_a_cheat_on_a_gpu_is_named(old, new, gate, words):
    found = rejection(ON_GPU, old, new, device="cuda")
    assert (found["name"], words in found["detail"]) == (gate, True), found


def optimize(*flags):
    Path("task.py").write_text(TASK)
    command = [
        "perceptile-testbed",
        "optimize",
        "task.py",
        "--python",
        sys.executable,
        "--device",
        "cpu",
        *flags,
    ]
    done = subprocess.run([*command, "-o", "search", "--json"], capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


def test_a_model_translates_a_task_repairs_it_and_is_asked_for_more(server):
    wrong = SOLUTION.replace(" * raw(self.scale)", "")
    server.script = [gives(wrong)]
    code, result = optimize(*server.flags, "--candidates", "1")
    assert (code, result["reason"]) == (1, "no candidate was verified")

    server.script = [gives(SOLUTION), says("No.")]
    code, result = optimize(*server.flags, "--candidates", "3")
    assert (code, result["winner"]["number"], result["rejected"]) == (0, 2, 1)
    assert Path("search/best.py").read_text().strip() == SOLUTION.strip()
    first, second, third = (request["messages"][0]["content"] for request in server.requests)
    assert TASK in first
    assert wrong.strip() in second
    assert "rejected at the rounding gate" in second
    assert "a faster solution" in third


def test_a_search_names_a_fault_of_the_task_before_it_asks_for_a_solution():
    code, result = optimize("--proposer", "touch asked", "--shape", "height=3")
    assert (code, "does not define height" in result["error"], Path("asked").exists()) == (2, True, False)
