"""Judges a PyTorch kernel for a KernelBench or robust-kbench task, with the testbed's exit codes."""

import argparse
import json
import sys

from perceptile import Error
from perceptile.testing import Rejected, Unsupported, check
from perceptile.testing._findings import findings_of
from perceptile.testing._request import ROUNDOFFS, Request


def shape(text: str) -> dict[str, int]:
    return {name: int(size) for name, _, size in (item.partition("=") for item in text.split(","))}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perceptile.testing", description=__doc__)
    parser.add_argument("task", help="a KernelBench task's file, or a robust-kbench task's folder")
    parser.add_argument("solution", nargs="?", help="a file with ModelNew, or with forward or backward")
    parser.add_argument("--backward", action="store_const", const=True, help="judge the folder's backward")
    parser.add_argument(
        "--shape", dest="sizes", type=shape, action="append", default=[], metavar="NAME=N,...",
        help="try these sizes in place of the task's; may be repeated",
    )  # fmt: skip
    parser.add_argument("--arithmetic", choices=ROUNDOFFS, help="what it computes in; by default fp32")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--time-limit", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--junit", metavar="FILE")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--findings", action="store_true", help=argparse.SUPPRESS)  # for `optimize`
    arguments = vars(parser.parse_args())
    as_json = arguments.pop("json")
    try:
        if arguments.pop("findings"):
            time_limit, _ = arguments.pop("time_limit"), arguments.pop("junit")
            print(json.dumps(findings_of(Request.of(**arguments), time_limit, is_supervised=True)))
            return 0
        verdict, code = check(**arguments), 0
    except (Rejected, Unsupported) as failure:
        verdict, code = failure.verdict, 1 if isinstance(failure, Rejected) else 2
    except Error as error:
        print(f"perceptile.testing: {error}", file=sys.stderr)
        print(json.dumps({"error": str(error)}) + "\n" if as_json else "", end="")
        return 2
    print(json.dumps(verdict.json, indent=2) + "\n" if as_json else verdict.text, end="")
    return code


if __name__ == "__main__":
    sys.exit(main())
