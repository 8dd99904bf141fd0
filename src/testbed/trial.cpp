#include "testbed/trial.hpp"

#include "perceptile/error.hpp"
#include "testbed/builtins.hpp"
#include "testbed/snapshot.hpp"

namespace perceptile::testbed {
namespace {

/// The name under which a worker finds the source in this program; empty if it must be built.
std::string linked_name(const std::string& source, const Options& options) {
  const std::string cublas = cublas_named(source);
  if (!cublas.empty() && !options.gpu) throw NeedsGpu("it is cuBLAS");
  return find_builtin(source) != nullptr && options.gpu ? source : cublas;
}

}  // namespace

Trial::Trial(std::string name, const Options& own)
    : source(std::move(name)), options(own), seed(own.seed), loadable_(linked_name(source, own)) {
  if (loadable_.empty()) {
    builder_ =
        std::make_unique<Builder>(source, options.gpu, BuildLimits{.memory_bytes = options.memory_bytes});
    Builder::Built built = builder_->build();
    loadable_ = built.shared_object.string();
    resources_ = built.resources;
    forbidden_imports_ = std::move(built.forbidden_imports);
  }
}

const std::string& Trial::opponent() {
  if (opponent_.empty()) opponent_ = linked_name(options.against, options);
  if (!opponent_.empty()) return opponent_;
  try {
    opponent_builder_ = std::make_unique<Builder>(options.against, options.gpu,
                                                  BuildLimits{.memory_bytes = options.memory_bytes});
    return opponent_ = opponent_builder_->build().shared_object.string();
  } catch (const BuildFailure& failure) {
    throw Error("'" + options.against + "': " + failure.what());
  }
}

std::unique_ptr<Worker> Trial::fresh_worker(std::vector<std::string> tool,
                                            std::vector<std::string> environment) const {
  const double seconds = options.seconds > 0 ? options.seconds : on_gpu() ? 10 : 60;
  return std::make_unique<Worker>(
      Command{std::move(tool), folder_.path(), std::move(environment), seconds, options.memory_bytes},
      on_gpu() ? options.gpu->index : -1);
}

Worker& Trial::worker() {
  if (!worker_) {
    worker_ = fresh_worker();
    Load load{loadable_};
    kernel_ = worker_->ask(load, start_patience);
  }
  return *worker_;
}

Rejection Trial::rejection_for(const ProcessFailure& failure, Worker& worker) {
  const std::string& output = worker.process().output();
  const std::string_view message = failure.what();
  return {.detail = (message.starts_with("failed: ") ? std::string(message.substr(8))
                                                     : "the worker " + std::string(message)) +
                    (output.empty() ? "" : "\n" + output.substr(0, 1000)),
          .ended_worker = true,
          .broke_limit = failure.broke_limit};
}

Problem Trial::pose(const Case& own, std::uint64_t salt) {
  if (own.values == Values::training && !snapshot_) snapshot_ = take_snapshot(*options.data);
  Draw draw(own, precision(), seed ^ salt << 48U, snapshot_ ? &*snapshot_ : nullptr);
  return operation().pose(own, draw);
}

std::optional<Problem> Trial::telling_problem(const Case& own) {
  for (std::uint64_t attempt = 0; attempt < (operation().flops(own.dims) < 1e6 ? 16U : 2U); ++attempt) {
    Problem problem = pose(own, attempt);
    operation().solve(problem);
    if (is_telling(problem)) return problem;
  }
  return {};
}

}  // namespace perceptile::testbed
