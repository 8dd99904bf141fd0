// Judges candidates: by all the gates, and by whether they can stand in for the start.
#pragma once

#include "testbed/search/archive.hpp"
#include "testbed/verify.hpp"

namespace perceptile::testbed::search {

using Verify = std::function<Verdict(const std::string& source, const Options&)>;

/// A finalist's fresh figures. Their baseline is the start.
struct Retrial {
  Timing tuned, untuned;
};

class Referee {
 public:
  Referee(const Operation& operation, Options options, Verify verify);

  /// Sets what the others must live up to, so it comes first. Throws an Error if nothing can be judged.
  void judge_start(Candidate& start, const std::string& file);
  /// Safe from several threads.
  void judge(Candidate& candidate, const std::string& file) const;
  /// All gates again on fresh seeds, and timings beside the start. Nothing if it is now rejected.
  std::optional<Retrial> retry(Candidate& candidate, const std::string& file, const std::string& start) const;
  /// Likewise, but only its timing.
  std::optional<Timing> time_beside_builtin(Candidate& candidate, const std::string& file) const;

 private:
  /// Returns whether it stands.
  bool record(Candidate& candidate, const Verdict& verdict, const Options& options) const;
  [[nodiscard]] std::string shortfall(const Verdict& verdict, const Options& options) const;
  [[nodiscard]] Options options_for(const Candidate& candidate, bool is_retrial) const;

  const Operation& operation_;
  Options options_;
  Verify verify_;
  std::optional<Verdict> start_;
};

}  // namespace perceptile::testbed::search
