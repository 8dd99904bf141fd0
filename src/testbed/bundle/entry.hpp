// How a translation is called.
#pragma once

#include <stdexcept>

#include "testbed/bundle/function.hpp"

namespace perceptile::testbed::bundle {

struct Entry {
  std::string name;
  bool on_device = true;  ///< its pointers; otherwise it is a wrapper, or plain C++
  bool copies = false;    ///< as a wrapper does, so that arguments cannot overlap
  bool takes_stream = true;
  bool returns_result = false;  ///< in place of storing it through a pointer

  /// What follows the translation's text, so that a worker can call it.
  [[nodiscard]] std::string harness(const Function& function, bool must_match_types) const;
};

/// There is a kernel, and nothing that says how to launch it.
struct NoLauncher : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool has_host_function(const std::string& text);

/// The host function in `text` that has `function`'s parameters, and then perhaps a result and a stream.
/// Throws NoLauncher or a BuildFailure, which says what is expected.
Entry find_entry(const std::string& text, const Function& function);

}  // namespace perceptile::testbed::bundle
