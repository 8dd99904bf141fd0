#!/usr/bin/env python3
"""usage: tests/translate/mutants.py [FOLDER [FLAG...]]

Breaks each verified translation of a folder's functions in six ways, and has the Tester judge the results.
The folder is by default the corpus, and the flags go to `perceptile-translate score`. It fails if a mutant is
not rejected by running it, unless EQUIVALENT says why that one changes nothing.
"""

import re
import sys
import tempfile
from pathlib import Path

from programs import report, write_records

EQUIVALENT = {
    ("loop_fixed_length.c", "only block 0"): "its 1,024 elements make one block",
    (
        "nest_skip_connection.c",
        "atomic removed",
    ): "no sizes make its sums collide, which the compiler cannot prove",
    ("nest_transpose_in_place.c", "bound one over"): "the inner loop of the added row is empty",
}

PLAIN_UPDATES = "".join(
    f"template <class T, class... U> __device__ T plain{name}(T* at, U... given) {{\n"
    f"  const T old = *at, v[] = {{T(given)...}};\n  {update};\n  return old;\n}}\n"
    for name, update in {
        "Add": "*at = old + v[0]",
        "Or": "*at = old | v[0]",
        "And": "*at = old & v[0]",
        "Xor": "*at = old ^ v[0]",
        "Min": "if (v[0] < old) *at = v[0]",
        "Max": "if (v[0] > old) *at = v[0]",
        "CAS": "if (old == v[0]) *at = v[1]",
    }.items()
)


def leaving_if(condition):
    return lambda text: re.sub(r"(__global__[^{]*\{)", rf"\1 if ({condition}) return;", text)


def bound_moved(change):
    def mutate(text):
        text = re.sub(r"((?:for_each_item|for_items)\(.*?)(,\s+\[&\])", rf"\1 {change}\2", text)
        text = re.sub(r"(\n +scan_items\([^,]*),", rf"\1 {change},", text)
        return re.sub(r"(;\s+\w+ < [^;]*)(;\s+\w+ \+= grid_threads\(\))", rf"\1 {change}\2", text)

    return mutate


def without_atomics(text):
    plain, count = re.subn(r"\batomic(Add|Or|And|Xor|Min|Max|CAS)\(", r"plain\1(", text)
    return PLAIN_UPDATES + plain if count else text


MUTATIONS = {
    "never launched": lambda text: re.sub(r"(\w+<<<)", r"if (false) \1", text),
    "only block 0": leaving_if("blockIdx.x > 0"),
    "only 32 threads": leaving_if("blockIdx.x > 0 || threadIdx.x >= 32"),
    "bound one short": bound_moved("- 1"),
    "bound one over": bound_moved("+ 1"),
    "atomic removed": without_atomics,
}


def judge_mutants(folder, *flags):
    """Maps each source's name and mutation to the Tester's result."""
    mutants = {}
    for result in report("score", folder, *flags)["results"]:
        text = result["translation"]
        for name, mutate in MUTATIONS.items() if result["parallel"] else ():
            if mutate(text) != text:
                source = (folder / result["source"]).read_text()
                mutants[result["source"], name] = {"cpp_code": source, "cuda_code": mutate(text)}
            else:
                assert name == "atomic removed", (
                    f"'{name}' does not fit the translation of {result['source']}"
                )
    with tempfile.TemporaryDirectory() as scratch:
        records = write_records(Path(scratch) / "mutants.jsonl", mutants.values())
        by_line = {
            result["source"]: result for result in report("score", records, "--strict", *flags)["results"]
        }
    return {key: by_line[f"line {number}"] for number, key in enumerate(mutants, 1)}


def is_rejected(result):
    return result["status"] == "wrong" and result["compiles"]


def main(folder=None, *flags):
    results = judge_mutants(Path(folder or Path(__file__).with_name("corpus")), *flags)
    print("| Mutant | Made | Rejected | Changes nothing |\n|---|---|---|---|")
    for name in MUTATIONS:
        rejections = {key: is_rejected(result) for key, result in results.items() if key[1] == name}
        harmless = sum(key in EQUIVALENT and not rejected for key, rejected in rejections.items())
        print(f"| {name} | {len(rejections)} | {sum(rejections.values())} | {harmless} |")
    missed = [key for key, result in results.items() if not is_rejected(result) and key not in EQUIVALENT]
    for source, name in missed:
        print(f"{source}, {name}: {results[source, name]['status']} {results[source, name]['reason']}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(__doc__ if "--help" in sys.argv else main(*sys.argv[1:]))
