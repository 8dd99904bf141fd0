#include "train/classes.hpp"

#include <fmt/format.h>

#include <map>
#include <string_view>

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

}  // namespace perceptile
