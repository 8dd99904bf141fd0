// What the headers ask of the runtime.
#pragma once

#include <cstddef>
#include <cstdint>

#include "api.h"

#pragma GCC visibility push(hidden)
namespace perceptile::shim {

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
  std::uintptr_t site = 0;  ///< tells one `<<<>>>` from another
};

/// One thread's call of a kernel.
struct Work {
  void (*run)(const void* arguments);
  const void* arguments;
  std::size_t bytes;
};

/// `kernel` is null where its address is unknown.
cudaError_t launch_kernel(const Configuration& configuration, const void* kernel, const Work& work) noexcept;

using Unpack = cudaError_t (*)(const Configuration& configuration, const void* kernel, void** arguments);
void enrol(const void* kernel, Unpack unpack) noexcept;

/// For hosted.h. New memory holds NaNs, and counts as unwritten.
cudaError_t allocate(void** memory, std::size_t bytes) noexcept;
cudaError_t release(void* memory) noexcept;
/// The one that work must go to, if there is one.
cudaStream_t given_stream() noexcept;

void enter_kernel(const char* name) noexcept;
void launch_bounds(int most, int blocks = 0, int cluster = 0) noexcept;
/// A thread that returns early is excused from later barriers. One that gets here has gone past them.
void reach_end() noexcept;
[[noreturn]] void trap(const char* reason) noexcept;

void* dynamic_shared() noexcept;
/// Once for each variable.
void* place_shared(std::size_t bytes, const char* name) noexcept;
/// Each time that a thread passes its declaration.
bool use_shared(const volatile void* variable) noexcept;

struct Votes {
  int yes;
  int all;
};
Votes barrier(bool vote, int line) noexcept;

/// From `add` on, they are reductions.
enum class Collective { sync, shuffle, match, active, add, min, max, bit_and, bit_or, bit_xor };
std::int64_t collective(Collective kind, unsigned mask, std::int64_t value, int source, int line) noexcept;
int lane_index() noexcept;

/// Returns the old bits. No other thread runs before `atomic_end` has stored the new.
std::uint64_t atomic_begin(const volatile void* data, std::size_t bytes, bool compares) noexcept;
void atomic_end(volatile void* data, std::size_t bytes, std::uint64_t old, std::uint64_t value) noexcept;
void fence(bool device_wide) noexcept;
void pause_thread() noexcept;

/// By the suffixes of CUDA's intrinsics: to nearest, toward zero, up and down.
enum class Rounding { rn, rz, ru, rd };
enum class Arithmetic { add, multiply, divide, root, fused };
float rounded(Arithmetic operation, Rounding rounding, float a, float b = 0, float c = 0) noexcept;
double rounded(Arithmetic operation, Rounding rounding, double a, double b = 0, double c = 0) noexcept;
float to_float(long double value, Rounding rounding) noexcept;
double to_double(long double value, Rounding rounding) noexcept;
[[gnu::const]] std::uint16_t to_16_bits(double value, int fraction_bits, Rounding rounding) noexcept;

}  // namespace perceptile::shim
#pragma GCC visibility pop
