// How a translation is called.
#pragma once

#include "testbed/function/function.hpp"

namespace perceptile::testbed::function {

struct Entry {
  std::string name;
  bool on_device = true;  ///< it takes device pointers; otherwise it is a wrapper, or plain C++
  bool copies = false;    ///< it copies its arrays to the device, so they cannot overlap
  bool takes_stream = true;
  bool returns_result = false;  ///< in place of storing it through a pointer

  /// What follows the translation's text, so that a worker can call it.
  [[nodiscard]] std::string harness(const Function& function, bool must_match_types) const;
};

bool has_host_function(const std::string& text);

/// The host function in `text` that has `function`'s parameters, and then perhaps a result and a stream.
/// Throws Unsupported if the text has only kernels, and otherwise a BuildFailure. Both say what is expected.
Entry find_entry(const std::string& text, const Function& function);

}  // namespace perceptile::testbed::function
