// What the extension's source files share.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "perceptile/device.hpp"

namespace perceptile::python {

namespace nb = nanobind;

/// `threads` counts only if the name leads to the CPU.
inline Device device_named(const std::string& name, int threads) {
  const Device device = Device::parse(name);
  return device.is_cuda() ? device : Device::cpu(threads);
}

/// `work` must not touch a Python object.
auto without_gil(auto work) {
  const nb::gil_scoped_release released;
  return work();
}

/// Runs the signal handlers, and throws what they raise, such as KeyboardInterrupt.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_net(nb::module_& module);

}  // namespace perceptile::python
