#include "train/device_split.hpp"

#include <map>
#include <string_view>
#include <utility>

#include "model/features.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

Split relabel(Split split, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  std::map<std::string_view, std::int32_t> index_of;
  for (std::int32_t k = 0; k < std::ssize(to); ++k) index_of.emplace(to[k], k);
  std::vector<std::int32_t> new_label;
  for (const std::string& name : from) {
    const auto match = index_of.find(name);
    if (match == index_of.end())
      throw Error(concat("the data has the class '", name, "', which the model lacks"));
    new_label.push_back(match->second);
  }
  for (std::int32_t& label : split.labels) label = new_label[label];
  return split;
}

}  // namespace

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
  require_same_kind(split, input, features);
  if (split.is_table() || data.class_names != net_classes) {
    adapted_ = std::make_unique<Split>(
        relabel(split.is_table() ? standardised(split, features) : split, data.class_names, net_classes));
  }
  const Split& matched = adapted_ ? *adapted_ : split;
  labels_ = matched.labels;
  loaded_ = backend.load(matched, are_digits(net_classes));
}

}  // namespace perceptile
