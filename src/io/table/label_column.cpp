#include "io/table/label_column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "io/encoding.hpp"
#include "io/table/layout.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/shape.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

using Columns = std::span<const std::size_t>;

constexpr const char* label_advice =
    "name their column with --label-column (first, last, a name or a number)";

std::vector<std::size_t> columns_where(Columns columns, auto holds) {
  std::vector<std::size_t> found;
  std::ranges::copy_if(columns, std::back_inserter(found), holds);
  return found;
}

std::optional<std::size_t> column_by_header(const Table& table, Columns columns, const Reading& reading) {
  const std::optional<Schema>& schema = reading.schema;
  if (const auto same = schema ? column_named(table, columns, schema->label_name) : std::nullopt) return same;
  auto found = columns_where(columns, [&](std::size_t column) {
    const std::string& name = table.columns()[column].name;
    return is_label_word(name) && (!schema || std::ranges::count(schema->feature_names, name) == 0);
  });
  if (found.size() > 1) {
    throw Error(fmt::format("the labels may be in {} or in {}: {}", table.place(found[0]),
                            table.place(found[1]), label_advice));
  }
  if (!found.empty()) return found[0];
  // Beside an x, or among the other columns, y is a coordinate.
  const std::array ends{columns.front(), columns.back()};
  return schema || column_named(table, columns, "x") ? std::nullopt : column_named(table, ends, "y");
}

/// Of the columns that a model does not take, such as its labels and its groups, the only one that holds
/// nothing but its classes.
std::optional<std::size_t> column_of_classes(const Table& table, Columns columns, const Reading& reading) {
  if (reading.model == nullptr || reading.labels_elsewhere) return std::nullopt;
  const auto found = columns_where(columns, [&](std::size_t column) {
    return holds_only_classes(table, column, *reading.model) && is_spare_column(table, column, reading);
  });
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

/// How much a column looks like labels.
enum class Likeness : std::uint8_t { none, possible, typical };

/// `neighbour` is given for pictures, in which a corner mostly equals the pixel beside it.
Likeness likeness_of(const Table& table, std::size_t column, std::optional<std::size_t> neighbour) {
  const std::size_t rows = table.rows();
  const auto repeats = [&](std::size_t distinct) {
    return rows < 4 || distinct * (rows < 20 ? 1 : 2) < rows;
  };
  if (table.is_text(column)) {
    std::set<std::string> names;
    for (std::size_t row = 0; row < rows; ++row) names.insert(table.spelling(row, column));
    return repeats(names.size()) ? Likeness::typical : Likeness::possible;
  }
  std::set<float> values;
  std::size_t like_neighbour = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const float value = table.at(row, column);
    if (!std::isfinite(value)) continue;
    if (value != std::floor(value)) return Likeness::none;
    values.insert(value);
    if (neighbour && value == table.at(row, *neighbour)) ++like_neighbour;
  }
  if (values.empty() || (neighbour ? like_neighbour * 10 >= rows * 9 : !repeats(values.size())))
    return Likeness::none;
  const float low = *values.begin();
  const bool dense = *values.rbegin() - low <= static_cast<float>(2 * values.size() + 10);
  return dense && values.size() <= 64 && (!neighbour || low <= 10) ? Likeness::typical : Likeness::possible;
}

/// Of the first column, the last and one of text, the one that looks most like labels.
std::size_t column_by_content(const Table& table, Columns columns, Columns text, bool pictures,
                              const Reading& reading) {
  std::set<std::size_t> candidates{columns.front(), columns.back()};
  candidates.insert(text.begin(), text.end());
  std::vector<std::size_t> best;
  Likeness most = Likeness::possible;
  for (const std::size_t column : candidates.size() <= 3 ? candidates : std::set<std::size_t>()) {
    const std::size_t neighbour = column == columns.front() ? columns[1] : columns[columns.size() - 2];
    const Likeness likeness = likeness_of(table, column, pictures ? std::optional(neighbour) : std::nullopt);
    if (likeness > most) best.clear();
    if (likeness >= most) best.push_back(column);
    most = std::max(most, likeness);
  }
  if (best.size() == 1) {
    // Leaving out the wrong one would shift every feature.
    const std::size_t front = columns.front();
    if (reading.schema && reading.schema->table && best[0] != front && !table.is_text(best[0]) &&
        !table.is_text(front) && could_be_ids(table, front)) {
      throw Error(
          fmt::format("it has a column too many, either ids in {} or labels in {}: name the one to leave out "
                      "with --label-column first or last",
                      table.place(front), table.place(best[0])));
    }
    return best[0];
  }
  if (const auto same = reading.schema ? column_at(columns, reading.schema->label_place) : std::nullopt)
    return *same;
  if (best.empty())
    throw Error(
        fmt::format("no column is clearly the labels: {}, or their file with --labels", label_advice));
  throw Error(fmt::format("the labels may be in {} or in {}: {}", table.place(best[0]), table.place(best[1]),
                          label_advice));
}

