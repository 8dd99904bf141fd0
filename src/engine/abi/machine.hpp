#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "engine/abi/descriptor.hpp"
#include "reference/operations.hpp"
#include "reference/optimizer.hpp"
#include "reference/targets.hpp"

namespace perceptile::abi {

/// A kernel for each `perceptile_operation`, in that order.
using KernelTable = std::array<const perceptile_kernel*, operation_count>;

using reference::Shape;

/// What a step through the ABI needs of the CPU or of a GPU. Work takes effect in the order of the calls.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  /// They store fp32 at any alignment.
  [[nodiscard]] virtual const KernelTable& builtin() const = 0;
  [[nodiscard]] virtual void* stream() const = 0;
  /// Takes note of a `launch` that has failed, and puts its result into words.
  [[nodiscard]] virtual std::string failure(int status) const = 0;

  /// Zeros, aligned like a workspace.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(std::int64_t bytes) const = 0;
  /// From fp32 to `storage`, and back. A copy from fp32 to fp32 keeps every bit, so it serves integers too. A
  /// source whose `ld` is 0 repeats its row.
  virtual void narrow(perceptile_input from, perceptile_output to, std::int32_t storage,
                      Shape shape) const = 0;
  virtual void widen(perceptile_input from, std::int32_t storage, perceptile_output to,
                     Shape shape) const = 0;

  /// The ABI's loss for targets of any kind, without `args.labels` and `args.loss`.
  virtual void loss_gradient(const perceptile_loss_args& args, reference::Targets targets) const = 0;

  /// One step of the optimiser that has this many `moments`. They lie one after another, `count` apart.
  virtual void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
                        float* parameters, float* moment_values, std::int64_t count) const = 0;
};

}  // namespace perceptile::abi
