#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/backend.hpp"

namespace perceptile {

/// "0", "1" and so on.
std::vector<std::string> numbered_classes(int count);
/// Whether class k is the digit k, for all ten and no others.
bool are_digits(const std::vector<std::string>& class_names);

/// The labels of `split`, one of `data`'s, counted in a net's classes. Throws an Error if `data` has a class
/// that the net lacks.
std::vector<std::int32_t> labels_in(const std::vector<std::string>& net_classes, const Dataset& data,
                                    const Split& split);

/// A split that a back end has loaded, with its labels counted in a net's classes, and its images prepared or
/// its plain features standardised. It must outlive neither the back end nor the split.
class DeviceSplit {
 public:
  /// `split` is one of `data`'s. Throws an Error if it is empty, or if `data` has a class that the net lacks.
  DeviceSplit(Backend& backend, const InputMapping& input, std::span<const Feature> features,
              const std::vector<std::string>& net_classes, const Dataset& data, const Split& split);

  [[nodiscard]] const LoadedSplit& loaded() const { return *loaded_; }
  [[nodiscard]] std::span<const std::int32_t> labels() const { return labels_; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(labels_); }

 private:
  std::unique_ptr<Split> adapted_;  ///< a copy, made only if the net cannot take the split as it is
  std::span<const std::int32_t> labels_;
  std::unique_ptr<LoadedSplit> loaded_;
};

/// What a run trains and validates on.
struct TrainingSplits {
  std::unique_ptr<const Dataset> parts;  ///< what the other two refer to, if there is a holdout
  DeviceSplit train;
  std::optional<DeviceSplit> held_out;

  [[nodiscard]] const DeviceSplit& validation() const { return held_out ? *held_out : train; }
  /// With groups, this may differ from the recipe's count.
  [[nodiscard]] std::int64_t holdout_count() const { return held_out ? held_out->count() : 0; }
};

}  // namespace perceptile
