#include "testbed/worker/far_memory.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tile/check.hpp"

namespace perceptile::testbed {
namespace {

/// Unmapped addresses before the first piece, where a negative 32-bit offset would land.
constexpr std::size_t guard_gap = std::size_t{8} << 30U;

/// The driver is found at run time, so that the program starts on a machine without one.
void* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return dlsym(library, name);
}
#define PERCEPTILE_DRIVER(function) reinterpret_cast<decltype(&(function))>(driver_function(#function))

void check_driver(CUresult result) {
  if (result != CUDA_SUCCESS)
    throw Error(fmt::format("the worker cannot map memory: driver error {}", static_cast<int>(result)));
}

}  // namespace

FarMemory::FarMemory(std::int64_t pieces, std::size_t bytes, std::int64_t stride) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  check(cudaGetDevice(&properties.location.id), "describe itself");
  check_driver(PERCEPTILE_DRIVER(cuMemGetAllocationGranularity)(&page_, &properties,
                                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  reserved_ = (guard_gap + pieces * stride + page_ - 1) / page_ * page_;
  check_driver(PERCEPTILE_DRIVER(cuMemAddressReserve)(&start_, reserved_, 0, 0, 0));
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    const CUdeviceptr first = start_ + guard_gap + piece * stride;
    for (CUdeviceptr page = first / page_ * page_; page < first + bytes; page += page_) {
      CUmemGenericAllocationHandle handle{};
      check_driver(PERCEPTILE_DRIVER(cuMemCreate)(&handle, page_, &properties, 0));
      check_driver(PERCEPTILE_DRIVER(cuMemMap)(page, page_, 0, handle, 0));
      pages_.push_back(page);
      check_driver(PERCEPTILE_DRIVER(cuMemRelease)(handle));  // the page lasts while it is mapped
      check_driver(PERCEPTILE_DRIVER(cuMemSetAccess)(page, page_, &access, 1));
    }
  }
}

FarMemory::~FarMemory() {
  for (const CUdeviceptr page : pages_) PERCEPTILE_DRIVER(cuMemUnmap)(page, page_);
  PERCEPTILE_DRIVER(cuMemAddressFree)(start_, reserved_);
}

std::byte* FarMemory::data() const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's type
  return reinterpret_cast<std::byte*>(start_ + guard_gap);
}

}  // namespace perceptile::testbed
