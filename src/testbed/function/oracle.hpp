// The sequential function, instrumented and run in a worker.
#pragma once

#include <memory>
#include <optional>

#include "testbed/build/builder.hpp"
#include "testbed/function/messages.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed::function {

/// No case that a bundle holds needs more.
inline constexpr std::int64_t max_case_steps = 400'000'000;
inline constexpr std::int64_t max_case_elements = std::int64_t{1} << 26U;

/// Blocks of Fortran are numbered by their addresses, below this.
inline constexpr int max_blocks = 1 << 13;

class Oracle {
 public:
  /// Throws a BuildFailure. A source that calls `perceptile_take_branch(N)` has those calls reported.
  /// It may call into `fortran`, an object built with `instrument_flags`, whose blocks are then its branches.
  Oracle(Function function, std::int64_t memory_bytes, const std::filesystem::path& fortran = {});

  static std::vector<std::string> instrument_flags();

  [[nodiscard]] const Function& function() const { return function_; }

  /// Throws a Rejection unless it imports only what a function from a model may. No code of it has run before
  /// the first question.
  void require_safe_imports() const { builder_.require_imports(Imports::of_function); }

  /// The question for a run of `input` that returns no images.
  [[nodiscard]] Trace question(const Input& input, std::int64_t max_steps = max_case_steps,
                               std::int64_t max_elements = max_case_elements) const;
  /// If the function ends the worker, that is its fault on this input.
  Traced ask(Trace question) { return ask(worker_, std::move(question)); }
  /// The same in a worker of its own, so that several threads may ask at once.
  [[nodiscard]] Traced ask_apart(Trace question) const;
  /// What the workers that run at once may take together.
  [[nodiscard]] std::int64_t memory_bytes() const { return memory_bytes_; }

 private:
  Traced ask(std::unique_ptr<Worker>& worker, Trace question) const;

  Function function_;
  std::int64_t memory_bytes_;
  Builder builder_;
  std::string shared_object_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace perceptile::testbed::function
