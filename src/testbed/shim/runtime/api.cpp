// The runtime calls that a kernel's `launch` may make, and the control block. Work is done before a call
// returns.
#include "../include/perceptile_shim/api.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "../control.h"
#include "checker.hpp"
#include "sanitizer.hpp"
#include "shared_memory.hpp"

namespace perceptile::shim {
namespace {

/// Hopper's limits, but few multiprocessors: grids that are sized by them stay cheap, and their loops turn.
constexpr cudaDeviceProp device_properties{
    .name = "Perceptile host shim",
    .totalGlobalMem = std::size_t{1} << 34U,
    .sharedMemPerBlock = default_shared_bytes,
    .regsPerBlock = 65536,
    .warpSize = warp_size,
    .maxThreadsPerBlock = max_threads,
    .maxThreadsDim = {max_threads, max_threads, 64},
    .maxGridSize = {INT_MAX, 65535, 65535},
    .totalConstMem = 65536,
    .major = 9,
    .minor = 0,
    .multiProcessorCount = 8,
    .l2CacheSize = 50 << 20,
    .maxThreadsPerMultiProcessor = 2048,
    .sharedMemPerMultiprocessor = max_shared_bytes + 1024,
    .regsPerMultiprocessor = 65536,
    .cooperativeLaunch = 0,
    .sharedMemPerBlockOptin = max_shared_bytes,
    .maxBlocksPerMultiProcessor = 32,
};

constexpr std::size_t max_allocated_bytes = std::size_t{1} << 31U;

std::map<void*, std::size_t> allocations;
std::optional<void*> expected_stream;
std::map<const void*, int> dynamic_limits;

std::map<const void*, Unpack>& enrolled() {
  static std::map<const void*, Unpack> kernels;  // a static initialiser of the kernel's file may be the first
  return kernels;
}

/// How often each kind of launch was made, up to twice.
std::map<std::uint64_t, int> route;
std::array<std::uint64_t, 16> grids;
std::size_t grid_count = 0;
unsigned max_grid = 0;
std::uint64_t spared_launches = 0;

void note_step(std::initializer_list<std::uint64_t> traits) {
  if (sampled_blocks < 0) return;
  std::uint64_t hash = 0;
  for (const std::uint64_t trait : traits) hash = (hash ^ hash >> 29U ^ trait) * 0x9E3779B97F4A7C15U;
  route[hash] = std::min(route[hash] + 1, 2);
}

std::uint64_t take_route() {
  std::uint64_t hash = cudaGetLastError();
  for (const auto& [step, count] : std::exchange(route, {})) hash += step * count;
  return hash;
}

std::size_t take_grids(std::uint64_t* blocks, std::size_t room) {
  std::copy_n(grids.begin(), std::min({grid_count, grids.size(), room}), blocks);
  return std::exchange(grid_count, 0);
}

/// Stands in for a copy or a fill while blocks are sampled.
cudaError_t touch_last_byte(void* data, std::size_t pitch, std::size_t width, std::size_t height) {
  note_step({1});
  if (sampled_blocks > 0 && height > 0)
    static_cast<volatile char*>(data)[(height - 1) * pitch + width - 1] = 0;
  return finish_call();
}

bool may_enqueue(cudaStream_t stream, const char* work) {
  if (expected_stream && *expected_stream != stream) {
    record_fault(Fault::stream, std::string(work) + " goes to " +
                                    (stream == nullptr ? "the default stream" : "another stream") +
                                    ", not to the one that was given");
  }
  return fault_status() == cudaSuccess;
}

/// A kernel whose template arguments are deduced has no known address, and gets the highest limit of any.
std::optional<int> raised_limit(const void* kernel) {
  std::optional<int> limit;
  for (const auto& [each, bytes] : dynamic_limits) {
    if (each == kernel) return bytes;
    if (kernel == nullptr) limit = std::max(limit.value_or(default_shared_bytes), bytes);
  }
  return limit;
}

bool fits(dim3 size, const int (&most)[3]) {
  const auto within = [](std::int64_t extent, int limit) { return extent >= 1 && extent <= limit; };
  return within(size.x, most[0]) && within(size.y, most[1]) && within(size.z, most[2]);
}

std::optional<std::size_t> attribute_value(cudaDeviceAttr attribute) {
  const cudaDeviceProp& device = device_properties;
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock:
      return device.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
    case cudaDevAttrMaxBlockDimZ:
      return device.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
      return device.maxGridSize[attribute - cudaDevAttrMaxGridDimX];
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return device.sharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory:
      return device.totalConstMem;
    case cudaDevAttrWarpSize:
      return device.warpSize;
    case cudaDevAttrMaxRegistersPerBlock:
      return device.regsPerBlock;
    case cudaDevAttrMultiProcessorCount:
      return device.multiProcessorCount;
    case cudaDevAttrL2CacheSize:
      return device.l2CacheSize;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return device.maxThreadsPerMultiProcessor;
    case cudaDevAttrComputeCapabilityMajor:
      return device.major;
    case cudaDevAttrComputeCapabilityMinor:
      return device.minor;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return device.sharedMemPerMultiprocessor;
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return device.regsPerMultiprocessor;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrClusterLaunch:
      return 0;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return device.sharedMemPerBlockOptin;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return device.maxBlocksPerMultiProcessor;
  }
  return {};
}

template <typename Value>
cudaError_t answer(Value* result, const Value& value) {
  if (result == nullptr) return finish_call(cudaErrorInvalidValue);
  *result = value;
  return finish_call();
}

}  // namespace