/// Refuses one class that was typed in two ways. "a" and "A" are two letters.
void check_spellings(const Labels& labels, const Reading& reading) {
  std::vector<std::string> names;
  for (const auto& [name, index] : labels.names()) names.push_back(name);
  if (const std::optional<Lookalikes> alike = find_lookalikes(names, 3)) {
    throw Error(fmt::format("the labels {} and {} {}: spell them alike, or rename one",
                            excerpt(names[alike->first]), excerpt(names[alike->second]), alike->difference));
  }
  std::vector<std::size_t> counts(labels.names().size());
  for (const std::int32_t index : labels.indices()) ++counts[index];
  for (const auto& [name, index] : labels.names()) {
    if (counts[index] == 1 && labels.count() >= 5 * counts.size()) {
      reading.note(fmt::format("only one row has the label {}: is it mistyped?", excerpt(name)));
    }
  }
}

/// R writes NA for a missing value, but among codes such as EU and AS it is one of them. A test label has to
/// be among the training labels anyway.
void check_na_is_class(const Labels& labels, const std::string& place, const Reading& reading) {
  if (reading.schema) return;
  const auto codes = std::ranges::count_if(labels.names(), [](const auto& entry) {
    return entry.first.size() == 2 &&
           std::ranges::all_of(entry.first, [](char c) { return c >= 'A' && c <= 'Z'; });
  });
  if (2 * (codes - 1) <= std::ssize(labels.names()) - 1)
    throw Error(fmt::format("{} holds 'NA', so its label is missing; if that is a class, rename it", place));
  reading.note("took the label 'NA' as a class, and not as a missing value");
}

}  // namespace

std::optional<std::size_t> column_named(const Table& table, Columns columns, const std::string& name) {
  const auto found = columns_where(columns, [&](std::size_t column) {
    return lower_case(table.columns()[column].name) == lower_case(name);
  });
  const auto exact =
      columns_where(found, [&](std::size_t column) { return table.columns()[column].name == name; });
  if (name.empty() || found.empty()) return std::nullopt;
  return exact.empty() ? found[0] : exact[0];
}

std::optional<std::size_t> column_at(Columns columns, const std::string& place) {
  if (place == "first") return columns.front();
  if (place == "last") return columns.back();
  std::size_t number = 0;
  const char* last = place.data() + place.size();
  const bool whole = std::from_chars(place.data(), last, number).ptr == last;
  return whole && std::ranges::count(columns, number - 1) > 0 ? std::optional(number - 1) : std::nullopt;
}

bool is_missing(const std::string& cell) {
  const std::set<std::string_view> marks{"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A"};
  return marks.contains(cell) || (cell.starts_with('#') && cell.ends_with('!'));  // as in #DIV/0!
}

bool holds_only_classes(const Table& table, std::size_t column, const Model& model) {
  const std::set<std::string> classes(model.class_names().begin(), model.class_names().end());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const float number = table.at(row, column);
    const bool whole = std::isfinite(number) && number == std::floor(number);
    if (!(whole && classes.contains(fmt::format("{:.8g}", number))) &&
        !classes.contains(utf8_name(table.spelling(row, column))))
      return false;
  }
  return true;
}

