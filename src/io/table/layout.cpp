#include "io/table/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>

#include "io/encoding.hpp"
#include "io/table/cell.hpp"
#include "io/table/rows.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr const char* header_advice = "; --header N says that N lines stand above the data";

/// One of the first rows, which show the layout.
struct Line {
  std::size_t start;
  std::size_t width = 0;                ///< with the empty cells at its end
  std::vector<std::string_view> cells;  ///< without them
  std::size_t numbers = 0;
  std::size_t words = 0;
  bool comment = false;

  Line(const Rows& rows, char separator)
      : start(rows.start()), cells(rows.cells().begin(), rows.cells().begin() + rows.width()) {
    // numpy.savetxt writes its header after "# ".
    if (separator == ' ' ? cells[0] == "#" && cells.size() > 1 : cells[0].starts_with("# ")) {
      comment = true;
      cells[0].remove_prefix(std::min<std::size_t>(2, cells[0].size()));
      if (separator == ' ') cells.erase(cells.begin());
    }
    width = separator == ' ' ? cells.size() : rows.cells().size();
    for (const std::string_view cell : cells) {
      if (!is_gap(cell)) ++(is_number(cell) ? numbers : words);
    }
  }
};
using Lines = std::vector<Line>;

Lines first_lines(std::string_view text, char separator, std::size_t start) {
  constexpr std::size_t enough_lines = 200;
  constexpr std::size_t enough_cells = 1 << 15;
  Lines lines;
  std::size_t cells = 0;
  for (Rows rows(text, separator, start); lines.size() < enough_lines && rows.next();) {
    cells += lines.emplace_back(rows, separator).cells.size();
    if (cells > enough_cells && lines.size() >= 8) break;
  }
  return lines;
}

/// Titles and headers are in the earlier half, if anywhere.
std::span<const Line> later_half(const Lines& lines) { return std::span(lines).subspan(lines.size() / 2); }

std::size_t usual_width(const Lines& lines) {
  std::map<std::size_t, int> count_of{{0, 0}};
  for (const Line& line : later_half(lines)) ++count_of[line.width];
  return std::ranges::max_element(count_of, {},
                                  [](const auto& entry) { return std::pair(entry.second, entry.first); })
      ->first;
}

/// The one that sets the most numbers apart. A comma comes late, since it may be a decimal mark.
char find_separator(std::string_view text, std::size_t start, bool labels, std::optional<char> decimal_mark) {
  struct Yield {
    char separator;
    std::size_t numbers = 0;  ///< this and `words` are per 100 lines
    std::size_t words = 0;
    bool parts_all = true;
    bool even = true;
    bool headed = false;
  };
  const auto yield_of = [&](char separator) {
    Yield yield{separator};
    const Lines lines = first_lines(text, separator, start);
    const std::size_t width = usual_width(lines);
    for (const Line& line : later_half(lines)) {
      yield.numbers += line.numbers;
      // A cell that ends in a comma was most likely cut at the wrong place.
      yield.words += line.words + (line.cells[0].ends_with(',') ? 1 : 0);
      yield.parts_all &= line.width > 1;
      yield.even &= line.width == width;
    }
    const std::size_t count = std::max<std::size_t>(later_half(lines).size(), 1);
    yield.numbers = yield.numbers * 100 / count;
    yield.words = yield.words * 100 / count;
    yield.headed = width > 1 && yield.even && std::ranges::count(lines, width, &Line::words) > 0;
    return yield;
  };
  const Yield best = std::ranges::max(
      {yield_of('\t'), yield_of(';'), yield_of('|'), yield_of(',')}, {},
      [](const Yield& yield) { return std::tuple(yield.numbers, yield.parts_all, yield.even); });
  const Yield spaces = yield_of(' ');
  if (best.headed && best.numbers > 0) return best.separator;
  if (!labels && best.separator == ',' && best.numbers > 0 && spaces.numbers == best.numbers &&
      spaces.words == best.words && spaces.parts_all && best.parts_all) {  // as in "cat 1,5"
    if (decimal_mark) return *decimal_mark == ',' ? ' ' : ',';
    throw Error(
        "its commas may part the cells or mark decimals: say which with --decimal point or --decimal comma");
  }
  // Spaces also stand inside labels such as "Type 2", so they must explain more than the others do.
  if (labels && best.parts_all && spaces.words > 0) return best.separator;
  if (!labels && !best.parts_all && spaces.headed) return ' ';
  const bool explains_more = spaces.words < best.words || (!best.parts_all && (!labels || spaces.words == 0));
  return spaces.numbers > best.numbers && explains_more ? ' ' : best.separator;
}

