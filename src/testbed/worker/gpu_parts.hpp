// The parts of the worker's GPU device that have files of their own.
#pragma once

#include "engine/cuda/runtime.hpp"
#include "perceptile/kernel.hpp"

namespace perceptile::testbed {

struct Benchmark;
struct Measurements;

/// By the name of a built-in kernel, or by what `Load::cublas` returns. Null for anything else.
const perceptile_kernel* linked_kernel(const std::string& source);

/// Leaves NaN in every multiprocessor's shared memory, which compute-sanitizer's initcheck does not watch.
void poison_shared_memory(cudaStream_t stream);

Measurements run_benchmark(const std::vector<Kernel>& kernels, const Benchmark& benchmark,
                           const cuda::Stream& stream);

}  // namespace perceptile::testbed
