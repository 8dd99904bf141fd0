#pragma once

#include <vector>

#include "engine/abi/step.hpp"
#include "engine/cpu/learner.hpp"

namespace perceptile::cpu {

/// `step` with outside kernels: one call through the ABI for each operation, all on the calling thread.
class OutsideLearner final : public Learner {
 public:
  OutsideLearner(const Network& net, const Recipe& recipe, std::vector<Kernel> kernels);

  [[nodiscard]] abi::Launcher& launcher() { return step_.launcher(); }
  /// Tells it an epoch's length, since a kernel may serve nothing but the last, short batch.
  void expect(Index samples);

  PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) override;

 private:
  [[nodiscard]] abi::Masters masters() { return {parameters_.data(), moments_.data()}; }
  void add_to(PassTotals& totals, View scores, const std::int32_t* labels) const;

  Network net_;
  Recipe recipe_;
  abi::Step step_;
  std::vector<float> parameters_;  ///< the ABI wants the biases apart, so a pass works on flat copies
  std::vector<float> moments_;
};

}  // namespace perceptile::cpu
