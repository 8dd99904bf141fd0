"""`perceptile-bench shapes` on the CPU: what it runs, checks and works out. No test asserts a speed."""

import importlib.util
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(os.environ["PERCEPTILE_BENCH"])
NETS = ["30-100-10@20", "12x10-20-300@1"]
NAMED = [word for net in NETS for word in ("--net", net)]


def shapes(*flags, code=0):
    command = [BENCH, "shapes", "--device", "cpu", *flags]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread, timeout=300, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def numbers(output, net):
    """Those of each line about the net, without the spreads."""
    lines = [re.sub(r"± *\d+%", "", line[len(net) :]) for line in output.splitlines() if line.startswith(net)]
    return [[float(number) for number in re.findall(r"[\d.]+", line)] for line in lines]


def stand_in(folder, error_rate):
    """A peer with made-up times, a hundred times as long on the second net as on the first."""
    results = [
        {
            "mode": "eager",
            "step": [time],
            "predict": [2 * time],
            "set_up_seconds": 5,
            "error_rate": error_rate,
        }
        for time in (1000, 100_000)
    ]
    script = folder / "peer.py"
    script.write_text(f"import json, sys\nopen(sys.argv[2], 'w').write(json.dumps({results}))")
    return ["--python", sys.executable, "--script", script]


def test_ratios_are_the_peers_times_over_ours(tmp_path):
    output = shapes(*NAMED, *stand_in(tmp_path, 0))
    ratios = {}
    for net, time in zip(NETS, (1000, 100_000), strict=True):
        (step, predict, command, steps, wall), peer = numbers(output, net)
        peer_wall = 5 + steps * time / 1e6
        assert peer[:3] == pytest.approx([time, 2 * time, peer_wall], abs=0.01)
        sides = [
            (time, step, 0.05),
            (2 * time, predict, 0.05),
            (time, command, 0.05),
            (peer_wall, wall, 0.005),
        ]
        for ratio, (theirs, ours, rounding) in zip(peer[3:], sides, strict=True):
            assert (ratio - 0.005) * (ours - rounding) <= theirs <= (ratio + 0.005) * (ours + rounding)
        ratios[net] = peer[3]
    mean, lowest, worst = re.search(r"Net +geometric mean (\S+), lowest (\S+) on (\S+)", output).groups()
    assert float(mean) == pytest.approx(math.sqrt(math.prod(ratios.values())), rel=0.02)
    assert float(lowest) == ratios[worst] == min(ratios.values())


def test_a_peer_that_does_not_learn_fails(tmp_path):
    assert "PyTorch did not learn" in shapes(*NAMED, "--net-only", *stand_in(tmp_path, 0.5), code=1)


def test_a_command_that_does_not_learn_fails(tmp_path):
    frozen = tmp_path / "frozen"
    frozen.write_text(f'#!/bin/sh\nexec "{BENCH.with_name("perceptile")}" "$@" --lr 1e-20\n')
    frozen.chmod(0o755)
    output = shapes("--net", NETS[0], "--peer", "none", "--program", frozen, code=1)
    assert "FAILED: through the command line, it still gets" in output


def test_a_net_that_cannot_learn_fails_and_the_next_is_still_timed():
    output = shapes("--net", "1-1-1-1-1-1-4@8", "--net", NETS[0], "--peer", "none", "--net-only", code=1)
    assert "FAILED: through Net, it still gets" in output
    assert len(numbers(output, NETS[0])[0]) == 2


@pytest.mark.parametrize("net", ["30-10", "30@4", "30-0-10@4", "30-1@4", "3x-10@4", "30-10@4x", "3-4x4-10@4"])
def test_a_malformed_shape_is_named(net):
    assert f"--net {net}: " in shapes("--net", net, code=2)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="this Python has no PyTorch")
@pytest.mark.parametrize(("loss", "optimizer"), [("cross-entropy", "adamw"), ("mse", "sgd")])
def test_pytorch_learns_the_same_task(loss, optimizer):
    flags = ["--loss", loss, "--optimizer", optimizer, "--peer", "eager", "--python", sys.executable]
    assert "geometric mean" in shapes(*NAMED, "--net-only", *flags)
