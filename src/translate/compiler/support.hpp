// The few definitions that emitted code relies on. A file gets only those that it names.
#pragma once

#include <string>
#include <string_view>

namespace perceptile::translate::compiler {

/// The tunable constants and the device code that `kernels` and `launcher` need.
std::string device_support(const std::string& kernels, const std::string& launcher);
std::string host_support(const std::string& launcher);
bool is_support_name(std::string_view name);

}  // namespace perceptile::translate::compiler
