#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "train/classes.hpp"
#include "train/pipeline.hpp"

namespace perceptile {

/// Throws an Error unless `data` has classes where the net has, or else the net's targets in the same order.
void require_same_task(const Pipeline& net, const Dataset& data);

/// A split that a back end has loaded as a net takes it: images prepared, features encoded, labels counted in
/// the net's classes and targets scaled. It must outlive neither the back end nor the split.
class DeviceSplit {
 public:
  /// `split` is one of `data`'s. Throws an Error if it is empty, or if `data` has a class that the net lacks.
  DeviceSplit(Backend& backend, const InputMapping& input, const Pipeline& pipeline, const Dataset& data,
              const Split& split);

  [[nodiscard]] const LoadedSplit& loaded() const { return *loaded_; }
  [[nodiscard]] std::int64_t count() const { return loaded_->count; }

 private:
  std::unique_ptr<Split> adapted_;  ///< a copy, made only if the net cannot take the split as it is
  std::vector<float> targets_;
  std::unique_ptr<LoadedSplit> loaded_;
};

/// What a run trains on, and what it scores after each epoch.
struct TrainingSplits {
  std::list<Split> parts{};  ///< a holdout's and class weights' splits, which the rest refers to
  std::shared_ptr<const DeviceSplit> train{};
  const Split* scored = nullptr;  ///< the validation samples, or else those that are trained on
  std::shared_ptr<const DeviceSplit> counted{};   ///< the same on the device, for the errors
  std::shared_ptr<const DeviceSplit> weighted{};  ///< and with any class weights, for the loss
  std::int64_t train_count = 0;                   ///< without repetitions
  std::int64_t holdout_count = 0;                 ///< with groups, this may differ from the recipe's count
  std::int64_t validation_count = 0;              ///< 0 if `scored` is trained on
};

}  // namespace perceptile
