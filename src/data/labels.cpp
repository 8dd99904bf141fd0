#include "data/labels.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "data/encoding.hpp"
#include "data/limits.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

auto class_order(const std::string& name) {
  std::int64_t number = 0;
  const char* last = name.data() + name.size();
  const auto [end, error] = std::from_chars(name.data(), last, number);
  const bool text = error != std::errc{} || end != last;
  return std::tuple<bool, std::int64_t, const std::string&>(text, text ? 0 : number, name);
}

}  // namespace

void Labels::add(const std::string& name) {
  indices_.push_back(names_.try_emplace(name, static_cast<std::int32_t>(names_.size())).first->second);
  if (names_.size() > limits::classes) {
    throw Error(
        concat("it has more than ", limits::classes, " different labels, which is the limit for classes"));
  }
}

bool Labels::add(double number, double largest) {
  if (number != std::floor(number) || std::abs(number) > largest) return false;
  add(std::to_string(static_cast<std::int64_t>(number)));
  return true;
}

std::string folded_name(std::string_view name) {
  return lower_case(name.substr(0, name.find_last_not_of('.') + 1));
}

Dataset make_dataset(std::string name, Samples train, std::optional<Samples> test) {
  std::vector<std::string> classes;
  for (const auto& entry : train.labels.value().names()) classes.push_back(utf8_name(entry.first));
  std::ranges::sort(classes, {}, class_order);
  classes.erase(std::ranges::unique(classes).begin(), classes.end());  // one name in two encodings

  const auto labelled = [&](Samples& samples) {
    const Labels& labels = samples.labels.value();
    std::vector<std::int32_t> class_of(labels.names().size());
    for (const auto& [bytes, index] : labels.names()) {
      const std::string label = utf8_name(bytes);
      const auto found = std::ranges::lower_bound(classes, class_order(label), {}, class_order);
      if (found == classes.end() || *found != label) {
        throw Error(name + ": mismatched splits: the test label " + excerpt(label) +
                    " is not among the training labels");
      }
      class_of[index] = static_cast<std::int32_t>(found - classes.begin());
    }
    samples.split.labels = labels.indices();
    for (std::int32_t& label : samples.split.labels) label = class_of[label];
    return std::move(samples.split);
  };
  return {name, classes, labelled(train), test ? std::optional(labelled(*test)) : std::nullopt};
}

}  // namespace perceptile
