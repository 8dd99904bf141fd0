// A gate returns what it has to say of a kernel that passes, or of why it could not run. It throws a
// Rejection for one that fails.
#pragma once

#include "testbed/trial.hpp"

namespace perceptile::testbed::gates {

struct Finding {
  bool ran = true;
  std::string detail{};
  std::optional<double> budget_used{};
  std::optional<Timing> timing{};
};

inline Finding not_run(std::string why) { return {false, std::move(why)}; }

Finding exact(Trial& trial);
Finding rounding(Trial& trial);
Finding memory(Trial& trial);
Finding sanitizers(Trial& trial);
Finding training(Trial& trial);
Finding timing(Trial& trial);

/// The checks of other harnesses, for comparison.
Finding allclose_on_five_seeds(Trial& trial);
Finding tiny_literals(Trial& trial);

}  // namespace perceptile::testbed::gates
