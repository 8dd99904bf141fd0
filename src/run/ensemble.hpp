// Models that runs have left, and the samples that those runs held out.
#pragma once

#include <string>
#include <vector>

#include "perceptile/committee.hpp"

namespace perceptile {

/// A committee that knows its members' files, for messages and for the records beside them.
struct Ensemble {
  std::vector<std::string> files;
  Committee committee;

  /// Each path is a model, a run's folder, or a folder of finished members.
  static Ensemble load(const std::vector<std::string>& paths);

  /// By its name in a recipe.
  void set_precision(const std::string& name);

  [[nodiscard]] const Model& first() const { return committee.members().front(); }
  /// Throws an Error unless all members had the same holdout: other samples are ones that some member has
  /// trained on.
  [[nodiscard]] Holdout shared_holdout() const;
  /// `data` with the shared `holdout` as its test split. Throws an Error if a member is known to have had
  /// other data or groups.
  [[nodiscard]] Dataset held_out(const Dataset& data, const Holdout& holdout) const;
};

/// Whether the model's run kept that fold of `split` out of training.
bool has_held_out(const Model& model, const Holdout& holdout, const Split& split);

/// How the groups differ from a run's, in words, given their digests. Empty if they do not.
std::string groups_difference(const std::string& before, const std::string& now);

/// The model by which its own training data is read again. One with no stored input format had its pictures
/// read as they came, and its framing measured afterwards.
Model for_training_data(Model model);

}  // namespace perceptile
