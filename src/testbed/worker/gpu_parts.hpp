// The parts of the GPU's rig that have files of their own.
#pragma once

#include "engine/cuda/runtime.hpp"
#include "perceptile/kernel.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {

/// "builtin:NAME" as builtins.hpp lists them, or "cublas:OPERATION:STORAGE:ARITHMETIC" by their numbers. Null
/// for anything else.
const perceptile_kernel* linked_kernel(const std::string& source);

/// Null if it is not installed.
void* cublas_library();
/// A product by cuBLAS, which is loaded on demand. It leaves out a layer's bias and activation.
const perceptile_kernel* cublas_kernel(perceptile_operation operation, perceptile_type storage,
                                       perceptile_type arithmetic);

/// Leaves NaN in every multiprocessor's shared memory, which compute-sanitizer's initcheck does not watch.
void poison_shared_memory(cudaStream_t stream);

Laps run_race(const std::vector<Kernel>& kernels, const Race& race, const cuda::Stream& stream);

}  // namespace perceptile::testbed
