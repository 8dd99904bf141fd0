#pragma once

#include "perceptile/kernel.hpp"

namespace perceptile {

/// The library's way to the count that users can only read.
struct LaunchCounter {
  static void add(const Kernel& kernel, std::int64_t launches);
};

}  // namespace perceptile
