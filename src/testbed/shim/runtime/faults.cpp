#include "faults.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "sanitizer.hpp"

namespace perceptile::shim {
namespace {

cudaError_t sticky_error = cudaSuccess;
cudaError_t last_error = cudaSuccess;
Fault recorded_fault = Fault::trap;
std::string fault_text;
const void* fault_caller = nullptr;

/// The innermost of the inlined calls at `caller` that is the user's own.
std::string source_line(const void* caller) {
  if (!checking || caller == nullptr) return {};
  std::array<char, 8192> frames{};
  __sanitizer_symbolize_pc(const_cast<void*>(caller), "%s:%l", frames.data(), frames.size() - 1);
  for (std::string_view frame = frames.data(); !frame.empty(); frame = frame.end() + 1) {
    const auto has = [&](std::string_view part) { return frame.find(part) != std::string_view::npos; };
    if (has("/perceptile_shim/") || has("/include/c++/") || frame.ends_with(":0")) continue;
    return ", at " + std::string(frame.substr(frame.rfind('/') + 1));
  }
  return {};
}

}  // namespace

void record_fault(Fault fault, const std::string& message, const void* caller) {
  if (sticky_error != cudaSuccess) return;
  constexpr std::array names{"memcheck",  "memcheck",  "racecheck", "initcheck",
                             "synccheck", "synccheck", "stream",    "trap"};
  sticky_error =
      fault == Fault::memcheck || fault == Fault::bounds ? cudaErrorIllegalAddress : cudaErrorLaunchFailure;
  recorded_fault = fault;
  fault_text = names[static_cast<int>(fault)] + (": " + message);
  fault_caller = caller;
}

const char* take_fault() {
  if (std::exchange(sticky_error, cudaSuccess) == cudaSuccess) return nullptr;
  last_error = cudaSuccess;
  fault_text += source_line(fault_caller);
  return fault_text.c_str();
}

perceptile_shim_fault fault_kind() {
  if (recorded_fault == Fault::bounds) return PERCEPTILE_SHIM_OUT_OF_BOUNDS;
  if (recorded_fault == Fault::stream) return PERCEPTILE_SHIM_WRONG_STREAM;
  if (recorded_fault == Fault::racecheck) return PERCEPTILE_SHIM_RACE;
  return recorded_fault == Fault::barrier ? PERCEPTILE_SHIM_DIVERGENT_BARRIER : PERCEPTILE_SHIM_OTHER_FAULT;
}

cudaError_t fault_status() { return sticky_error; }

cudaError_t finish_call(cudaError_t status) {
  if (sticky_error != cudaSuccess) return sticky_error;
  if (status != cudaSuccess) last_error = status;
  return status;
}

}  // namespace perceptile::shim

cudaError_t cudaPeekAtLastError() { return perceptile::shim::finish_call(perceptile::shim::last_error); }

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  perceptile::shim::last_error = cudaSuccess;
  return error;
}
