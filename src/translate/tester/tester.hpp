// Derives cases from a sequential function, once, and judges any number of translations against them. See
// docs/translate.md. A program that uses it must call `testbed::serve_if_worker` first in `main`.
#pragma once

#include "testbed/bundle/bundle.hpp"
#include "testbed/bundle/judge.hpp"
#include "translate/source.hpp"
#include "translate/tester/branches.hpp"

namespace perceptile::translate {

struct Judgement {
  enum class Status : std::uint8_t {
    verified,
    serial,   ///< its results are right, but a one-thread kernel is not a translation
    refused,  ///< it could not be judged
    wrong
  };

  Status status = Status::refused;
  bool compiles = false;
  /// For a person or a model: the compiler's errors, a counterexample, or why it is not judged or not
  /// parallel.
  std::string reason{};
  testbed::Verdict verdict{};
};

std::string_view name_of(Judgement::Status status);

struct Terms {
  bool is_strict = false;  ///< it must be right on irregular inputs too
  /// It is the compiler's, which copies each branch as it stands, so one that no case takes is no obstacle.
  bool keeps_branches = false;
};

/// For one thread at a time. It keeps nothing of the Source.
class Tester {
 public:
  /// Throws a Refusal if the function cannot be built or given inputs, is never well defined, or does
  /// nothing.
  Tester(const Source& source, testbed::Options options);

  [[nodiscard]] const testbed::bundle::Function& function() const { return function_; }
  [[nodiscard]] std::size_t case_count() const { return cases_.size(); }
  /// The lines of code that computes something, and that no case runs.
  [[nodiscard]] std::vector<int> unreached_lines() const;

  /// One more case; `Fill::Order::listed` gives an array's very values. Returns why it is of no use, or
  /// nothing.
  std::string add(const testbed::bundle::Input& input);

  /// `text` is a whole .cu file, or plain C++ that defines the function again.
  Judgement judge(const std::string& text, Terms terms = {});

  /// With the cases by which `kernels + launcher` was verified.
  [[nodiscard]] testbed::bundle::Bundle bundle(const std::string& kernels, const std::string& launcher,
                                               const Judgement& judgement) const;

 private:
  testbed::Options options_;
  testbed::bundle::Function function_;
  std::unique_ptr<testbed::bundle::Oracle> oracle_;
  std::vector<Branch> branches_;
  std::vector<testbed::bundle::Expectation> cases_;
  std::vector<testbed::bundle::Input> timed_;
};

}  // namespace perceptile::translate