cudaError_t launch_kernel(const Configuration& configuration, const void* kernel, const Work& work) noexcept {
  auto [grid, size, dynamic_bytes, stream, site] = configuration;
  if (running.on_device) fail(Fault::trap, "launches a kernel, which the host shim cannot do");
  if (!may_enqueue(stream, "a kernel")) return finish_call();
  const std::optional<int> raised = raised_limit(kernel);
  const cudaError_t refusal =
      !fits(grid, device_properties.maxGridSize) || !fits(size, device_properties.maxThreadsDim) ||
              size.x * size.y * size.z > max_threads
          ? cudaErrorInvalidConfiguration
      : dynamic_bytes > static_cast<std::size_t>(raised.value_or(default_shared_bytes))
          ? cudaErrorInvalidValue
          : cudaSuccess;
  note_step({reinterpret_cast<std::uintptr_t>(kernel), reinterpret_cast<std::uintptr_t>(work.run), site,
             size.x, size.y, size.z, std::min(grid.x, 2U), std::min(grid.y, 2U), std::min(grid.z, 2U),
             static_cast<std::uint64_t>(refusal)});
  if (sampled_blocks >= 0 && grid_count++ < grids.size())
    grids[grid_count - 1] = std::uint64_t{grid.x} * grid.y * grid.z;
  if ((std::exchange(spared_launches, spared_launches >> 1U) & 1U) == 0 && max_grid > 0)
    grid = {std::min(grid.x, max_grid), std::min(grid.y, max_grid), std::min(grid.z, max_grid)};
  if (refusal == cudaSuccess && sampled_blocks == 0)
    activity.threads += std::uint64_t{grid.x} * grid.y * grid.z * size.x * size.y * size.z;
  if (refusal != cudaSuccess || sampled_blocks == 0) return finish_call(refusal);
  configure_shared(dynamic_bytes, raised ? max_shared_bytes : default_shared_bytes);
  return finish_call(run_grid(grid, size, work));
}

void enrol(const void* kernel, Unpack unpack) noexcept { enrolled()[kernel] = unpack; }

cudaError_t allocate(void** memory, std::size_t bytes) noexcept {
  *memory = nullptr;
  if (bytes == 0) return finish_call();
  if (bytes > max_allocated_bytes || posix_memalign(memory, 256, bytes) != 0)
    return finish_call(cudaErrorMemoryAllocation);
  allocations[*memory] = bytes;
  if (sampled_blocks == 0) return finish_call();
  std::memset(*memory, 0xFF, bytes);
  track_buffer(*memory, bytes, 0);
  return finish_call();
}

cudaError_t release(void* memory) noexcept {
  const auto allocation = allocations.extract(memory);
  if (allocation.empty()) return finish_call(memory == nullptr ? cudaSuccess : cudaErrorInvalidValue);
  forget_buffers_in({memory, allocation.mapped()});
  std::free(memory);
  return finish_call();
}

cudaStream_t given_stream() noexcept { return static_cast<cudaStream_t>(expected_stream.value_or(nullptr)); }

}  // namespace perceptile::shim

