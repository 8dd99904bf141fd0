#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/device.hpp"
#include "perceptile/model.hpp"
#include "perceptile/trainer.hpp"

namespace perceptile {

struct Guess {
  int label = -1;        ///< an index into the class names; -1 for the second guess of a net with one class
  float confidence = 0;  ///< from 0 to 1; those of all classes add up to at most 1
};

/// The best guess, and the second best.
using Guesses = std::array<Guess, 2>;

/// Shows a model mild deformations of each image in place of the image. All images get the same ones.
/// A net trained with cross-entropy has its log-probabilities averaged, and any other its confidences.
struct Averaging {
  int count = 0;  ///< with 0, the image as it is
  std::uint64_t seed = 1;
};

/// One model or several, whose confidences are averaged. Each treats the images as its own `input` says.
/// Any number of threads may use one at once.
class Committee {
 public:
  explicit Committee(Model first);

  /// Throws an Error if the model has other classes or targets than the first, in whatever order, or if one
  /// takes pictures and the other a table.
  void add(Model model);

  [[nodiscard]] const std::vector<Model>& members() const { return members_; }
  /// The first member's.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return members_.front().class_names(); }

  /// Of the matrix products on a GPU that has tensor cores. It is fp32 unless set.
  [[nodiscard]] Precision precision() const { return precision_; }
  void set_precision(Precision precision) { precision_ = precision; }

  /// For each sample. The labels are only counted. Up to 2 GB of members stay on the device for the next
  /// call.
  [[nodiscard]] std::vector<Guesses> guess(const Split& split, const Device& device = Device::best(),
                                           const Averaging& averaging = {}) const;
  /// The confidence in every class, [samples, classes].
  [[nodiscard]] std::vector<float> probabilities(const Split& split, const Device& device = Device::best(),
                                                 const Averaging& averaging = {}) const;
  /// For a regression, in place of those two: the members' mean predictions, [samples, targets].
  [[nodiscard]] std::vector<double> values(const Split& split, const Device& device = Device::best(),
                                           const Averaging& averaging = {}) const;

 private:
  friend class LoadedMembers;
  struct Cache;

  std::vector<Model> members_;
  Precision precision_ = Precision::fp32;
  std::shared_ptr<Cache> cache_;
};

/// As `evaluate` for one model.
Evaluation evaluate(const Committee& committee, const Dataset& data, const Device& device = Device::best(),
                    const Averaging& averaging = {});

}  // namespace perceptile
