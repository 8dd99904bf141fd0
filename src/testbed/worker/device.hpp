// What a worker runs kernels on: a GPU, or the host through the shim.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "perceptile/error.hpp"
#include "perceptile/kernel.hpp"
#include "testbed/shim/control.h"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {

/// An error in a worker, whose cause the testbed is told too.
struct DeviceFault : Error {
  DeviceFault(Failure kind, const std::string& message) : Error(message), cause(kind) {}
  Failure cause;
};

void set_pointer(Bytes& args, std::int64_t at, const void* pointer);

/// The first fault that the shim has found since it was last asked. It has no message if there is none.
Fault take_fault(const perceptile_shim_control& shim);

/// Every function throws an Error if the device reports a fault.
class WorkerDevice {
 public:
  WorkerDevice() = default;
  WorkerDevice(const WorkerDevice&) = delete;
  WorkerDevice& operator=(const WorkerDevice&) = delete;
  virtual ~WorkerDevice() = default;

  virtual Kernel load(const std::string& source) = 0;
  [[nodiscard]] virtual bool has_cublas() const { return false; }
  virtual Measurements measure(const std::vector<Kernel>& kernels, const Benchmark& benchmark) = 0;
  /// Runs a training job. If the device has found a fault, that is thrown in place of the trainer's vaguer
  /// error.
  virtual TrainingResult reporting_faults(const std::function<TrainingResult()>& job) { return job(); }

  Outcome run(const perceptile_kernel& kernel, Call& call);

 protected:
  /// Launches the kernel on a stream, and returns its status.
  using Launch = std::function<int(void* stream)>;

  /// Memory for each region, aligned to 256 bytes. Unless `exact`, it is that of earlier calls if it can be.
  virtual std::vector<std::byte*> place(const std::vector<Region>& regions, bool exact) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  /// Calls `fill`, launches `count` times, and waits. Notes in `outcome` what the device has to say.
  virtual void execute(const Launch& launch, const std::function<void()>& fill, Call::Mode mode,
                       std::int64_t count, Outcome& outcome) = 0;
};

std::unique_ptr<WorkerDevice> host_device();
std::unique_ptr<WorkerDevice> gpu_device(int index);

/// Opens no context.
Gpu describe_gpu(int index);

struct CallAndCopy {
  double call_seconds, copy_seconds;
};
/// Times what `call` puts on the stream, with a cold cache, and then a copy of one half of `scratch` to the
/// other.
CallAndCopy time_beside_copy(int gpu, void* stream, const std::function<void()>& call,
                             std::span<std::byte> scratch);

/// A symbol of a shared object that is loaded, or null.
void* symbol_of(const std::string& shared_object, const char* name);

}  // namespace perceptile::testbed