/// Whether the line's numbers go 0, 1, 2 or 1, 2, 3, as in the header of columns that have no names.
bool numbers_columns(const Line& line) {
  std::size_t next = 0;
  for (const std::string_view cell : line.cells) {
    if (!is_number(cell)) continue;
    if (next == 0 && cell == "1" && line.numbers >= 8) next = 1;
    if (cell != std::to_string(next++)) return false;
  }
  return line.numbers >= 3 && line.words <= 1;
}

/// Tells titles, the header and a line of units from the data, by what the later lines hold in each column.
class Preamble {
 public:
  Preamble(std::string_view text, const Lines& lines, const Reading& reading, bool labels)
      : text_(text), lines_(lines), labels_(labels), width_(usual_width(lines)), numeric_(width_) {
    std::vector<int> lead(width_);
    for (const Line& line : later_half(lines)) {
      if (line.width != width_) continue;
      filled_ = std::max(filled_, line.cells.size());
      for (std::size_t k = 0; k < line.cells.size(); ++k) {
        if (is_number(line.cells[k])) numeric_[k] = true;
        if (!is_gap(line.cells[k])) lead[k] += is_number(line.cells[k]) ? 1 : -1;
      }
    }
    for (std::size_t k = 0; k < width_; ++k) numeric_[k] = numeric_[k] && lead[k] >= 0;
    names_.insert(lower_case(reading.options->label_column));
    if (!reading.schema) return;
    for (const std::string& name : reading.schema->format.label_columns) names_.insert(lower_case(name));
    for (const Feature& feature : reading.schema->features) {
      features_.push_back(feature.name);
      names_.insert(lower_case(feature.name));
      categories_.insert(feature.categories.begin(), feature.categories.end());
    }
  }

  [[nodiscard]] std::size_t width() const { return width_; }
  /// Without the columns at the end that seem to be empty.
  [[nodiscard]] std::size_t filled() const { return filled_; }
  [[nodiscard]] bool has_numbers() const { return std::ranges::count(numeric_, true) > 0; }

  /// How many lines stand above the data, and which of them is the first that may be the header.
  [[nodiscard]] std::pair<std::size_t, std::size_t> find() const {
    std::size_t at = 0;
    // Above a single column, a title is as wide as the header, so only the header's name tells them apart.
    for (; filled_ == 1 && at + 1 < std::min<std::size_t>(lines_.size(), 5); ++at) {
      if (lines_[at].numbers > 0 || recurring(lines_[at]) > 0) break;
      if (names_a_column(lines_[at])) return {at + 1, at};
    }
    for (at = 0; at < lines_.size(); ++at) {
      const Line& line = lines_[at];
      if (line.comment || !fits(line)) continue;
      if (is_header(line)) {
        const auto data = std::ranges::find_if_not(
            lines_.subspan(at + 1), [&](const Line& next) { return next.comment || is_units(next); });
        return {data - lines_.begin(), at};
      }
      if (!has_word_above_numbers(line)) break;
    }
    for (at = 0; at < lines_.size() && is_title(lines_[at]);) ++at;
    return {at, std::max<std::size_t>(at, 1) - 1};
  }

  /// Whether the line is as wide as the table, and most of its cells hold something.
  [[nodiscard]] bool fits(const Line& line) const {
    const std::size_t named = line.cells.size() - std::count(line.cells.begin() + 1, line.cells.end(), "");
    return (line.cells.size() <= width_ && line.width >= filled_ && 2 * named > filled_) ||
           omits_row_numbers(line);
  }

  /// R's write.table gives the column of row numbers no name at all.
  [[nodiscard]] bool omits_row_numbers(const Line& line) const {
    if (line.width + 1 != width_ || line.numbers > 0) return false;
    std::size_t row = 0;
    for (const Line& other : lines_) {
      if (other.start > line.start && other.cells[0] != std::to_string(++row)) return false;
    }
    return row > 2;
  }

  [[nodiscard]] bool names_a_column(const Line& line) const {
    return std::ranges::any_of(line.cells, [&](std::string_view cell) {
      return is_label_word(cell) || (is_word(cell) && names_.contains(lower_case(cell)));
    });
  }

