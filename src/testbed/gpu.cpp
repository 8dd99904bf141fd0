#include "testbed/gpu.hpp"

#include "perceptile/error.hpp"

namespace perceptile::testbed {

std::optional<Gpu> choose_gpu(const std::string& device) {
  if (device == "cpu") return {};
  if (device.starts_with("cuda:") && device.size() > 5 && device.size() < 9 &&
      device.find_first_not_of("0123456789", 5) == std::string::npos)
    return find_gpu(std::stoi(device.substr(5)));
  if (device != "auto" && device != "cuda")
    throw Error("unknown device '" + device + "' (choose from auto, cpu, cuda, cuda:N)");
  try {
    return find_gpu(0);
  } catch (const Error&) {
    if (device == "cuda") throw;
    return {};
  }
}

}  // namespace perceptile::testbed
