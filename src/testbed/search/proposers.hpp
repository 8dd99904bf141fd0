// The three sources of candidates.
#pragma once

#include <algorithm>
#include <functional>

#include "sys/chat.hpp"
#include "testbed/search/archive.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::search {

/// What a proposer is told of the candidate that it is to write.
struct Ticket {
  int number;  ///< that the candidate will have
  std::uint32_t seed;
  double seconds;  ///< that were left of the budget when this was made
  Stopwatch age{};

  [[nodiscard]] double seconds_left() const { return std::max(seconds - age.seconds(), 1.0); }
};

/// A draft is prepared under the archive's lock, and written without it, while other jobs work.
struct Draft {
  std::vector<int> parents;
  /// Throws an Error if it has no kernel to give.
  std::function<std::string()> write;
  bool is_instant = false;  ///< it is written at once, so that the next draft can avoid repeating it
};

struct Proposer {
  std::string name;
  /// Nothing if it has no new kernel to offer.
  std::function<std::optional<Draft>(const Archive&, const Ticket&)> draft;
};

/// Mutates and crosses the tunable constants of verified kernels.
Proposer parameter_proposer();
Proposer model_proposer(const Endpoint& endpoint);
/// A shell command, which gets the archive on its standard input and prints a kernel.
Proposer command_proposer(const std::string& command, double seconds, std::int64_t memory_bytes);

/// Asks a model whether the kernel will pass on each topic. A topic with no clear answer is left out.
std::map<std::string, bool> predict(const Endpoint& endpoint, const std::string& text, const Ticket& ticket);
/// The true answers, as far as the gates got.
std::map<std::string, bool> outcomes_of(const Verdict& verdict);

}  // namespace perceptile::testbed::search
