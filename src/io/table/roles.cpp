#include "io/table/roles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/columns.hpp"
#include "io/table/features.hpp"
#include "io/table/group_column.hpp"
#include "io/table/label_column.hpp"
#include "io/table/label_values.hpp"
#include "io/table/one_hot.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

Indices ignored_columns(const Table& table, const Reading& reading) {
  const NamedColumns ignored = columns_listed(table, first_indices(table.width()), reading.options->ignore);
  if (ignored.absent && !reading.schema)
    throw Error(fmt::format("--ignore: it has no column {}", excerpt(*ignored.absent)));
  return ignored.found;
}

/// Once the column that is called the labels holds the groups, any other one would be taken for them.
void check_groups_are_no_labels(const Table& table, std::size_t groups, const Reading& reading) {
  const Indices others = excluding(filled_columns(table), {groups});
  const std::string& told = reading.options->label_column;
  const auto names_labels = [&](std::size_t column) { return is_label_word(table.name(column)); };
  if (told.empty()
          ? !reading.labels_elsewhere && names_labels(groups) && std::ranges::none_of(others, names_labels)
          : column_named(table, {groups}, told).has_value()) {
    throw Error(
        fmt::format("--group-column: {} holds the labels; if it does hold the groups, name the labels' "
                    "column with --label-column",
                    table.place(groups)));
  }
}

/// Whether each class has a value of its own in `column`, as with a species and its code.
bool mirrors_labels(const Table& table, std::size_t column, std::size_t labels) {
  const Levels& classes = table.levels(labels);
  if (classes.distinct.size() < 2 || table.rows() < std::max<std::size_t>(20, 4 * classes.distinct.size()))
    return false;
  std::vector<std::string> values;
  std::set<std::string> seen;
  for (const Levels::Level& level : classes.distinct) {
    if (!seen.insert(values.emplace_back(table.spelling(level.first_row, column))).second) return false;
  }
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.spelling(row, column) != values[classes.of_row[row]]) return false;
  }
  return true;
}

/// A net would read the labels off the other columns of their one-hot block, or off a one-hot copy.
void keep_labels_out(const Table& table, const Indices& columns, Roles& roles, const Reading& reading) {
  if (reading.schema || roles.labels.size() != 1 || is_picture_area(roles.features.size(), reading)) return;
  if (const Indices block = one_hot_block_around(table, columns, roles.labels[0]); block.size() > 1) {
    throw Error(fmt::format(
        "{} is one of {} one-hot columns, so the others give its labels away: use --label-column {} "
        "for a class each, or --ignore {}",
        table.place(roles.labels[0]), block.size(), list_of(table, block),
        list_of(table, excluding(block, roles.labels))));
  }
  const Indices copy = one_hot_copy(table, roles.features, roles.labels[0]);
  if (!copy.empty())
    reading.note(fmt::format("left out {}, a one-hot copy of the labels", list_of(table, copy)));
  roles.features = excluding(roles.features, copy);
  for (const std::size_t column : roles.features) {
    if (mirrors_labels(table, column, roles.labels[0]))
      reading.note(fmt::format("{} gives the labels away; if it is a copy of them, use --ignore {}",
                               table.place(column), list_of(table, {column})));
  }
}

void find_afresh(const Table& table, Roles& roles, const Reading& reading) {
  Indices columns;
  for (const std::size_t column : excluding(first_indices(table.width()), ignored_columns(table, reading))) {
    if (column == roles.groups) {
      reading.note(fmt::format("left out {}, which holds the groups", table.place(column)));
    } else if (table.is_empty(column)) {
      reading.note(fmt::format("left out {}, which is empty", table.place(column)));
    } else if (holds_ids(table, column, reading)) {
      reading.note(fmt::format("left out {}, which only names the rows", table.place(column)));
      if (!roles.ids || is_index_name(table.name(*roles.ids))) roles.ids = column;
    } else {
      columns.push_back(column);
    }
  }
  if (columns.empty()) throw Error("it has no column of values");
  roles.labels = find_label_columns(table, columns, reading);
  roles.features = columns_where(excluding(columns, roles.labels), [&](std::size_t column) {
    if (!table.is_text(column)) return true;
    check_holds_no_amounts(table, column, "; save plain numbers, or leave the column out with --ignore");
    if (!is_free_text(table, column)) return true;
    reading.note(fmt::format("left out {}, which holds names, dates or free text", table.place(column)));
    return false;
  });
  keep_labels_out(table, columns, roles, reading);
  if (roles.features.empty()) throw Error("it has no column of numbers or categories beside its labels");
}

