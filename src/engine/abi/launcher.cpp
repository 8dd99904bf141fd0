#include "engine/abi/launcher.hpp"

#include <utility>

#include "engine/abi/launch_counter.hpp"
#include "perceptile/error.hpp"

namespace perceptile::abi {
namespace {

[[noreturn]] void blame(const perceptile_kernel& kernel, const std::string& fault) {
  throw Error(std::string("the kernel '") + kernel.name + "' " + fault);
}

const char* why_never_called(std::int32_t operation) {
  if (operation == PERCEPTILE_DEFORM) {
    return "it does not support these images, an earlier kernel takes them, or the inputs are not images";
  }
  if (operation == PERCEPTILE_LOSS) {
    return "it does not support this loss, its size or its label smoothing, or an earlier kernel takes it";
  }
  if (operation == PERCEPTILE_GEMM) {
    return "it supports no product of this net and batch that an earlier GEMM or a layer's own kernel leaves";
  }
  return "this net and batch make no call, of a size and an activation that it supports, that an earlier "
         "kernel leaves";
}

}  // namespace

Launcher::Launcher(const Machine& machine, std::vector<Kernel> kernels)
    : machine_(machine), kernels_(std::move(kernels)), boundary_(machine), called_(kernels_.size()) {}

const Kernel* Launcher::find(perceptile_operation operation, const perceptile_dims& dims,
                             bool smooths) const {
  for (const Kernel& kernel : kernels_) {
    if (smooths && reference::omits(kernel.descriptor().omissions, PERCEPTILE_NO_SMOOTHING)) continue;
    if (kernel.descriptor().operation == operation && reference::serves(kernel.descriptor(), dims))
      return &kernel;
  }
  return nullptr;
}

const perceptile_kernel& Launcher::builtin(perceptile_operation operation,
                                           const perceptile_dims& dims) const {
  const perceptile_kernel& kernel = *machine_.builtin()[operation];
  if (!reference::serves(kernel, dims)) blame(kernel, "cannot take these sizes");
  return kernel;
}

void Launcher::launch(const perceptile_kernel& kernel, const void* args, void* workspace) const {
  if (in_dry_run()) return;
  const int status = kernel.launch(args, workspace, machine_.stream());
  if (status != 0) blame(kernel, "failed to launch: " + machine_.failure(status));
}

void Launcher::note_call(const Kernel& kernel) {
  const auto index = &kernel - kernels_.data();
  called_[index] = true;
  if (mode_ == Mode::run) LaunchCounter::add(kernel, 1);
  if (mode_ == Mode::record) ++recorded_[index];
}

void Launcher::in_mode(Mode mode, const std::function<void()>& calls) {
  mode_ = mode;
  try {
    calls();
  } catch (...) {
    mode_ = Mode::run;
    throw;
  }
  mode_ = Mode::run;
}

void Launcher::dry_run(const std::function<void()>& calls) { in_mode(Mode::dry_run, calls); }

void Launcher::require_all_called() const {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const perceptile_kernel& kernel = kernels_[i].descriptor();
    if (!called_[i])
      throw IdleKernel(std::string("the kernel '") + kernel.name +
                       "' would serve no call: " + why_never_called(kernel.operation));
  }
}

Launcher::Launches Launcher::record(const std::function<void()>& calls) {
  recorded_.assign(kernels_.size(), 0);
  in_mode(Mode::record, calls);
  return recorded_;
}

void Launcher::count(const Launches& replayed) const {
  for (std::size_t i = 0; i < kernels_.size(); ++i) LaunchCounter::add(kernels_[i], replayed[i]);
}

}  // namespace perceptile::abi
