#include "train/device_split.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "model/features.hpp"
#include "model/preparation.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {

void require_same_task(const Pipeline& net, const Dataset& data) {
  if (net.targets.empty() == data.is_regression()) {
    throw Error(data.is_regression() ? "the model predicts classes, but the data has a regression's targets"
                                     : "the model is a regression, but the data has classes");
  }
  const auto matches = [](const Feature& target, const std::string& name) {
    return target.name.empty() || name.empty() || lower_case(target.name) == lower_case(name);
  };
  // A single target cannot be confused with another.
  if (net.targets.size() != data.target_names.size() ||
      (net.targets.size() > 1 && !std::ranges::equal(net.targets, data.target_names, matches))) {
    throw Error(fmt::format("the model's targets are {}, but the data's are {}",
                            fmt::join(net.class_names, ", "), fmt::join(data.target_names, ", ")));
  }
}

DeviceSplit::DeviceSplit(Backend& backend, const InputMapping& input, const Pipeline& pipeline,
                         const Dataset& data, const Split& split) {
  if (split.count() == 0) throw Error("the data set holds no images");
  require_same_task(pipeline, data);
  if (split.is_table()) {
    adapted_ = std::make_unique<Split>(encoded(split, pipeline.features));
  } else if (needs_preparation(input)) {
    adapted_ = std::make_unique<Split>(prepared(split, input));
  }
  if (data.class_names != pipeline.class_names) {
    if (!adapted_) adapted_ = std::make_unique<Split>(split);
    adapted_->labels = data.is_regression() ? std::vector<std::int32_t>(split.count())
                                            : labels_in(pipeline.class_names, data, split);
  }
  targets_ = scaled_targets(split, pipeline.targets);
  loaded_ = backend.load(adapted_ ? *adapted_ : split,
                         !data.is_regression() && are_digits(pipeline.class_names), targets_);
}

}  // namespace perceptile