/// The labels among the columns that are no features.
Indices spare_labels(const Table& table, const Indices& spare, const Schema& schema, const Reading& reading) {
  if (std::optional<Indices> named = named_label_columns(table, spare, reading)) return std::move(*named);
  if (!reading.labels_wanted || reading.labels_elsewhere || schema.task == Task::regress) return {};
  // A column of another name may hold the same values, as an earlier prediction does.
  const std::vector<std::string>& stored = schema.format.label_columns;
  if (schema.task && table.has_header() && !std::ranges::all_of(stored, is_number)) return {};
  const Indices found =
      columns_where(spare, [&](std::size_t column) { return may_hold_labels(table, column, schema); });
  return found.size() == 1 ? found : Indices();
}

/// A letter for each column of a table that has no header: 'f' for a feature, 'l' for labels, 'u' for an
/// unused column and 'i' for ids. Empty unless the format has their numbers.
std::string stored_pattern(const InputFormat& format, const Schema& schema, std::size_t width) {
  if (std::cmp_greater(format.columns, width + format.label_columns.size() + format.unused_columns.size()) ||
      std::ranges::any_of(schema.features, [](const Feature& feature) { return !feature.name.empty(); }))
    return "";
  std::string pattern(format.columns, 'f');
  const Indices all = first_indices(pattern.size());
  for (const auto& [names, letter] :
       {std::pair(&format.label_columns, 'l'), std::pair(&format.unused_columns, 'u')}) {
    for (const std::string& name : *names) {
      const std::optional<std::size_t> column = is_number(name) ? column_at(all, name) : std::nullopt;
      if (!column) return "";
      pattern[*column] = letter;
    }
  }
  return !schema.table || std::ranges::count(pattern, 'f') == std::ssize(schema.features) ? pattern : "";
}

Roles roles_in(const std::string& pattern, const Indices& columns) {
  Roles roles;
  for (std::size_t k = 0; k < pattern.size(); ++k) {
    if (pattern[k] == 'f') roles.features.push_back(columns[k]);
    if (pattern[k] == 'l') roles.labels.push_back(columns[k]);
    if (pattern[k] == 'i') roles.ids = columns[k];
  }
  return roles;
}

/// The layouts that a file may have: the training file's with or without its labels and unused columns, or if
/// that is not known, the labels at either end after any ids.
std::vector<std::string> patterns_for(const std::string& stored, const Schema& schema) {
  if (!stored.empty()) {
    std::vector<std::string> patterns(4, stored);
    for (const int k : {1, 3}) std::erase(patterns[k], 'l');
    for (const int k : {2, 3}) std::erase(patterns[k], 'u');
    return patterns;
  }
  const std::string features(schema.features.size(), 'f');
  const std::string labels(std::max<std::size_t>(schema.format.label_columns.size(), 1), 'l');
  return {features,       features + labels,       labels + features,
          "i" + features, "i" + features + labels, "i" + labels + features};
}

/// Keeps those that pass, unless none does.
void prefer(std::vector<Roles>& candidates, auto passes) {
  if (std::ranges::any_of(candidates, passes)) std::erase_if(candidates, std::not_fn(passes));
}

Roles match_by_position(const Table& table, Indices columns, const Schema& schema, const Reading& reading) {
  const std::size_t count = schema.features.size();
  const std::string stored = stored_pattern(schema.format, schema, table.columns().size());
  const Indices named =
      columns.size() > count ? named_label_columns(table, columns, reading).value_or(Indices()) : Indices();
  if (stored.size() == table.width()) {
    Roles same = roles_in(stored, first_indices(table.width()));
    if (named.empty() || excluding(named, same.features) == named) {
      if (!named.empty() || reading.options->label_column == "none") same.labels = named;
      return same;
    }
  }
  if (const Indices rest = excluding(excluding(columns, named), ignored_columns(table, reading));
      rest.size() == count)
    return {rest, named};

  // A model that does not know its format took only the columns of numbers.
  const Indices numeric = columns_where(
      columns, [&](std::size_t column) { return !table.is_text(column) && !table.is_empty(column); });
  const Indices all = columns;
  if (schema.format.columns == 0 && !schema.has_categories() && numeric.size() >= count) columns = numeric;
  Indices padded = columns;  // trailing separators may also be gaps
  for (std::size_t column = table.width(); column < table.columns().size() && schema.format.columns > 0;
       ++column)
    padded.push_back(column);

  std::vector<Roles> candidates;
  for (const std::string& pattern : patterns_for(stored, schema)) {
    if (pattern.size() != columns.size() && pattern.size() != padded.size()) continue;
    const Roles roles = roles_in(pattern, padded);
    const bool numbered =
        !roles.ids || (table.is_text(*roles.ids) ? could_be_ids(table, *roles.ids)
                                                 : table.rows() >= 4 && counts_rows(table, *roles.ids));
    if (numbered) candidates.push_back(roles);
  }
  prefer(candidates, [&](const Roles& roles) {
    return std::ranges::equal(roles.features, schema.features,
                              [&](std::size_t column, const Feature& feature) {
                                return !feature.categories.empty() || !table.is_text(column);
                              });
  });
  if (!named.empty()) prefer(candidates, [&](const Roles& roles) { return roles.labels == named; });
  prefer(candidates, [&](const Roles& roles) {
    return std::ranges::all_of(roles.labels, [&](std::size_t column) {
      return table.is_empty(column) || may_hold_labels(table, column, schema);
    });
  });
  if (reading.labels_wanted)
    prefer(candidates, [&](const Roles& roles) { return roles.labels.empty() == reading.labels_elsewhere; });
  const auto agrees = [&](const Roles& roles) { return roles.features == candidates[0].features; };
  if (candidates.empty() || !std::ranges::all_of(candidates, agrees)) {
    throw Error(fmt::format("the model takes {} features, but it has {} columns{}", count, all.size(),
                            all.size() < count && candidates.empty()
                                ? ""
                                : ": name the labels with --label-column first or last, and any other column "
                                  "to leave out with --ignore"));
  }
  Roles& roles = candidates[0];
  if (roles.labels.empty())
    roles.labels = spare_labels(table, excluding(all, roles.features), schema, reading);
  return roles;
}

