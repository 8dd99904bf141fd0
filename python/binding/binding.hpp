// What the extension's source files share.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <string>

#include "perceptile/device.hpp"

namespace perceptile::python {

namespace nb = nanobind;

/// `threads` counts only if the name leads to the CPU.
inline Device device_named(const std::string& name, int threads) {
  const Device device = Device::parse(name);
  return device.is_cuda() ? device : Device::cpu(threads);
}

/// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, which would
/// abort the process in a destructor. This parks such a thread instead.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// `work` must not touch a Python object.
auto without_gil(auto work) {
  const ReleasedGil released;
  return work();
}

/// Runs the signal handlers, and throws what they raise, such as KeyboardInterrupt.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_net(nb::module_& module);

}  // namespace perceptile::python
