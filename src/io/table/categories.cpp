#include "io/table/categories.hpp"

#include <algorithm>
#include <map>

#include "io/encoding.hpp"
#include "io/labels.hpp"
#include "io/table/cell.hpp"

namespace perceptile {

bool are_truths(std::span<const std::string> categories) {
  return std::ranges::all_of(categories,
                             [](const std::string& name) { return name == "false" || name == "true"; });
}

Spelling spelling_of(std::string_view cell, bool is_boolean) {
  std::string name(without_zero_decimals(visible_name(cell)));
  if (const std::optional<bool> truth = is_boolean ? read_boolean(name) : std::nullopt)
    name = *truth ? "true" : "false";
  return {name, is_missing(name) ? "" : name_key(name)};
}

std::vector<std::string> spelt_as(std::span<const std::string> categories, std::vector<std::string> cells) {
  std::map<std::string, std::string> name_of{{"", ""}};
  for (const std::string& name : categories) name_of.emplace(name_key(name), name);
  const bool is_boolean = are_truths(categories);
  for (std::string& cell : cells) {
    if (const auto found = name_of.find(spelling_of(cell, is_boolean).key); found != name_of.end())
      cell = found->second;
  }
  return cells;
}

}  // namespace perceptile
