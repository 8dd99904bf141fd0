// A committee's members on a device, kept from one call to the next.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "perceptile/committee.hpp"
#include "train/device_net.hpp"

namespace perceptile {

/// For one call. It takes over what an earlier call with the same settings left, and leaves it for the next.
class LoadedMembers {
 public:
  using Settings = std::tuple<int, int, std::uint64_t, Precision>;  ///< the GPU, the threads and the seed

  LoadedMembers(const Committee& committee, Device device, const Averaging& averaging);
  LoadedMembers(const LoadedMembers&) = delete;
  LoadedMembers& operator=(const LoadedMembers&) = delete;
  ~LoadedMembers();

  /// Valid until the next call. Members beyond a budget of memory are loaded anew each time.
  Backend& backend(std::size_t member);

 private:
  const Committee& committee_;
  Device device_;
  Settings settings_;
  std::vector<DeviceNet> kept_;
  std::optional<DeviceNet> passing_;
};

struct Committee::Cache {
  std::mutex mutex;
  LoadedMembers::Settings settings;
  std::vector<DeviceNet> nets;
};

}  // namespace perceptile
