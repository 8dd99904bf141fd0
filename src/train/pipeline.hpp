// All of a model but its net: how samples become inputs, and what the outputs stand for.
#pragma once

#include <string>
#include <vector>

#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

struct Pipeline {
  std::vector<std::string> class_names;  ///< in a regression, those of the targets
  InputKind kind = InputKind::images;
  std::vector<Feature> features{};
  std::vector<Feature> targets{};
  InputFormat format{};
  std::string groups_digest{};

  /// Measured without the held-out samples.
  static Pipeline of(const Dataset& data, const Holdout& holdout);
  static Pipeline of(const Model& model);

  /// Takes the format of the files that are now trained on. The framing that a net has learnt stays.
  void adopt(const InputFormat& files);

  /// Makes the classes a regression's targets, which are not scaled.
  void regress_unscaled();

  /// A table is neither resized nor deformed, and a regression has squared error in place of cross-entropy.
  [[nodiscard]] Recipe adapted(Recipe recipe) const;
  /// These two take an adapted recipe.
  [[nodiscard]] Network network(const Recipe& recipe) const;
  [[nodiscard]] Model model(const Recipe& recipe, std::vector<float> parameters) const;
};

}  // namespace perceptile
