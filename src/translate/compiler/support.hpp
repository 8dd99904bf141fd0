// The support code that emitted kernels rely on, and the names that it, C++ and CUDA reserve. A file gets
// only the support code that it uses.
#pragma once

#include <string>
#include <string_view>

namespace perceptile::translate::compiler {

/// The tunable constants and the device code that `kernels` and `launcher` need.
std::string device_support(const std::string& kernels, const std::string& launcher);
std::string host_support(const std::string& launcher);

/// The name of the double version of a <math.h> function that CUDA has too, or else the empty string.
std::string math_stem(const std::string& name);
/// The name, with an underscore after it if C++, CUDA or the support code has a use for it.
std::string unreserved(const std::string& name);
/// Like `unreserved`, for a name at namespace scope, which can also collide with library functions.
std::string unreserved_globally(const std::string& name);

}  // namespace perceptile::translate::compiler
