#include "io/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <tuple>
#include <utility>

#include "io/encoding.hpp"
#include "model/array_samples.hpp"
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

/// A spreadsheet drops the zeros of 007.
std::string class_key(const std::string& name) {
  std::string key = name_key(name);
  if (key.find_first_not_of("0123456789") == std::string::npos) key.erase(0, key.find_first_not_of('0'));
  return key;
}

}  // namespace

void Labels::add(const std::string& name) {
  indices_.push_back(names_.try_emplace(name, static_cast<std::int32_t>(names_.size())).first->second);
  check_classes(names_.size());
}

std::string_view without_zero_decimals(std::string_view name) {
  const std::size_t mark = name.find_first_not_of("0123456789", name.starts_with('-') ? 1 : 0);
  if (mark == 0 || mark == std::string_view::npos || (name[mark] != '.' && name[mark] != ',')) return name;
  return name.find_first_not_of('0', mark + 1) == std::string_view::npos ? name.substr(0, mark) : name;
}

std::string name_key(std::string_view name, std::size_t min_length) {
  const std::string shown = visible_name(name);
  std::string_view bare = without_zero_decimals(shown);
  while (bare.size() > 1 && bare.ends_with('.')) bare.remove_suffix(1);
  const auto characters = std::ranges::count_if(bare, [](char c) { return (c & 0xC0) != 0x80; });
  return std::cmp_less(characters, min_length) ? std::string(bare) : folded_name(bare);
}

KnownClasses::KnownClasses(const std::vector<std::string>& names) {
  for (const std::string& name : names) by_key_.emplace(class_key(name), name);
}

std::optional<std::string> KnownClasses::find(const std::string& name) const {
  const auto [first, end] = by_key_.equal_range(class_key(name));
  if (std::any_of(first, end, [&](const auto& entry) { return entry.second == name; })) return name;
  return std::distance(first, end) == 1 ? std::optional(first->second) : std::nullopt;
}

std::optional<Lookalikes> find_lookalikes(const std::vector<std::string>& names, std::size_t min_length) {
  std::map<std::string, std::size_t> index_of;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto [other, is_new] = index_of.emplace(name_key(names[index], min_length), index);
    if (is_new) continue;
    const bool number = without_zero_decimals(names[other->second]) == without_zero_decimals(names[index]);
    return Lookalikes{
        other->second, index,
        number ? "may be the same number" : "differ only in letter case, a joiner or a full stop"};
  }
  return std::nullopt;
}

Dataset make_dataset(std::string name, Samples train, std::optional<Samples> test,
                     std::optional<Samples> validation) {
  std::vector<std::string> classes;
  if (train.labels) {
    for (const auto& entry : train.labels->names()) classes.push_back(utf8_name(entry.first));
  }
  std::ranges::sort(classes, {}, class_order);
  classes.erase(std::ranges::unique(classes).begin(), classes.end());  // one name in two encodings

  const KnownClasses known(classes);
  const auto labelled = [&](Samples& samples, std::string_view part) {
    if (samples.target_names != train.target_names)
      throw Error(fmt::format(
          "{}: mismatched splits: the {} split has not the training split's kind of labels", name, part));
    if (!samples.labels) return std::move(samples.split);
    std::vector<std::int32_t> class_of(samples.labels->names().size());
    for (const auto& [bytes, index] : samples.labels->names()) {
      const std::optional<std::string> label = known.find(utf8_name(bytes));
      if (!label) {
        throw Error(fmt::format("{}: mismatched splits: the {} label {} is not among the training labels",
                                name, part, excerpt(bytes)));
      }
      class_of[index] = static_cast<std::int32_t>(
          std::ranges::lower_bound(classes, class_order(*label), {}, class_order) - classes.begin());
    }
    samples.split.labels = samples.labels->indices();
    for (std::int32_t& label : samples.split.labels) label = class_of[label];
    return std::move(samples.split);
  };
  Dataset data{.name = name,
               .class_names = classes,
               .train = labelled(train, "training"),
               .test = {},
               .target_names = train.target_names,
               .format = train.format};
  if (test) data.test = labelled(*test, "test");
  if (validation) data.validation = labelled(*validation, "validation");
  return data;
}

}  // namespace perceptile
