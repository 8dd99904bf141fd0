"""The language model's half, against a scripted server on loopback."""

import json
import shutil
from pathlib import Path

import pytest
from programs import SAXPY, report, run, saxpy_cuda, write
from scripted_model import fails, gives, says

KEY = "sk-not-for-any-log"


@pytest.fixture
def cuda(tmp_path):
    return write(tmp_path / "saxpy.cu", saxpy_cuda())


def last_words(request):
    return request["messages"][-1]["content"]


def test_a_model_is_repaired_by_the_counterexample_from_its_own_input(server, tmp_path):
    inputs = [{"n": 2, "a": 1, "x": [7001, 1]}, {"n": 1e9, "a": 1}, {"n": "two"}]
    server.script = [
        gives(json.dumps(inputs)),
        gives(saxpy_cuda("if (x[i] != (1 << 12) + (1 << 11) + (1 << 9) + 300 + 45) y[i] += a * x[i];")),
        gives(saxpy_cuda()),
    ]
    result = report(write(tmp_path / "saxpy.c", SAXPY), *server.flags, "--no-compiler", "--samples", 3)
    assert (result["status"], result["translator"]) == ("verified", "model")
    assert "the model added 1 inputs, of 3 that it offered" in result["notes"]
    assert "saxpy_launch(int n, float a, const float* x, float* y, cudaStream_t" in last_words(
        server.requests[1]
    )
    assert "x[] {7001, 1}" in last_words(server.requests[2])


def test_time_outs_and_busy_servers_are_retried_after_a_pause(server, cuda):
    server.script = [fails(429, Retry_After="1"), "hang", fails(503, "busy")]
    result = report(cuda, *server.flags, "--retries", 2, "--request-timeout", 1, code=2)
    assert result["reason"] == "the endpoint answered 503: busy"
    first, second, third = (request["time"] for request in server.requests)
    assert second - first >= 1
    assert third - second >= 1.5


def test_replies_that_are_cut_off_or_hold_no_code_are_told_so_and_samples_differ(server, cuda):
    server.script = [says("```cpp\nvoid saxpy(", "length"), says("Sorry."), says(None), gives("void f( {}")]
    result = report(cuda, *server.flags, "--samples", 2, "--repairs", 1, "--max-tokens", 9, code=1)
    assert "cut off at 9 tokens" in last_words(server.requests[1])
    assert "holds no code" in last_words(server.requests[3])
    assert "does not parse" in result["reason"]
    assert len({request["seed"] for request in server.requests}) == 4
    assert {(request["path"], request["model"], request["key"]) for request in server.requests} == {
        ("/v1/chat/completions", "scripted", None)
    }


def test_the_key_is_sent_and_never_shown(server, cuda):
    server.script = [fails(401, f"{KEY} is wrong")]
    done = run(cuda, *server.flags, "--json", PERCEPTILE_API_KEY=KEY)
    assert done.returncode == 2
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    assert "[key] is wrong" in done.stderr
    assert KEY not in done.stdout + done.stderr


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1"])
def test_an_endpoint_on_loopback_is_never_reached_through_a_proxy(server, cuda, variable, host):
    server.script = [fails(404)]
    flags = ["--endpoint", f"http://{host}:{server.server_port}/v1", "--model", "scripted"]
    proxy = {variable: f"http://127.0.0.1:{server.server_port}", "no_proxy": "", "NO_PROXY": ""}
    report(cuda, *flags, code=2, PERCEPTILE_API_KEY=KEY, **proxy)
    # The server is its own proxy, and a proxy is asked for the whole URL.
    assert [request["path"] for request in server.requests] == ["/v1/chat/completions"]


def test_a_redirect_is_not_followed(server, cuda):
    server.script = [fails(307, Location="/elsewhere")]
    assert "answered 307" in report(cuda, *server.flags, code=2)["error"]
    assert len(server.requests) == 1


def test_nothing_is_asked_without_an_endpoint_or_about_a_broken_function(server, cuda, tmp_path):
    assert "pass --endpoint" in report(cuda, code=2, OPENAI_BASE_URL=server.flags[1])["reason"]
    assert "does not parse" in report(write(tmp_path / "f.c", "void f( {"), *server.flags, code=2)["reason"]
    assert not server.requests


@pytest.mark.skipif(not shutil.which("gfortran"), reason="there is no gfortran")
def test_fortran_is_its_own_oracle(server, tmp_path):
    fortran = """
subroutine clip(m, n, a, total)
  real(8) :: a(m, n)
  integer :: total
  total = 0
  do j = 1, n
    if (a(1, j) > 5000) total = total + 1
    a(m, j) = j
  end do
end subroutine
"""
    right = """void clip(int m, int n, double* a, int* total) {
  *total = 0;
  for (int j = 0; j < n; ++j) { *total += a[j * m] > 5000; a[j * m + m - 1] = j + 1; }
}"""
    server.script = [gives(right.replace("*total += a[j * m] > 5000;", "")), gives(right)]
    report(
        write(tmp_path / "clip.f90", fortran), *server.flags, "--extra-inputs", 0, "-o", tmp_path / "clip.cpp"
    )
    assert right.split(" {")[0] in last_words(server.requests[0])
    assert "total[0] is 0, and the function gives" in last_words(server.requests[1])
    assert right in (tmp_path / "clip.cpp").read_text()


def test_coverify_resumes_and_teaches_with_what_it_verified(server, tmp_path):
    folder = tmp_path / "functions"
    write(folder / "a.cu", saxpy_cuda())
    write(folder / "b.cu", saxpy_cuda("y[i] = a;"))
    flags = ["coverify", folder, *server.flags, "--jobs", 1, "--repairs", 0, "--retries", 0, "--rounds", 2]
    server.script = [gives(SAXPY), gives('[{"n": 3, "a": 2}]'), says("No."), fails(500)]
    assert report(*flags, code=2)["unanswered"] == 1

    server.script = [says("Still no.")]
    assert report(*flags) == {
        "total": 2,
        "verified_by_round": [1, 1],
        "unanswered": 0,
        "pairs": 1,
        "tests": 1,
    }
    pair, test = (
        json.loads((folder / "coverified" / name).read_text())
        for name in ["translator.jsonl", "tester.jsonl"]
    )
    assert saxpy_cuda() in pair["messages"][0]["content"]
    assert pair["messages"][1] == {"role": "assistant", "content": f"```cpp\n{SAXPY}\n```"}
    assert test["messages"][1]["content"] == '```json\n[{"a":2,"n":3}]\n```'
    assert len(server.requests[2]["messages"]) == 1
    assert server.requests[-1]["messages"][:-1] == pair["messages"]


def test_a_record_of_version_1_is_resumed_and_a_damaged_one_is_an_error(server, tmp_path):
    write(tmp_path / "saxpy.c", SAXPY)
    fixture = Path(__file__).with_name("coverify-record-v1.json").read_text()
    record = write(tmp_path / "coverified" / "records" / "saxpy.c.json", fixture)
    assert report("coverify", tmp_path, *server.flags)["pairs"] == 1
    write(record, fixture[:50])
    error = report("coverify", tmp_path, *server.flags, code=2)["error"]
    assert "saxpy.c.json: it is not a record of coverify, or it is damaged" in error
    assert not server.requests
