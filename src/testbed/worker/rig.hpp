// What a worker runs kernels on: a GPU, or the host through the shim.
#pragma once

#include <functional>
#include <memory>

#include "perceptile/kernel.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {

/// Every function throws an Error if the device reports a fault.
class Rig {
 public:
  Rig() = default;
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  virtual ~Rig() = default;

  virtual Kernel load(const std::string& source) = 0;
  [[nodiscard]] virtual bool has_cublas() const { return false; }
  virtual Laps race(const std::vector<Kernel>& kernels, const Race& race) = 0;
  /// Runs a lesson, whose errors say less than the device's own.
  virtual Learned watching(const std::function<Learned()>& lesson) { return lesson(); }

  Outcome run(const perceptile_kernel& kernel, Call& call);

 protected:
  /// Launches the kernel on a stream, and returns its status.
  using Launch = std::function<int(void* stream)>;

  /// Room for each region, aligned to 256 bytes. Unless `exact`, it is that of earlier calls if it can be.
  virtual std::vector<std::byte*> place(const std::vector<Region>& regions, bool exact) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  /// Calls `fill`, launches `count` times, and waits. Notes in `outcome` what the device has to say.
  virtual void execute(const Launch& launch, const std::function<void()>& fill, Call::Mode mode,
                       std::int64_t count, Outcome& outcome) = 0;
};

std::unique_ptr<Rig> host_rig();
std::unique_ptr<Rig> gpu_rig(int index);

/// A symbol of a shared object that is loaded, or null.
void* symbol_of(const std::string& shared_object, const char* name);

}  // namespace perceptile::testbed
