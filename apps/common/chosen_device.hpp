#pragma once

#include <fmt/format.h>

#include <string>

#include "common/console.hpp"
#include "perceptile/device.hpp"
#include "perceptile/error.hpp"

namespace perceptile::app {

/// What `--device` names. Where `auto` finds no usable GPU it says why, and stops if the build is at fault.
inline Device chosen_device(const std::string& name) {
  Device device = Device::parse(name);
  if (name != "auto" || device.is_cuda()) return device;
  const GpuObstacle obstacle = Device::why_no_gpu();
  if (obstacle.wrong_build)
    throw Error(fmt::format("{}. To do without the GPU, pass --device cpu", obstacle.reason));
  say(fmt::format("using the CPU, because {}", obstacle.reason));
  return device;
}

}  // namespace perceptile::app
