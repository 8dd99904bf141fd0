"""Fine-tunes a model for `perceptile-translate coverify --train`, and serves it through the chat API.

It needs torch, transformers and peft. docs/reference/coverify.md shows it at work.
"""

import argparse
import contextlib
import functools
import json
import queue
import random
import sys
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

Chat = list[dict[str, str]]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LORA = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear", "task_type": "CAUSAL_LM"}


def load(name: str, *, trains: bool = False) -> tuple[Any, Any]:
    """`name` is a model's, or the folder of an adapter that `train` wrote."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    if Path(name, "adapter_config.json").exists():
        model = peft.AutoPeftModelForCausalLM.from_pretrained(name, is_trainable=trains, dtype=torch.bfloat16)
        model = model if trains else model.merge_and_unload()
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        model = peft.get_peft_model(model, peft.LoraConfig(**LORA)) if trains else model
    return tokenizer, model.to(DEVICE)


def prompt_of(tokenizer: Any, chat: Chat) -> str:
    return str(tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False))


def train(rate: float, epochs: int) -> None:
    request = json.load(sys.stdin)
    torch.manual_seed(request["round"])
    tokenizer, model = load(request["model"], trains=True)
    lines = [
        line for key in ("pairs", "tests") for line in Path(request[key]).read_text().split("\n") if line
    ]
    chats: list[Chat] = [json.loads(line)["messages"] for line in lines] * epochs
    random.Random(request["round"]).shuffle(chats)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, rate, weight_decay=0, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, len(chats) // 20, len(chats))
    model.train()
    for step, chat in enumerate(chats, 1):
        prompt, answer = (
            tokenizer.encode(text, add_special_tokens=False)
            for text in (prompt_of(tokenizer, chat[:-1]), chat[-1]["content"] + tokenizer.eos_token)
        )
        tokens = torch.tensor([prompt + answer], device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16):
            logits = model(tokens[:, :-1], logits_to_keep=len(answer), use_cache=False).logits[0]
        loss = torch.nn.functional.cross_entropy(logits.float(), tokens[0, len(prompt) :])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        print(f"step {step} of {len(chats)}: loss {loss.item():.3f}", file=sys.stderr, flush=True)
    model.save_pretrained(request["out"])
    tokenizer.save_pretrained(request["out"])
    print(request["out"])


@dataclass
class Job:
    settings: tuple[str, float, int]  # the model, the temperature and the most tokens
    chat: Chat
    seed: int
    choice: Future[dict[str, Any]] = field(default_factory=Future)


load_for_serving = functools.lru_cache(maxsize=1)(load)


def complete(batch: list[Job]) -> None:
    name, temperature, max_tokens = batch[0].settings
    tokenizer, model = load_for_serving(name)
    prompts = [prompt_of(tokenizer, job.chat) for job in batch]
    inputs = tokenizer(prompts, add_special_tokens=False, padding=True, return_tensors="pt").to(DEVICE)
    sampling = {"do_sample": True, "temperature": temperature} if temperature > 0 else {"do_sample": False}
    torch.manual_seed(batch[0].seed)
    replies = model.generate(**inputs, **sampling, max_new_tokens=max_tokens)[:, inputs.input_ids.shape[1] :]
    for job, reply in zip(batch, replies.tolist(), strict=True):
        message = {"role": "assistant", "content": tokenizer.decode(reply, skip_special_tokens=True)}
        ending = "stop" if tokenizer.eos_token_id in reply else "length"
        job.choice.set_result({"message": message, "finish_reason": ending})


def serve(base: str, adapters: Path, port: int) -> None:
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body: dict[str, Any]
            try:
                ask = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if ask["model"] != base and not Path(ask["model"]).resolve().is_relative_to(
                    adapters.resolve()
                ):
                    raise ValueError(f"the model must be {base}, or a folder in {adapters}")
                job = Job((ask["model"], ask["temperature"], ask["max_tokens"]), ask["messages"], ask["seed"])
                jobs.put(job)
                status, body = 200, {"choices": [job.choice.result()]}
            except Exception as error:
                status, body = 500, {"error": {"message": repr(error)}}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    ThreadingHTTPServer.request_queue_size = 256
    threading.Thread(
        target=ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True
    ).start()
    while True:
        # A batch costs little more than one reply, so wait while requests keep coming.
        waiting = [jobs.get()]
        with contextlib.suppress(queue.Empty):
            while True:
                waiting.append(jobs.get(timeout=2))
        for settings in {job.settings for job in waiting}:
            batch = [job for job in waiting if job.settings == settings]
            try:
                complete(batch)
            except Exception as error:
                for job in batch:
                    job.choice.set_exception(error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    trainer = commands.add_parser(
        "train", help="read coverify's request, train a LoRA adapter, and print its folder"
    )
    trainer.add_argument("--rate", type=float, default=5e-4)
    trainer.add_argument("--epochs", type=int, default=1)
    trainer.set_defaults(run=train)
    server = commands.add_parser(
        "serve", help="answer chat requests on loopback, for a model and its adapters"
    )
    server.add_argument("base", help="a model on Hugging Face, or its folder")
    server.add_argument("adapters", type=Path, help="the folder that coverify writes")
    server.add_argument("--port", type=int, default=8080)
    server.set_defaults(run=serve)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
