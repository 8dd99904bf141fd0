#include "io/table/columns.hpp"

#include <charconv>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>

#include "io/encoding.hpp"

namespace perceptile {

Indices first_indices(std::size_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Indices excluding(Indices columns, Indices removed) {
  std::ranges::sort(removed);
  std::erase_if(columns, [&](std::size_t column) { return std::ranges::binary_search(removed, column); });
  return columns;
}

bool is_index_name(std::string_view name) { return name.empty() || name.starts_with("Unnamed: 0"); }

Indices filled_columns(const Table& table) {
  return columns_where(first_indices(table.width()), [&](std::size_t column) {
    return !table.is_empty(column) && (column > 0 || !table.has_header() || !is_index_name(table.name(0)));
  });
}

std::optional<std::size_t> column_named(const Table& table, const Indices& columns, const std::string& name) {
  if (name.empty()) return std::nullopt;
  const std::string folded = folded_name(name);
  auto found = std::ranges::find_if(columns, [&](std::size_t column) { return table.name(column) == name; });
  if (found == columns.end())
    found = std::ranges::find_if(
        columns, [&](std::size_t column) { return folded_name(table.name(column)) == folded; });
  return found == columns.end() ? std::nullopt : std::optional(*found);
}

std::optional<std::size_t> column_at(const Indices& columns, const std::string& place) {
  if (columns.empty()) return std::nullopt;
  if (place == "first") return columns.front();
  if (place == "last") return columns.back();
  std::size_t number = 0;
  const char* last = place.data() + place.size();
  const bool whole = std::from_chars(place.data(), last, number).ptr == last;
  return whole && std::ranges::count(columns, number - 1) > 0 ? std::optional(number - 1) : std::nullopt;
}

NamedColumns columns_listed(const Table& table, const Indices& columns, const std::string& list) {
  if (const auto whole = column_named(table, columns, list)) return {{*whole}, {}};  // a name with a comma
  NamedColumns named;
  std::istringstream items(list);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    std::optional<std::size_t> column = column_named(table, columns, item);
    if (!column) column = column_at(columns, item);
    if (!column && !named.absent) named.absent = item;
    if (column && std::ranges::count(named.found, *column) == 0) named.found.push_back(*column);
  }
  return named;
}

std::string list_of(const Table& table, const Indices& columns) {
  std::string list;
  for (const std::size_t column : columns) {
    const std::string& name = table.name(column);
    const bool plain = !name.empty() && name.find_first_of(",\"'$`\\\r\n") == std::string::npos;
    list += (list.empty() ? "" : ",") + (plain ? name : std::to_string(column + 1));
  }
  return list.find_first_of(" <>()&;|*?#!") == std::string::npos ? list : "'" + list + "'";
}

std::optional<std::vector<std::optional<std::size_t>>> features_by_name(const Table& table,
                                                                        const Schema& schema) {
  std::set<std::string_view> names;
  for (const Feature& feature : schema.features) {
    if (feature.name.empty() || !names.insert(feature.name).second) return std::nullopt;
  }
  if (!table.has_header() || names.empty()) return std::nullopt;
  std::unordered_map<std::string, std::size_t> exact;
  std::unordered_map<std::string, std::size_t> folded;
  for (std::size_t column = 0; column < table.width(); ++column) {
    const std::string& name = table.name(column);
    if (!exact.emplace(name, column).second && names.contains(name)) return std::nullopt;
    if (!names.contains(name)) folded.emplace(folded_name(name), column);
  }
  std::vector<std::optional<std::size_t>> columns;
  for (const Feature& feature : schema.features) {
    if (const auto same = exact.find(feature.name); same != exact.end()) {
      columns.emplace_back(same->second);
    } else {
      const auto alike = folded.extract(folded_name(feature.name));
      columns.push_back(alike ? std::optional(alike.mapped()) : std::nullopt);
    }
  }
  return columns;
}

std::vector<Evidence> decimal_evidence(const Table& table, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  const auto features = reading.schema ? features_by_name(table, *reading.schema) : std::nullopt;
  std::vector<Evidence> evidence(table.columns().size(), features ? Evidence::weak : Evidence::strong);
  for (std::size_t k = 0; features && k < features->size(); ++k) {
    const std::optional<std::size_t> column = (*features)[k];
    if (column && reading.schema->features[k].categories.empty()) evidence[*column] = Evidence::strong;
  }
  for (const std::string& list : {options.ignore, options.groups.empty() ? options.group_column : ""}) {
    for (const std::size_t column : columns_listed(table, filled_columns(table), list).found)
      evidence[column] = Evidence::none;
  }
  return evidence;
}

}  // namespace perceptile
