// Translates or verifies many functions, and computes the figures by which translators are compared.
#pragma once

#include <functional>
#include <map>

#include "translate/driver.hpp"

namespace perceptile::translate {

/// How like the references the translations' texts are, from 0 to 100.
struct Similarity {
  double bleu = 0, codebleu = 0;
};

struct ScoreRequest {
  int jobs = 1;
  bool measures_similarity = false;
  std::string python = "python3";  ///< which has perceptile.metrics
};

struct Score {
  std::vector<Attempt> attempts;
  std::vector<BadLine> bad_lines;
  /// These count samples. A bad line counts as one sample that is refused.
  std::int64_t total = 0, compiled = 0, verified = 0, serial = 0, refused = 0, wrong = 0;
  std::int64_t parallel = 0;  ///< the verified samples that are CUDA
  /// For each k, the chance that one of k samples of a function is verified.
  std::map<int, double> pass_at{};
  std::optional<Similarity> similarity{};
};

/// Takes all of the model's samples, whatever `settings` says.
/// `on_attempt` gets each attempt once its function is done, and is never called by two threads at once.
Score score(const Problems& problems, Settings settings, const ScoreRequest& request,
            const std::function<void(const Attempt&)>& on_attempt);

}  // namespace perceptile::translate
