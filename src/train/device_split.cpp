#include "train/device_split.hpp"

#include <fmt/format.h>

#include <map>
#include <string_view>

#include "model/features.hpp"
#include "model/preparation.hpp"
#include "perceptile/error.hpp"

namespace perceptile {

std::vector<std::int32_t> labels_in(const std::vector<std::string>& net_classes, const Dataset& data,
                                    const Split& split) {
  std::map<std::string_view, std::int32_t> index_of;
  for (std::int32_t k = 0; k < std::ssize(net_classes); ++k) index_of.emplace(net_classes[k], k);
  std::vector<std::int32_t> new_label;
  for (const std::string& name : data.class_names) {
    const auto match = index_of.find(name);
    if (match == index_of.end())
      throw Error(fmt::format("the data has the class '{}', which the model lacks", name));
    new_label.push_back(match->second);
  }
  std::vector<std::int32_t> labels = split.labels;
  for (std::int32_t& label : labels) label = new_label[label];
  return labels;
}

std::vector<std::string> numbered_classes(int count) {
  std::vector<std::string> names(count);
  for (int k = 0; k < count; ++k) names[k] = std::to_string(k);
  return names;
}

bool are_digits(const std::vector<std::string>& class_names) { return class_names == numbered_classes(10); }

DeviceSplit::DeviceSplit(Backend& backend, const InputMapping& input, std::span<const Feature> features,
                         const std::vector<std::string>& net_classes, const Dataset& data,
                         const Split& split) {
  if (split.count() == 0) throw Error("the data set holds no images");
  if (split.is_table()) {
    adapted_ = std::make_unique<Split>(standardised(split, features));
  } else if (needs_preparation(input)) {
    adapted_ = std::make_unique<Split>(prepared(split, input));
  }
  if (data.class_names != net_classes) {
    if (!adapted_) adapted_ = std::make_unique<Split>(split);
    adapted_->labels = labels_in(net_classes, data, split);
  }
  const Split& matched = adapted_ ? *adapted_ : split;
  labels_ = matched.labels;
  loaded_ = backend.load(matched, are_digits(net_classes));
}

}  // namespace perceptile
