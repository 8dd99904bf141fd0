#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "perceptile/kernel.hpp"

namespace perceptile {

/// Why a GPU cannot be used.
struct GpuObstacle {
  std::string reason;
  bool wrong_build = false;  ///< another build of Perceptile would run on this card and driver
};

/// Where the work runs.
class Device {
 public:
  /// With 0 threads, as many as OpenMP offers, within the CPU quota.
  static Device cpu(int threads = 0);
  /// Throws an Error that says why, if that GPU cannot be used.
  static Device cuda(int index = 0);
  /// The first usable GPU, or else the CPU.
  static Device best();
  /// Why `best` finds no GPU: the first obstacle that a rebuild would remove, or else that of GPU 0.
  static GpuObstacle why_no_gpu();
  /// How many GPUs the driver shows, usable or not. Asking opens no context on any.
  static int gpu_count();
  /// Reads "auto", "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);

  /// This device, training with `kernel` too, on the `step` engine. Each call goes to the first of its
  /// kernels that supports it, or else to the built-in one; validation and evaluation use only those. Throws
  /// an Error if the kernel cannot run here. Training throws one, before its first step, if a kernel would
  /// get no call.
  [[nodiscard]] Device with_kernel(Kernel kernel) const;
  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }

  [[nodiscard]] bool is_cuda() const { return cuda_index_ >= 0; }
  [[nodiscard]] int cuda_index() const { return cuda_index_; }
  [[nodiscard]] int threads() const { return threads_; }
  /// "cpu" or "cuda:N".
  [[nodiscard]] std::string name() const;
  /// For people: the card's name, or the thread count and the vector instructions in use.
  [[nodiscard]] std::string description() const;

 private:
  Device(int cuda_index, int threads) : cuda_index_(cuda_index), threads_(threads) {}

  int cuda_index_;
  int threads_;
  std::vector<Kernel> kernels_;
};

}  // namespace perceptile