Roles match_features(const Table& table, std::optional<std::size_t> groups, const Schema& schema,
                     const Reading& reading) {
  const auto by_name = features_by_name(table, schema);
  Roles roles;
  for (std::size_t k = 0; by_name && k < by_name->size(); ++k) {
    const std::optional<std::size_t> column = (*by_name)[k];
    if (!column)
      throw Error(fmt::format("the model takes the feature {}, but it has no such column",
                              excerpt(schema.features[k].name)));
    roles.features.push_back(*column);
  }
  for (const std::size_t column : columns_where(ignored_columns(table, reading), [&](std::size_t one) {
         return std::ranges::count(roles.features, one) > 0;
       })) {
    throw Error(fmt::format("--ignore: the model takes {}", table.place(column)));
  }
  std::optional<std::size_t> ids;
  const std::vector<std::string>& labels = schema.format.label_columns;
  const std::vector<std::string>& unused = schema.format.unused_columns;
  const Indices rest =
      columns_where(excluding(first_indices(table.width()), roles.features), [&](std::size_t column) {
        const std::string& name = table.name(column);
        if (!table.has_header() || std::ranges::count(labels, name) > 0) return column != groups;
        const bool names_rows = holds_ids(table, column, reading);
        if (names_rows && (!ids || is_index_name(table.name(*ids)))) ids = column;
        const bool told = column_named(table, {column}, reading.options->label_column).has_value();
        return !names_rows && column != groups && (told || std::ranges::count(unused, name) == 0);
      });
  if (by_name) {
    roles.labels = spare_labels(table, rest, schema, reading);
  } else {
    roles = match_by_position(table, rest, schema, reading);
  }
  if (ids) roles.ids = ids;
  return roles;
}

}  // namespace

Roles find_roles(const Table& table, const Reading& reading) {
  const std::optional<std::size_t> groups = find_group_column(table, reading);
  if (groups && reading.groups_wanted) check_groups_are_no_labels(table, *groups, reading);
  const std::optional<Schema>& schema = reading.schema;
  const LoadOptions& options = *reading.options;
  Roles roles{.groups = groups};
  if (schema && schema->table) {
    roles = match_features(table, groups, *schema, reading);
  } else if (const std::string stored = schema ? stored_pattern(schema->format, *schema, table.width()) : "";
             stored.size() == table.width() && !table.has_header() && options.label_column.empty() &&
             stored.find('u') != std::string::npos) {
    roles = roles_in(stored, first_indices(table.width()));
  } else {
    find_afresh(table, roles, reading);
  }
  roles.groups = groups;
  // A first column that is no feature may name the rows, as the names of files do.
  const bool spare =
      std::ranges::count(roles.features, 0) + std::ranges::count(roles.labels, 0) == 0 && groups != 0;
  if (!roles.ids && spare && (table.is_text(0) || !table.has_header()) && could_be_ids(table, 0))
    roles.ids = 0;
  return roles;
}

void describe_roles(const Table& table, const Roles& roles, bool pictures, InputFormat& format) {
  const auto name_of = [&](std::size_t column) {
    const std::string& name = table.name(column);
    return name.empty() || (pictures && is_number(name)) ? std::to_string(column + 1) : name;
  };
  for (const std::size_t column : roles.labels) format.label_columns.push_back(name_of(column));
  for (const std::size_t column :
       excluding(excluding(first_indices(table.width()), roles.features), roles.labels))
    format.unused_columns.push_back(name_of(column));
  format.columns =
      static_cast<int>(roles.features.size() + roles.labels.size() + format.unused_columns.size());
}

}  // namespace perceptile
