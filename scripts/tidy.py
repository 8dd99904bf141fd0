"""Runs clang-tidy over files in parallel. Unlike run-clang-tidy it can follow a build that uses nvcc.

Most of a file's time goes on headers, so the files of one target in one folder are checked as one.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from tidy_units import Unit, can_be_isolated, join

ROOT = Path(__file__).resolve().parents[1]
C_SUFFIXES = {".c", ".h"}
CUDA_SUFFIXES = {".cu", ".cuh"}
HEADER_SUFFIXES = {".h", ".hpp", ".cuh"}
# The build's own compiler judges warnings; clang's differ, and it does not know all of GCC's options.
KEPT_FLAG = re.compile(r"-(I|D|U|isystem=|std=|m|fopenmp|pthread).*")


@dataclass(frozen=True)
class Compiled:
    target: str
    flags: list[str]  # those that decide how it parses


@dataclass(frozen=True)
class Job:
    files: list[Path]
    flags: list[str]
    isolated: bool  # they were not written to share a unit


def compiled_files(build: Path) -> dict[Path, Compiled]:
    # Last in the search, GCC's own folder supplies the omp.h that clang-tidy comes without.
    gcc_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    found: dict[Path, Compiled] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        flags = [f"-idirafter{gcc_headers}"]
        for before, flag in pairwise(shlex.split(entry["command"])):
            if before in ("-isystem", "-include"):
                flags += [before, flag]
            elif KEPT_FLAG.fullmatch(flag):
                flags.append(flag.replace("-isystem=", "-isystem"))
        target = re.findall(r"CMakeFiles/([^/]+)\.dir/", entry["command"])[-1]
        found[Path(entry["file"]).resolve()] = Compiled(target, flags)
    return found


def cuda_toolkit(build: Path) -> Path | None:
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = re.search(r"^CUDAToolkit_NVCC_EXECUTABLE:\w+=(/.+)$", cache, re.MULTILINE)
    return Path(nvcc[1]).resolve().parents[1] if nvcc else None


def nearest_flags(file: Path, compiled: dict[Path, Compiled]) -> list[str]:
    """A file that is not compiled borrows the flags of the one closest to it in the tree."""

    def closeness(other: Path) -> tuple[bool, bool, int]:
        same_language = (file.suffix in CUDA_SUFFIXES) == (other.suffix in CUDA_SUFFIXES)
        return other == file, same_language, len(os.path.commonpath([file, other]))

    return compiled[max(compiled, key=closeness)].flags


def flags_for(file: Path, compiled: dict[Path, Compiled], toolkit: Path | None) -> list[str]:
    flags = nearest_flags(file, compiled)
    if file not in compiled:
        flags = [*flags, *(f"-I{ROOT / folder}" for folder in ("include", "src", "kernels", "tests"))]
    if file.suffix in HEADER_SUFFIXES:
        flags = [*flags, "-Wno-pragma-once-outside-header"]
    if file.suffix in C_SUFFIXES:
        return [flag for flag in flags if not flag.startswith("-std=c++")]
    if file.suffix not in CUDA_SUFFIXES:
        return flags
    cuda = ["-xcuda", "-std=c++20", "--cuda-gpu-arch=sm_90a", "-Wno-unknown-cuda-version"]
    cuda += [f"--cuda-path={toolkit}", f"-isystem{toolkit}/include/cccl"]
    cuda += ["-include", str(Path(__file__).with_name("tidy_prelude.cuh"))]
    # These are about hints that Clang would read in another way than nvcc does.
    cuda += ["-Wno-assume", "-Wno-cuda-compat"]
    # The pass for the device parses the host's functions too, so one is enough.
    return [*flags, *cuda, "--cuda-device-only"]


def settings_for(file: Path) -> tuple[Path, ...]:
    return tuple(filter(Path.exists, (folder / ".clang-tidy" for folder in file.parents)))


def jobs_for(files: list[Path], compiled: dict[Path, Compiled], toolkit: Path | None) -> list[Job]:
    """The largest come first, so that no core is left with a long one at the end."""
    groups: dict[tuple[object, ...], list[Path]] = defaultdict(list)
    for file in files:
        if file in compiled:
            groups[file.parent, file.suffix, compiled[file].target, *compiled[file].flags].append(file)
        elif toolkit is None and file.suffix not in {".c", ".h", ".hpp"}:
            print(f"clang-tidy: skipped {os.path.relpath(file)}, which this build without CUDA lacks")
        elif file.suffix == ".cu" and can_be_isolated(file):
            groups[(file.parent,)].append(file)
        else:
            groups[(file,)].append(file)
    return [
        Job(group, flags_for(group[0], compiled, toolkit), isolated=group[0] not in compiled)
        for group in sorted(groups.values(), key=len, reverse=True)
    ]


def findings(program: str, *arguments: str) -> str | None:
    command = [program, "--quiet", *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return None if result.returncode == 0 else result.stdout


def findings_in_unit(program: str, unit: Unit, job: Job) -> str | None:
    """The unit lies beside its first file, in a copy of the tree that holds only the settings."""
    searched = [f"-iquote{parent}" for parent in dict.fromkeys(file.parent for file in job.files)]
    with TemporaryDirectory() as copy:
        file = Path(f"{copy}{job.files[0].with_name(unit.name)}")
        file.parent.mkdir(parents=True)
        file.write_text(unit.text)
        for settings in settings_for(job.files[0]):
            shutil.copy(settings, f"{copy}{settings}")
        return findings(program, str(file), "--", *searched, *job.flags)


def passes(program: str, job: Job) -> bool:
    if len(job.files) == 1:
        output = findings(program, str(job.files[0]), "--", *job.flags)
        if output is not None:
            print(f"clang-tidy: {os.path.relpath(job.files[0])}\n{output}", flush=True)
        return output is None

    unit = join(job.files, isolated=job.isolated)
    output = findings_in_unit(program, unit, job)
    if output is None:
        return True
    # The fault may lie in the joining, so a file is only ever failed on its own.
    suspects = unit.blamed_by(output) or job.files
    reason = next((line for line in output.splitlines() if "error" in line), output)
    print(
        "clang-tidy: checking alone:", *map(os.path.relpath, suspects), "\n  because of", reason, flush=True
    )
    parts = [[file] for file in suspects]
    if not unit.clears_the_rest(output):
        parts.append([file for file in job.files if file not in suspects])
    results = [passes(program, replace(job, files=part)) for part in parts if part]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    compiled = compiled_files(arguments.build)
    uses_cuda = any(file.suffix == ".cu" for file in compiled)
    toolkit = cuda_toolkit(arguments.build) if uses_cuda else None
    jobs = jobs_for([file.resolve() for file in arguments.files], compiled, toolkit)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda job: passes(arguments.program, job), jobs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
