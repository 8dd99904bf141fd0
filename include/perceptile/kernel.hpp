#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "perceptile/kernel_abi.h"

namespace perceptile {

/// A kernel from outside the library, to train with; see `Device::with_kernel`. Copies are cheap, and keep
/// its shared object loaded.
class Kernel {
 public:
  /// A kernel that runs on the host takes host pointers and a null stream, and is done when `launch` returns.
  enum class Runs : std::uint8_t { on_gpu, on_host };

  /// Loads the `perceptile_exported_kernel` of a shared object, which runs that object's code. It runs on the
  /// host if the object also exports `perceptile_shim`.
  static Kernel load(const std::filesystem::path& shared_object);
  /// For one that is linked into the program. Like `load`, throws an Error if the descriptor breaks the ABI.
  Kernel(const perceptile_kernel& descriptor, Runs runs);

  [[nodiscard]] const perceptile_kernel& descriptor() const;
  [[nodiscard]] Runs runs() const;
  /// How often trainers have run it or a copy of it, replays of a CUDA graph included.
  [[nodiscard]] std::int64_t launches() const;

 private:
  friend struct LaunchCounter;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace perceptile
