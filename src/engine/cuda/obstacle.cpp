#include "engine/cuda/obstacle.hpp"

#include <fmt/format.h>

namespace perceptile::cuda {
namespace {

constexpr int min_capability = 75;
/// A driver runs the machine code of every toolkit of its major version, so any 12 serves CUDA 12.4.
constexpr int min_driver = 12000;

std::string cuda_version_name(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}
std::string capability_name(int capability) {
  return fmt::format("compute capability {}.{}", capability / 10, capability % 10);
}

}  // namespace

GpuObstacle diagnose(const LoadFailure& failure, const Driver& driver, int index) {
  const auto count = std::ssize(driver.capabilities);
  if (index >= 0 && index < count && driver.capabilities[index] < min_capability) {
    return {fmt::format("the GPU is too old: it has {}, and needs {}",
                        capability_name(driver.capabilities[index]), capability_name(min_capability))};
  }
  if (failure.toolkit == 0) {
    if (index < 0 || index >= count || driver.version < min_driver) return {failure.message};
    return {fmt::format("{}; install CUDA 12.4 or later with its cuRAND and cuBLAS headers, and rebuild with "
                        "-DPERCEPTILE_CUDA=ON",
                        failure.message),
            true};
  }
  if (driver.version == 0) return {"no NVIDIA driver was found"};
  if (count == 0) return {fmt::format("no GPU was found: {}", failure.message)};
  if (index < 0 || index >= count) return {fmt::format("there is no GPU {}, only {} in all", index, count)};

  if (driver.version / 1000 < failure.toolkit / 1000) {
    const bool rebuild = driver.version >= min_driver;
    return {fmt::format("the driver is for {} and this build for {}; update the driver{}",
                        cuda_version_name(driver.version), cuda_version_name(failure.toolkit),
                        rebuild ? fmt::format(", or rebuild with CUDA {}", driver.version / 1000) : ""),
            rebuild};
  }
  if (!failure.no_code) return {fmt::format("the GPU failed to start: {}", failure.message)};
  const int capability = driver.capabilities[index];
  return {fmt::format("this build has no code that the driver can run on a GPU of {}; rebuild with "
                      "-DCMAKE_CUDA_ARCHITECTURES={}",
                      capability_name(capability), capability),
          true};
}

std::string why_unusable(int index) {
  const std::optional<LoadFailure> failure = try_to_load(index);
  return failure ? diagnose(*failure, Driver::installed(), index).reason : "";
}

}  // namespace perceptile::cuda
