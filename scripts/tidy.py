"""Runs clang-tidy over files in parallel. Unlike run-clang-tidy it can follow a build that uses nvcc."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

CUDA_SUFFIXES = {".cu", ".cuh"}
HEADER_SUFFIXES = {".h", ".hpp", ".cuh"}
# The build's own compiler judges warnings; clang's differ, and it does not know all of GCC's options.
KEPT_FLAG = re.compile(r"-(I|D|U|isystem=|std=|m|fopenmp|pthread).*")


@dataclass(frozen=True)
class Job:
    file: Path
    flags: list[str]


def flags_by_file(build: Path) -> dict[Path, list[str]]:
    """The flags that decide how each compiled file parses."""
    # Last in the search, GCC's own folder supplies the omp.h that clang-tidy comes without.
    gcc_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        flags = [f"-idirafter{gcc_headers}"]
        for before, flag in pairwise(shlex.split(entry["command"])):
            if before in ("-isystem", "-include"):
                flags += [before, flag]
            elif KEPT_FLAG.fullmatch(flag):
                flags.append(flag.replace("-isystem=", "-isystem"))
        found[Path(entry["file"]).resolve()] = flags
    return found


def cuda_toolkit(build: Path) -> Path | None:
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = re.search(r"^CUDAToolkit_NVCC_EXECUTABLE:\w+=(/.+)$", cache, re.MULTILINE)
    return Path(nvcc[1]).resolve().parents[1] if nvcc else None


def nearest_flags(file: Path, compiled: dict[Path, list[str]]) -> list[str]:
    """A file that is not compiled borrows the flags of the one closest to it in the tree."""

    def closeness(other: Path) -> tuple[bool, bool, int]:
        same_language = (file.suffix in CUDA_SUFFIXES) == (other.suffix in CUDA_SUFFIXES)
        return other == file, same_language, len(os.path.commonpath([file, other]))

    return compiled[max(compiled, key=closeness)]


def jobs_for(file: Path, compiled: dict[Path, list[str]], toolkit: Path | None) -> list[Job]:
    flags = nearest_flags(file, compiled)
    if file.suffix in HEADER_SUFFIXES:
        flags = [*flags, "-Wno-pragma-once-outside-header"]
    if toolkit is None:
        if file in compiled or file.suffix in HEADER_SUFFIXES - CUDA_SUFFIXES:
            return [Job(file, flags)]
        print(f"clang-tidy: skipped {os.path.relpath(file)}, which this build without CUDA does not compile")
        return []
    if file.suffix not in CUDA_SUFFIXES:
        return [Job(file, flags)]
    cuda = ["-xcuda", "-std=c++20", "--cuda-gpu-arch=sm_90a", "-Wno-unknown-cuda-version"]
    cuda += [f"--cuda-path={toolkit}", f"-isystem{toolkit}/include/cccl"]
    cuda += ["-include", str(Path(__file__).with_name("tidy_prelude.cuh"))]
    # These are about hints that Clang would read in another way than nvcc does.
    cuda += ["-Wno-assume", "-Wno-cuda-compat"]
    # The pass for the device parses the host's functions too, so one is enough.
    return [Job(file, [*flags, *cuda, "--cuda-device-only"])]


def passes(program: str, job: Job) -> bool:
    command = [program, "--quiet", str(job.file), "--", *job.flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(f"clang-tidy: {os.path.relpath(job.file)}\n{result.stdout}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    compiled = flags_by_file(arguments.build)
    uses_cuda = any(file.suffix == ".cu" for file in compiled)
    toolkit = cuda_toolkit(arguments.build) if uses_cuda else None
    jobs = [job for file in arguments.files for job in jobs_for(file.resolve(), compiled, toolkit)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda job: passes(arguments.program, job), jobs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
