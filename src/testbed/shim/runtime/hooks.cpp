// Where a kernel's accesses enter the runtime. The linker sends the sanitizers' calls to the __wrap_
// functions.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "checker.hpp"
#include "sanitizer.hpp"

namespace perceptile::shim {

std::uint64_t atomic_begin(const volatile void* data, std::size_t bytes, bool compares) noexcept {
  const void* caller = __builtin_return_address(0);
  if (reinterpret_cast<std::uintptr_t>(data) % bytes != 0)
    fail(Fault::memcheck, "makes a misaligned atomic access of " + std::to_string(bytes) + " bytes", caller);
  if (checking) {
    settle_accesses();
    check_access(data, bytes, compares ? Access::compare_and_swap : Access::atomic, caller);
    order::pass_atomic();
  }
  if (bytes == 2) return *static_cast<const volatile std::uint16_t*>(data);
  if (bytes == 4) return *static_cast<const volatile std::uint32_t*>(data);
  return *static_cast<const volatile std::uint64_t*>(data);
}

void atomic_end(volatile void* data, std::size_t bytes, std::uint64_t old, std::uint64_t value) noexcept {
  if (bytes == 2) *static_cast<volatile std::uint16_t*>(data) = static_cast<std::uint16_t>(value);
  if (bytes == 4) *static_cast<volatile std::uint32_t*>(data) = static_cast<std::uint32_t>(value);
  if (bytes == 8) *static_cast<volatile std::uint64_t*>(data) = value;
  poll(value != old);
}

void fence(bool device_wide) noexcept {
  if (!checking) return;
  settle_accesses();
  order::pass_fence(device_wide);
}

void pause_thread() noexcept {
  if (checking) settle_accesses();
  poll(false);
}

// NOLINTBEGIN(readability-identifier-naming): the names are the linker's
extern "C" {

// The prelude gives the kernel's file these for memcpy, memmove, memset and a failed assert.
void* perceptile_shim_move(void* to, const void* from, std::size_t bytes) {
  if (checking) {
    check_access(from, bytes, Access::read, __builtin_return_address(0));
    check_access(to, bytes, Access::write, __builtin_return_address(0));
  }
  return std::memmove(to, from, bytes);
}

void* perceptile_shim_fill(void* to, int value, std::size_t bytes) {
  if (checking) check_access(to, bytes, Access::write, __builtin_return_address(0));
  return std::memset(to, value, bytes);
}

/// A harness may define this, and not return.
[[gnu::weak]] void perceptile_failed_assert(const char* condition);

[[noreturn]] void perceptile_shim_assert(const char* condition, const char* file, unsigned line,
                                         const char* function) {
  if (!running.on_device) {
    if (perceptile_failed_assert != nullptr) perceptile_failed_assert(condition);
    std::fprintf(stderr, "%s:%u: %s: assert(%s) failed\n", file, line, function, condition);
    std::abort();
  }
  fail(Fault::trap, std::string("fails assert(") + condition + ") on line " + std::to_string(line));
}

[[gnu::weak]] void __real___asan_init();

void __wrap___asan_init() {
  __real___asan_init();
  start_checking();
}

/// What AddressSanitizer is told of each variable with static storage.
struct AsanGlobal {
  const void* data;
  std::size_t bytes, bytes_with_red_zone;
  const char* name;
  std::array<std::uintptr_t, 4> others;
};

[[gnu::weak]] void __real___asan_register_globals(const AsanGlobal* globals, std::size_t count);

void __wrap___asan_register_globals(const AsanGlobal* globals, std::size_t count) {
  __real___asan_register_globals(globals, count);
  for (const AsanGlobal& global : std::span(globals, count))
    track_variable({global.data, global.bytes}, global.name);
}

/// The real one takes the stack for the host thread's. A failed launch cleans the fibers' stacks itself.
void __wrap___asan_handle_no_return() {}

#define PERCEPTILE_SHIM_HOOKS(SUFFIX, BYTES, ...)                          \
  void __wrap___asan_load##SUFFIX(__VA_ARGS__) {                           \
    check_access(data, BYTES, Access::read, __builtin_return_address(0));  \
  }                                                                        \
  void __wrap___asan_store##SUFFIX(__VA_ARGS__) {                          \
    check_access(data, BYTES, Access::write, __builtin_return_address(0)); \
  }
PERCEPTILE_SHIM_HOOKS(1, 1, const void* data)
PERCEPTILE_SHIM_HOOKS(2, 2, const void* data)
PERCEPTILE_SHIM_HOOKS(4, 4, const void* data)
PERCEPTILE_SHIM_HOOKS(8, 8, const void* data)
PERCEPTILE_SHIM_HOOKS(16, 16, const void* data)
PERCEPTILE_SHIM_HOOKS(N, bytes, const void* data, std::size_t bytes)

/// What -fsanitize=alignment passes.
struct TypeMismatch {
  const char* file;
  std::uint32_t line, column;
  const void* type;
  std::uint8_t log_alignment;
};

void __wrap___ubsan_handle_type_mismatch_v1(const TypeMismatch* mismatch, std::uintptr_t address) {
  if (!running.on_device) return;
  const std::uintptr_t alignment = std::uintptr_t{1} << mismatch->log_alignment;
  fail(Fault::memcheck,
       "makes a misaligned access, " + std::to_string(address % alignment) + " bytes past a multiple of " +
           std::to_string(alignment),
       __builtin_return_address(0));
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace perceptile::shim
