#include "train/device_split.hpp"

#include <algorithm>

#include "perceptile/error.hpp"
#include "train/text.hpp"

namespace perceptile {
namespace {

Split relabel(Split split, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  std::vector<std::int32_t> new_label;
  for (const std::string& name : from) {
    const auto match = std::ranges::find(to, name);
    if (match == to.end()) throw Error(concat("the data has the class '", name, "', which the model lacks"));
    new_label.push_back(static_cast<std::int32_t>(match - to.begin()));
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

DeviceSplit::DeviceSplit(Backend& backend, const std::vector<std::string>& net_classes, const Dataset& data,
                         const Split& split) {
  if (split.count() == 0) throw Error("the data set holds no images");
  if (data.class_names != net_classes) {
    relabelled_ = std::make_unique<Split>(relabel(split, data.class_names, net_classes));
  }
  const Split& matched = relabelled_ ? *relabelled_ : split;
  labels_ = matched.labels;
  loaded_ = backend.load(matched, are_digits(net_classes));
}

}  // namespace perceptile