using namespace perceptile::shim;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
extern "C" [[gnu::visibility("default")]] const perceptile_shim_control perceptile_shim{
    [](void* stream) { expected_stream = stream; },
    track_buffer,
    forget_buffers,
    take_fault,
    fault_kind,
    [](std::uint64_t* launches, std::uint64_t* blocks, std::uint64_t* threads) {
      *launches = activity.launches;
      *blocks = activity.blocks;
      *threads = activity.threads;
    },
    [](std::uint64_t* work, std::uint64_t* span) {
      *work = std::exchange(load.work, 0);
      *span = std::exchange(load.span, 0);
    },
    [](int count) { sampled_blocks = count; },
    take_route,
    take_grids,
    [](unsigned blocks, std::uint64_t spared) {
      std::tie(max_grid, spared_launches) = std::pair(blocks, spared);
    },
    [](int error) { return cudaGetErrorName(static_cast<cudaError_t>(error)); }};

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  const auto found = enrolled().find(kernel);
  if (found == enrolled().end()) return finish_call(cudaErrorInvalidDeviceFunction);
  return found->second({grid, block, shared_bytes, stream}, kernel, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes,
                          config->stream);
}

cudaError_t cudaMemset2DAsync(void* data, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  if (!may_enqueue(stream, "a fill") || width == 0) return finish_call();
  if (data == nullptr || (width > pitch && height > 1)) return finish_call(cudaErrorInvalidValue);
  if (sampled_blocks >= 0) return touch_last_byte(data, pitch, width, height);
  for (size_t y = 0; y < height; ++y) {
    char* row = static_cast<char*>(data) + y * pitch;
    if (checking && !check_transfer(row, width, Access::write)) break;
    std::memset(row, value, width);
  }
  return finish_call();
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(data, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  if (!may_enqueue(stream, "a copy") || width == 0) return finish_call();
  if (to == nullptr || from == nullptr) return finish_call(cudaErrorInvalidValue);
  if (width > std::min(to_pitch, from_pitch)) return finish_call(cudaErrorInvalidPitchValue);
  if (sampled_blocks >= 0) return touch_last_byte(to, to_pitch, width, height);
  for (size_t y = 0; y < height; ++y) {
    char* target = static_cast<char*>(to) + y * to_pitch;
    const char* source = static_cast<const char*>(from) + y * from_pitch;
    if (checking &&
        !(check_transfer(source, width, Access::read) && check_transfer(target, width, Access::write)))
      break;
    std::memmove(target, source, width);
  }
  return finish_call();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaGetDevice(int* device) { return answer(device, 0); }
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return device == 0 ? answer(properties, device_properties) : finish_call(cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device != 0) return finish_call(cudaErrorInvalidDevice);
  const auto known = attribute_value(attribute);
  return known ? answer(value, static_cast<int>(*known)) : finish_call(cudaErrorInvalidValue);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return finish_call();
  if (value < 0 || value > max_shared_bytes) return finish_call(cudaErrorInvalidValue);
  dynamic_limits[kernel] = value;
  return finish_call();
}

cudaError_t cudaFuncSetCacheConfig(const void* /*kernel*/, cudaFuncCache /*preference*/) {
  return finish_call();
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  cudaFuncAttributes known{};
  known.maxThreadsPerBlock = max_threads;
  known.numRegs = 32;
  known.ptxVersion = known.binaryVersion = 10 * device_properties.major;
  known.maxDynamicSharedSizeBytes = raised_limit(kernel).value_or(default_shared_bytes);
  return answer(attributes, known);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                          size_t shared_bytes) {
  if (threads <= 0) return finish_call(cudaErrorInvalidValue);
  const cudaDeviceProp& device = device_properties;
  const int by_memory = static_cast<int>(device.sharedMemPerMultiprocessor / (shared_bytes + 1024));
  const int by_threads = threads > max_threads ? 0 : device.maxThreadsPerMultiProcessor / threads;
  return answer(blocks, std::min({by_memory, by_threads, device.maxBlocksPerMultiProcessor}));
}

#define PERCEPTILE_SHIM_NAME(NAME, VALUE, TEXT) \
  if (error == (NAME)) return #NAME;
#define PERCEPTILE_SHIM_TEXT(NAME, VALUE, TEXT) \
  if (error == (NAME)) return TEXT;

const char* cudaGetErrorName(cudaError_t error) {
  PERCEPTILE_SHIM_ERRORS(PERCEPTILE_SHIM_NAME)
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
  PERCEPTILE_SHIM_ERRORS(PERCEPTILE_SHIM_TEXT)
  return "unrecognized error code";
}
// NOLINTEND(readability-identifier-naming)
