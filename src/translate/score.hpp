// Translates or verifies many functions, and computes the figures by which translators are compared.
#pragma once

#include <functional>
#include <map>

#include "translate/driver.hpp"

namespace perceptile::translate {

struct Score {
  std::vector<Attempt> attempts;
  std::vector<BadLine> bad_lines;
  /// These count samples. A bad line counts as one sample that is refused.
  std::int64_t total = 0, compiled = 0, verified = 0, serial = 0, refused = 0, wrong = 0;
  std::int64_t parallel = 0;  ///< the verified samples that are CUDA
  /// For each k, the chance that one of k samples of a function is verified.
  std::map<int, double> pass_at{};
};

/// Works on `jobs` functions at a time, and takes all of the model's samples, whatever `settings` says.
/// `on_attempt` gets each attempt once its function is done, and is never called by two threads at once.
Score score(const Problems& problems, Settings settings, int jobs,
            const std::function<void(const Attempt&)>& on_attempt);

}  // namespace perceptile::translate