bool is_spare_column(const Table& table, std::size_t column, const Reading& reading) {
  const std::string name = lower_case(table.columns()[column].name);
  const auto lacks_it = [&](const auto& features, auto name_of) {
    const auto may_be_it = [&](const std::string& feature) {
      return feature.empty() || lower_case(feature) == name;
    };
    return !name.empty() && !features.empty() && std::ranges::none_of(features, may_be_it, name_of);
  };
  if (reading.model != nullptr) return lacks_it(reading.model->features(), &Feature::name);
  return reading.schema && lacks_it(reading.schema->feature_names, std::identity());
}

std::optional<std::size_t> find_label_column(const Table& table, Columns columns, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  const std::optional<Schema>& schema = reading.schema;
  const std::string& wanted = options.label_column;
  if (wanted == "none") return std::nullopt;
  if (const auto named =
          wanted.empty() ? column_by_header(table, columns, reading) : column_named(table, columns, wanted)) {
    return named;
  }
  const std::vector<std::size_t> text =
      columns_where(columns, [&](std::size_t column) { return table.is_text(column); });
  const std::size_t numeric = columns.size() - text.size();
  const bool no_number_to_spare =
      schema && std::cmp_equal(numeric, std::int64_t{schema->height} * schema->width);
  if (no_number_to_spare && text.empty()) return std::nullopt;
  if (!wanted.empty()) {
    if (const auto column = column_at(columns, wanted)) return column;
    if (!schema)
      throw Error(fmt::format("--label-column: it has no column {} that holds anything", excerpt(wanted)));
  }
  if (schema && schema->table) {
    const std::set<std::string> known(schema->feature_names.begin(), schema->feature_names.end());
    // Features are then taken by their names, and a model needs no labels.
    if (table.has_header() && !known.contains("") && schema->label_place.empty()) return std::nullopt;
    if (table.has_header() && !schema->label_name.empty()) return std::nullopt;  // that name is not here
    if (const auto same = column_at(columns, schema->label_place)) return same;
  }

  if (const auto known = column_of_classes(table, columns, reading)) return known;

  const bool one_more_than_pictures = numeric > 1 && is_picture_area(numeric - 1, reading);
  if (reading.labels_elsewhere) {
    if (!one_more_than_pictures) return std::nullopt;
    throw Error(fmt::format(
        "its rows have one value more than a picture has pixels, though the labels are in another file: name "
        "that file with --labels and the column to leave out with --label-column, or use --shape features"));
  }
  if (no_number_to_spare || is_picture_area(numeric, reading)) {
    if (text.empty()) return std::nullopt;
    if (text.size() == 1) return text[0];
  }
  // If the shape does not fit even with a column of labels, that is the cause to name.
  if (columns.size() < 2 || (parse_picture_size(options.shape) && !one_more_than_pictures))
    return std::nullopt;
  return column_by_content(table, columns, text, one_more_than_pictures, reading);
}

Labels column_labels(const Table& table, std::size_t column, const Reading& reading, std::size_t first) {
  constexpr double largest_exact_float = (1 << 24) - 1;
  const bool names = table.columns()[column].words > first + 1 || table.is_text(column);
  Labels labels;
  for (std::size_t row = first; row < table.rows(); ++row) {
    if (!names && labels.add(table.at(row, column), largest_exact_float)) continue;
    const std::string label = table.spelling(row, column);
    if (is_missing(label) && !(names && label == "NA"))
      throw Error(
          fmt::format("{} holds {}, so its label is missing", table.place(row, column), excerpt(label)));
    if (!names || label.find_first_of("\r\n") != std::string::npos) {
      throw Error(fmt::format(
          "{} holds {}, but labels are all names, or all whole numbers of up to 7 digits; {}",
          table.place(row, column), excerpt(label),
          row == 0 && std::isnan(table.at(row, column)) ? "if that line is a header, use --header 1"
                                                        : "if they are elsewhere, use --label-column"));
    }
    labels.add(label);
  }
  if (const auto na = labels.names().find("NA"); na != labels.names().end()) {
    const std::size_t row =
        first + (std::ranges::find(labels.indices(), na->second) - labels.indices().begin());
    check_na_is_class(labels, table.place(row, column), reading);
  }
  check_spellings(labels, reading);
  if (labels.count() >= 20 && labels.names().size() == labels.count())
    reading.note(fmt::format("no label comes twice in {}: does it hold ids?", table.place(column)));
  return labels;
}

}  // namespace perceptile