 private:
  /// How many of the line's words come again further down in their columns.
  [[nodiscard]] std::size_t recurring(const Line& line, bool above_numbers = false) const {
    std::size_t count = 0;
    for (std::size_t k = 0; k < std::min(line.cells.size(), width_); ++k) {
      const auto has_it = [&](const Line& other) {
        return other.start > line.start && k < other.cells.size() && other.cells[k] == line.cells[k] &&
               (filled_ == 1 || !has_numbers() || other.numbers > 0);  // or else it is the header once more
      };
      if ((numeric_[k] || !above_numbers) && is_word(line.cells[k]) && std::ranges::any_of(lines_, has_it))
        ++count;
    }
    return count;
  }

  /// Whether the lines below start with whole numbers, none of them twice.
  [[nodiscard]] bool has_index_below(const Line& line) const {
    std::set<std::string_view> seen;
    return std::ranges::all_of(lines_, [&](const Line& other) {
      const std::string_view cell = other.cells[0];
      return other.start <= line.start ||
             (!cell.empty() && cell.find_first_not_of("0123456789") == std::string_view::npos &&
              seen.insert(cell).second);
    });
  }

  [[nodiscard]] bool has_word_above_numbers(const Line& line) const {
    for (std::size_t k = 0; k < std::min(line.cells.size(), width_); ++k) {
      if (numeric_[k] && is_word(line.cells[k])) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_header(const Line& line) const {
    // The training file's header shows as one even if its names are numbers.
    if (features_.size() > 1 && !features_[0].empty() && !std::ranges::search(line.cells, features_).empty())
      return true;
    if (&line == &lines_.back()) return line.numbers == 0 && names_a_column(line);
    if (!has_numbers()) {
      const auto is_category = [&](std::string_view cell) { return categories_.contains(cell); };
      const bool named = names_a_column(line);
      return (named || (!labels_ && std::ranges::none_of(line.cells, is_category))) &&
             2 * recurring(line) < line.words + (named && line.words > 1 ? 1 : 0);
    }
    // pandas gives its index no name, and writes 0 above a column that has none.
    const bool indexed = line.cells[0].empty() && recurring(line) == 0 && has_index_below(line);
    if (line.numbers == 0) {
      const bool new_words =
          recurring(line, true) == 0 && (2 * recurring(line) < line.words || names_a_column(line));
      return (has_word_above_numbers(line) && new_words) || indexed || omits_row_numbers(line);
    }
    if (line.cells == std::vector<std::string_view>{"", "0"} && indexed) return true;
    return (names_a_column(line) || is_numbered_header(line)) && recurring(line) == 0;
  }

  [[nodiscard]] bool is_numbered_header(const Line& line) const {
    if (!numbers_columns(line) || recurring(line) > 0) return false;
    const Line& last = lines_.back();
    const bool fractions = std::ranges::any_of(last.cells, [](std::string_view cell) {
      return is_number(cell) && cell.find_first_of(".,") != std::string_view::npos;
    });
    if (line.numbers >= 8 || fractions || line.cells[0].empty() || line.words != last.words) return true;
    throw Error(
        fmt::format("{} counts 0, 1, 2, and may be a header or data: say which with --header 1 or --header 0",
                    line_at(text_, line.start)));
  }

  [[nodiscard]] bool is_units(const Line& line) const {
    const bool dashes = line.words == 0 && std::ranges::count(line.cells, "-") > 0;
    return filled_ > 1 && line.numbers == 0 && (dashes || has_word_above_numbers(line)) &&
           recurring(line) == 0;
  }

  [[nodiscard]] bool is_title(const Line& line) const {
    return line.comment ||
           (!fits(line) && is_word(line.cells[0]) && line.numbers <= line.words && recurring(line) == 0);
  }

  std::string_view text_;
  std::span<const Line> lines_;
  bool labels_;
  std::size_t width_;
  std::size_t filled_ = 0;
  std::vector<bool> numeric_;
  std::set<std::string> names_;  ///< in lower case, of the columns that are sought
  std::vector<std::string_view> features_;
  std::set<std::string_view> categories_;
};

/// Unquoted decimal commas show only in this way.
void refuse_unfit_header(std::string_view text, const Line& last_above, std::size_t cells, char separator) {
  const std::size_t names = last_above.words;
  const bool like_title =
      last_above.comment || last_above.numbers > 0 || last_above.width == cells ||
      (separator == ' ' ? names + 1 != cells && names != cells + 1 : names < 3 && names + 1 != cells);
  if (like_title || names < 2) return;
  throw Error(fmt::format(
      "{} names {} columns, but the rows have {}{}{}", line_at(text, last_above.start), names, cells,
      separator == ',' && cells > names ? " (decimal commas need quotes, or semicolons between the cells)"
                                        : "",
      header_advice));
}

std::size_t after_lines(std::string_view text, std::size_t count) {
  std::size_t at = 0;
  for (; count > 0 && at < text.size(); --count) {
    at = std::min(text.find_first_of("\r\n", at), text.size());
    at += text.substr(at).starts_with("\r\n") ? 2 : 1;
  }
  return std::min(at, text.size());
}

}  // namespace

bool is_label_word(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>({"label", "labels", "class", "target", "digit"});
  return name.size() <= 6 && std::ranges::count(words, lower_case(name)) > 0;
}

TextLayout find_layout(std::string_view text, const Reading& reading, bool labels) {
  const LoadOptions& options = *reading.options;
  const std::size_t skipped = after_lines(text, options.header_lines.value_or(0));
  TextLayout layout;
  layout.separator = find_separator(text, skipped, labels, options.decimal_mark);
  const Lines lines = first_lines(text, layout.separator, skipped);
  const Preamble preamble(text, lines, reading, labels);
  const auto [count, first] = options.header_lines ? std::pair<std::size_t, std::size_t>() : preamble.find();
  // Prose, or a server's "404 Not Found". Only a model of categories takes rows like those.
  const bool no_table = !labels && count < lines.size() &&
                        (!reading.schema || !reading.schema->has_categories()) &&
                        (lines.size() == 1 ? lines[0].words > lines[0].numbers
                                           : preamble.filled() == 1 && !preamble.has_numbers());
  if (count == lines.size() || no_table) {
    throw Error(fmt::format("it holds no rows of data: it is {}",
                            sniff(text.substr(0, sniff_length)).value_or("text")));
  }
  layout.start = lines[count].start;
  layout.columns = preamble.width();
  layout.trailing_separator = preamble.filled() < preamble.width();

  // The header is the first line that fits, unless that is a title and a later one names a column that is
  // sought.
  Lines above = options.header_lines ? first_lines(text.substr(0, skipped), layout.separator, 0)
                                     : Lines(lines.begin() + first, lines.begin() + count);
  std::erase_if(above, [&](const Line& line) { return !preamble.fits(line); });
  auto header = std::ranges::find_if(above, [&](const Line& line) { return preamble.names_a_column(line); });
  if (header == above.end()) header = above.begin();
  if (!above.empty()) {
    if (preamble.omits_row_numbers(*header)) layout.names.emplace_back();
    for (const std::string_view cell : header->cells) layout.names.push_back(utf8_name(unescaped(cell)));
    layout.columns = std::max(layout.names.size(), preamble.filled());
    layout.names.resize(layout.columns);
    layout.trailing_separator = false;
  }
  if (count > 0 && above.empty())
    refuse_unfit_header(text, lines[count - 1], preamble.width(), layout.separator);
  if (count > 1 || (count == 1 && (above.empty() || header->numbers > 0)))
    reading.note(fmt::format("the data starts at {}{}", line_at(text, layout.start), header_advice));
  return layout;
}

char find_decimal_mark(std::string_view text, const TextLayout& layout,
                       const std::vector<Evidence>& columns) {
  const auto has = [&](char c) { return text.find(c, layout.start) != std::string_view::npos; };
  // Where semicolons part the cells, a point may well set off thousands.
  const bool points_doubtful = layout.separator == ';';
  if (!has(layout.separator == ',' ? '"' : ',') && !(points_doubtful && has('.'))) return '.';

  std::string doubt;
  std::optional<char> weak;
  for (Rows rows(text, layout.separator, layout.start); rows.next();) {
    for (std::size_t column = 0; column < std::min(rows.width(), columns.size()); ++column) {
      const std::string_view cell = rows.cells()[column];
      if (columns[column] == Evidence::none ||
          std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; }))
        continue;
      const bool point = read_number(cell, '.').has_value();
      const bool comma = read_number(cell, ',').has_value();
      if (point != comma) {
        const char mark = point ? '.' : ',';
        if (columns[column] == Evidence::strong) return mark;
        weak = weak.value_or(mark);
      } else if (point && doubt.empty() && (points_doubtful || cell.find(',') != std::string_view::npos)) {
        doubt = fmt::format("{} in {}", excerpt(cell), line_at(text, rows.start()));
      }
    }
  }
  if (weak || doubt.empty()) return weak.value_or('.');
  throw Error(fmt::format(
      "{} may have decimals or thousands: give the decimal mark with --decimal point or --decimal comma",
      doubt));
}

}  // namespace perceptile
