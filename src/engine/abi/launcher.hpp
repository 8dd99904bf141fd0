#pragma once

#include <functional>
#include <vector>

#include "engine/abi/boundary.hpp"
#include "perceptile/error.hpp"
#include "perceptile/kernel.hpp"

namespace perceptile::abi {

/// An outside kernel would get no call.
class IdleKernel : public Error {
 public:
  using Error::Error;
};

/// Gives each call, made with fp32 matrices, to the first outside kernel that supports it, or else to the
/// built-in one.
class Launcher {
 public:
  /// For each outside kernel.
  using Launches = std::vector<std::int64_t>;

  Launcher(const Machine& machine, std::vector<Kernel> kernels);

  [[nodiscard]] const std::vector<Kernel>& kernels() const { return kernels_; }

  /// The outside kernel that would get this call, if any.
  [[nodiscard]] const Kernel* find(perceptile_operation operation, const perceptile_dims& dims,
                                   bool smooths = false) const;
  template <typename Args>
  [[nodiscard]] const Kernel* outside(const Args& args) const {
    return find(reference::Operands<Args>::operation, args.dims);
  }
  [[nodiscard]] const Kernel* outside(const perceptile_loss_args& args) const {
    return find(PERCEPTILE_LOSS, args.dims, args.smoothing != 0);
  }

  template <typename Args>
  void run(Args args) {
    const Kernel* kernel = outside(args);
    if (kernel == nullptr) return run_builtin(args);
    void* workspace = boundary_.open(kernel->descriptor(), args.dims, in_dry_run());
    reference::Operands<Args>::visit(boundary_, args);
    launch(kernel->descriptor(), &args, workspace);
    boundary_.close();
    note_call(*kernel);
  }

  template <typename Args>
  void run_builtin(const Args& args) {
    const perceptile_kernel& kernel = builtin(reference::Operands<Args>::operation, args.dims);
    launch(kernel, &args, boundary_.open(kernel, args.dims, in_dry_run()));
  }

  /// Goes through `calls` and launches nothing. It makes room for them, and sees which kernels they go to.
  void dry_run(const std::function<void()>& calls);
  [[nodiscard]] bool in_dry_run() const { return mode_ == Mode::dry_run; }
  /// Throws an Error if an outside kernel has had no call so far, real or dry.
  void require_all_called() const;

  /// For `calls` that have had a dry run and go into a graph. They are counted only when `count` is told of a
  /// replay.
  [[nodiscard]] Launches record(const std::function<void()>& calls);
  void count(const Launches& replayed) const;
  /// A graph is out of date once this has changed.
  [[nodiscard]] std::int64_t reallocations() const { return boundary_.reallocations(); }

 private:
  enum class Mode : std::uint8_t { run, dry_run, record };

  [[nodiscard]] const perceptile_kernel& builtin(perceptile_operation operation,
                                                 const perceptile_dims& dims) const;
  void launch(const perceptile_kernel& kernel, const void* args, void* workspace) const;
  void note_call(const Kernel& kernel);
  void in_mode(Mode mode, const std::function<void()>& calls);

  const Machine& machine_;
  std::vector<Kernel> kernels_;
  Boundary boundary_;
  Mode mode_ = Mode::run;
  std::vector<bool> called_;
  Launches recorded_;
};

}  // namespace perceptile::abi
