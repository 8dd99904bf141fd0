// Derives test cases from a sequential function, once, and verifies any number of translations against them.
// See docs/reference/translate.md. A program that uses this must call `testbed::serve_if_worker` first in
// `main`.
#pragma once

#include <set>

#include "testbed/function/bundle.hpp"
#include "testbed/function/gates.hpp"
#include "translate/source.hpp"
#include "translate/tester/coverage.hpp"
#include "translate/tester/search.hpp"

namespace perceptile::translate {

struct Outcome {
  enum class Status : std::uint8_t {
    verified,
    serial,   ///< its results are right, but a one-thread kernel is not a translation
    refused,  ///< it could not be judged
    wrong
  };

  Status status = Status::refused;
  bool compiles = false;
  /// For a person or a model: the compiler's errors, a counterexample, or why it is serial or not judged.
  std::string reason{};
  testbed::Verdict verdict{};
};

std::string_view name_of(Outcome::Status status);

enum class Origin : std::uint8_t {
  /// The compiler copies each branch as it stands, so a branch that no case takes is no obstacle. Its output
  /// must be right on irregular inputs too.
  compiler,
  external,   ///< a person's CUDA
  model,      ///< a model's CUDA, whose imports are checked
  original,   ///< CUDA that the function was translated from, which need not be parallel
  sequential  ///< a model's C++ that defines the function again
};

/// A Tester is not thread-safe, and keeps no reference to the Source. Its constructors throw a Refusal if the
/// function cannot be built or given inputs, is never well defined, or does nothing.
class Tester {
 public:
  Tester(const Source& source, testbed::Options options, bool is_from_model = false);
  /// The oracle is `function`, which calls into `fortran`. `source` only tells what the parameters are for.
  Tester(const Source& source, testbed::Options options, testbed::function::Function function,
         const std::filesystem::path& fortran);

  [[nodiscard]] const testbed::function::Function& function() const { return function_; }
  /// The lines of code that computes something, and that no case runs.
  [[nodiscard]] std::vector<int> unreached_lines() const;

  /// Adds a case, if the function is well defined and finite on it.
  bool add(testbed::function::Input input);
  /// Adds cases at the numbers that appear in `code`, where a hidden limit or a special case would be.
  void probe(const std::string& code);

  /// `text` is a whole file. If `is_strict`, it must be right on irregular inputs too.
  Outcome verify(const std::string& text, Origin origin, bool is_strict);

  /// Makes a bundle with the cases on which `kernels + launcher` was verified.
  [[nodiscard]] testbed::function::Bundle bundle(const std::string& kernels, const std::string& launcher,
                                                 const Outcome& outcome) const;

 private:
  void find_cases(const Source& source, testbed::function::Function instrumented,
                  const std::filesystem::path& fortran);
  void add_found(const std::vector<testbed::function::Input>& inputs);

  testbed::Options options_;
  testbed::function::Function function_;
  std::string original_;
  bool is_from_model_ = false;
  std::unique_ptr<testbed::function::Oracle> oracle_;
  std::vector<Branch> branches_;
  FoundInputs found_;
  std::set<double> probed_{0, 1, 2};
  std::vector<testbed::function::Expectation> cases_;
};

}  // namespace perceptile::translate
