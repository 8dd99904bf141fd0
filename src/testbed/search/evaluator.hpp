// Evaluates candidates: by all the gates, and by whether they can replace the kernel that the search starts
// from.
#pragma once

#include "testbed/search/archive.hpp"
#include "testbed/verify.hpp"

namespace perceptile::testbed::search {

using Verify = std::function<Verdict(const std::string& source, const Options&)>;

/// A finalist's fresh figures. Their baseline is the start.
struct Confirmation {
  Timing tuned, untuned;
};

class Evaluator {
 public:
  /// With no `operation`, the candidates are launchers or PyTorch modules.
  Evaluator(const Operation* operation, Options options, Verify verify);

  /// Sets what the others must live up to, so it comes first. Throws an Error if the start cannot be verified
  /// here.
  void evaluate_start(Candidate& start, const std::string& file);
  /// Safe from several threads.
  void evaluate(Candidate& candidate, const std::string& file) const;
  /// All gates again on fresh seeds, and timings beside the start if there is one. Nothing if it is now
  /// rejected.
  std::optional<Confirmation> confirm(Candidate& candidate, const std::string& file,
                                      const std::string& start) const;
  /// Like `confirm`, but only the timing gate, and beside the built-in kernel.
  std::optional<Timing> time_beside_builtin(Candidate& candidate, const std::string& file) const;

 private:
  /// Writes the verdict into the candidate, and returns whether the candidate is verified.
  bool record(Candidate& candidate, const Verdict& verdict, const Options& options) const;
  /// Why a kernel that no gate rejects still cannot replace the start; empty if it can.
  [[nodiscard]] std::string shortfall(const Verdict& verdict, const Options& options) const;
  [[nodiscard]] Options options_for(const Candidate& candidate, bool is_confirmation) const;

  const Operation* operation_;
  Options options_;
  Verify verify_;
  std::optional<Verdict> start_;
};

}  // namespace perceptile::testbed::search
