"""How chat servers differ, with the bodies that they are reported to send."""

import pytest
from programs import SAXPY, report, saxpy_cuda, write
from scripted_model import fails, gives, says

USUAL = {"max_tokens", "temperature", "seed"}
NO_MAX_TOKENS = fails(
    400,
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead.",
)
NO_TEMPERATURE = 400, {"error": {"message": "Only the default is supported.", "param": "temperature"}}, {}
NO_SEED = {
    "gemini": (400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}], {}),
    "fastapi": (
        422,
        {
            "detail": [
                {"loc": ["body", "seed"], "msg": "Extra inputs are not permitted", "input": "temperature"}
            ]
        },
        {},
    ),
}
ALL_REASONING = {
    "empty": says("", "length"),
    "no content": (200, {"choices": [{"message": {"reasoning": "Hm"}, "finish_reason": "length"}]}, {}),
    "open tag": says(f"<think>Perhaps\n```cpp\n{SAXPY}\n```\nor", "length"),
    "only usage": says(None, completion_tokens=2048),
    "400": fails(400, "Could not finish the message because max_tokens or model output limit was reached."),
}


@pytest.fixture
def ask(server, tmp_path):
    def translate(*flags, code, source=None):
        file = write(tmp_path / "saxpy.cu", source or saxpy_cuda())
        return report(file, *server.flags, "--retries", 0, "--extra-inputs", 0, *flags, code=code)

    return translate


def parameters(server):
    return [set(request) & {*USUAL, "max_completion_tokens"} for request in server.requests]


def test_a_reasoning_model_is_adapted_to_once(server, ask):
    server.script = [NO_MAX_TOKENS, NO_TEMPERATURE, says("No."), says("No."), gives(SAXPY)]
    assert ask("--samples", 2, "--repairs", 1, "--max-tokens", 77, code=0)["status"] == "verified"
    adapted = {"max_completion_tokens", "seed"}
    assert parameters(server) == [USUAL, adapted | {"temperature"}, adapted, adapted, adapted]
    assert server.requests[-1]["max_completion_tokens"] == 77


@pytest.mark.parametrize("refusal", NO_SEED)
def test_a_refused_seed_is_left_out(server, ask, refusal):
    server.script = [NO_SEED[refusal], says("No."), says("No.")]
    ask("--repairs", 1, code=1)
    assert parameters(server) == [USUAL, USUAL - {"seed"}, USUAL - {"seed"}]


def test_a_change_that_does_not_help_is_tried_once_and_forgotten(server, tmp_path):
    server.script = [NO_MAX_TOKENS] * 4  # twice for the inputs, and twice for the translation
    result = report(write(tmp_path / "saxpy.c", SAXPY), *server.flags, "--no-compiler", code=2)
    assert "Unsupported parameter" in result["reason"]
    assert ["max_tokens" in request for request in server.requests] == [True, False, True, False]


@pytest.mark.parametrize(
    "message", ["max_tokens is too large: 2048", "there is no model seed-coder", "the request is unseeded"]
)
def test_other_complaints_change_nothing(server, ask, message):
    server.script = [fails(400, message)]
    assert ask(code=2)["reason"] == f"the endpoint answered 400: {message}"
    assert parameters(server) == [USUAL]


@pytest.mark.parametrize("reply", ALL_REASONING)
def test_a_reply_that_is_all_reasoning_is_cut_off(server, ask, reply):
    server.script = [ALL_REASONING[reply]] * 2
    reason = ask("--repairs", 1, code=1)["reason"]
    assert reason == "the reply was cut off at 2048 tokens, all spent on reasoning; raise --max-tokens"
    assert parameters(server) == [USUAL, USUAL]
    assert all(message["content"] for message in server.requests[1]["messages"])


def test_a_truncated_prompt_is_noticed(server, ask):
    server.script = [says("No.", prompt_tokens=2050)]
    reason = ask(code=2, source=saxpy_cuda("y[i] += a * x[i];" * 500))["reason"]
    assert "truncated the prompt: it read 2050 tokens" in reason


@pytest.mark.parametrize("tokens", [0, 400])
def test_a_prompt_of_many_bytes_and_few_tokens_passes(server, ask, tokens):
    server.script = [says("No.", prompt_tokens=tokens)]
    source = f"// {'-' * 9000}\n{' ' * 9000}{saxpy_cuda()}"
    assert ask("--repairs", 0, code=1, source=source)["reason"] == "the reply holds no code"
