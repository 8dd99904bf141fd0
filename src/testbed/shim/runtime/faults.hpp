// The device's error state.
#pragma once

#include <string>

#include "../control.h"
#include "../include/perceptile_shim/api.h"

namespace perceptile::shim {

/// `bounds` is a kind of memcheck, and `barrier` a kind of synccheck.
enum class Fault { memcheck, bounds, racecheck, initcheck, synccheck, barrier, stream, trap };

/// Keeps the first fault. `caller` is a return address in the kernel's code, for its source line.
void record_fault(Fault fault, const std::string& message, const void* caller = nullptr);
const char* take_fault();
perceptile_shim_fault fault_kind();

/// Not cudaSuccess while a fault waits to be taken.
cudaError_t fault_status();

/// What a runtime call returns. It also sets the last error.
cudaError_t finish_call(cudaError_t status = cudaSuccess);

}  // namespace perceptile::shim
