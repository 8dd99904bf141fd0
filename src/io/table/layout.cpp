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
#include "io/table/number.hpp"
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
  std::size_t raw_width;                ///< with the empty cells at its end
  std::vector<std::string_view> cells;  ///< without them
  std::size_t numbers = 0;
  std::size_t words = 0;
  bool comment = false;

  Line(const Rows& rows, char separator)
      : start(rows.start()),
        raw_width(rows.cells().size()),
        cells(rows.cells().begin(), rows.cells().begin() + rows.width()) {
    // numpy.savetxt writes its header after "# ".
    if (separator == ' ' ? cells[0] == "#" && cells.size() > 1 : cells[0].starts_with("# ")) {
      comment = true;
      cells[0].remove_prefix(std::min<std::size_t>(2, cells[0].size()));
      if (separator == ' ') cells.erase(cells.begin());
    }
    for (const std::string_view cell : cells) {
      if (!cell.empty()) ++(is_number(cell) ? numbers : words);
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

/// The one that sets the most numbers apart. A comma comes late, since it may be a decimal mark.
char find_separator(std::string_view text, std::size_t start, bool labels, std::optional<char> decimal_mark) {
  struct Yield {
    char separator;
    std::size_t numbers = 0;
    std::size_t words = 0;
    std::size_t narrowest = SIZE_MAX;
    bool ends_rows = true;  ///< which is all that shows of it beside a single column of names
  };
  const auto yield_of = [&](char separator) {
    Yield yield{separator};
    const Lines lines = first_lines(text, separator, start);
    for (const Line& line : later_half(lines)) {
      yield.numbers += line.numbers;
      // A cell that ends in a comma was most likely cut at the wrong place.
      yield.words += line.words + (line.cells[0].ends_with(',') ? 1 : 0);
      yield.narrowest = std::min(yield.narrowest, line.cells.size());
      yield.ends_rows &= labels && line.raw_width > line.cells.size();
    }
    const std::size_t count = std::max<std::size_t>(later_half(lines).size(), 1);
    yield.numbers = yield.numbers * 100 / count;
    yield.words = yield.words * 100 / count;
    return yield;
  };
  const Yield best = std::ranges::max(
      {yield_of('\t'), yield_of(';'), yield_of('|'), yield_of(',')}, {},
      [](const Yield& yield) { return std::tuple(yield.numbers, yield.narrowest > 1, yield.ends_rows); });
  const Yield spaces = yield_of(' ');
  if (!labels && best.separator == ',' && best.numbers > 0 && spaces.numbers == best.numbers &&
      spaces.words == best.words && spaces.narrowest > 1 && best.narrowest > 1) {  // as in "cat 1,5"
    if (decimal_mark) return *decimal_mark == ',' ? ' ' : ',';
    throw Error(
        "its commas may part the cells or mark decimals: say which with --decimal point or --decimal comma");
  }
  // Spaces also stand inside labels such as "Type 2", so they must explain more than the others do.
  if (labels && best.narrowest > 1 && spaces.words > 0) return best.separator;
  const bool explains_more =
      spaces.words < best.words || (best.narrowest == 1 && (!labels || spaces.words == 0));
  return spaces.numbers > best.numbers && explains_more ? ' ' : best.separator;
}

/// The last line of the most common width.
const Line& typical_line(const Lines& lines) {
  std::map<std::size_t, int> count_of;
  const Line* typical = &lines.back();
  for (const Line& line : later_half(lines)) {
    const int count = ++count_of[line.cells.size()];
    const int best = count_of[typical->cells.size()];
    if (count > best || (count == best && line.numbers >= typical->numbers)) typical = &line;
  }
  return *typical;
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

/// Tells the lines above the data from its first row.
class Preamble {
 public:
  Preamble(std::string_view text, const Lines& lines, const Reading& reading)
      : text_(text),
        later_(later_half(lines)),
        typical_(&typical_line(lines)),
        wanted_(lower_case(reading.options->label_column)) {
    if (reading.schema) features_ = reading.schema->feature_names;
  }

  [[nodiscard]] bool names_label(const Line& line) const {
    return std::ranges::any_of(line.cells, [&](std::string_view cell) {
      return is_label_word(cell) || (!cell.empty() && !is_number(cell) && lower_case(cell) == wanted_);
    });
  }

  /// Call it for each line in turn, until one is data.
  bool is_data(const Line& line) {
    if (line.comment) return false;
    if (&line == typical_ && (line.numbers > 0 || !names_label(line))) return true;
    if (!header_seen_ && (names_features(line) || is_series_header(line))) {
      header_seen_ = true;
      return false;
    }
    const bool full = line.cells.size() >= typical_->cells.size();
    if ((header_seen_ && line.numbers > 0) || (full && shares_a_word(line))) return true;
    if (typical_->numbers == 0) return full && !names_label(line);
    // "Exported, 2024" is a detail above the table. A short row of numbers is data, and is refused later.
    if (!full) return line.numbers > line.words || is_number(line.cells[0]);
    header_seen_ = line.numbers == 0 || names_label(line) || is_numbered_header(line);
    return !header_seen_;
  }

 private:
  /// The training file's header shows as one even if its names are numbers.
  [[nodiscard]] bool names_features(const Line& line) const {
    return features_.size() > 1 && !features_[0].empty() &&
           !std::ranges::search(line.cells, features_).empty();
  }

  /// What pandas writes above a column with no name and its index.
  [[nodiscard]] bool is_series_header(const Line& line) const {
    return line.cells.size() == 2 && line.cells[0].empty() && line.cells[1] == "0" &&
           !typical_->cells[0].empty();
  }

  /// A class may be called "target", but a header does not come again in the rows below it.
  [[nodiscard]] bool shares_a_word(const Line& line) const {
    return std::ranges::any_of(later_, [&](const Line& other) {
      if (other.start <= line.start || other.numbers != typical_->numbers ||
          other.cells.size() != line.cells.size())
        return false;
      for (std::size_t k = 0; k < line.cells.size(); ++k) {
        if (line.cells[k] == other.cells[k] && !line.cells[k].empty() && !is_number(line.cells[k]))
          return true;
      }
      return false;
    });
  }

  [[nodiscard]] bool is_numbered_header(const Line& line) const {
    if (!numbers_columns(line)) return false;
    const bool fractions = std::ranges::any_of(typical_->cells, [](std::string_view cell) {
      return is_number(cell) && cell.find_first_of(".,") != std::string_view::npos;
    });
    if (line.numbers >= 8 || fractions || line.cells[0].empty() || line.words != typical_->words) return true;
    throw Error(
        fmt::format("{} counts 0, 1, 2, and may be a header or data: say which with --header 1 or --header 0",
                    line_at(text_, line.start)));
  }

  std::string_view text_;
  std::span<const Line> later_;
  const Line* typical_;
  std::string wanted_;
  std::span<const std::string> features_;
  bool header_seen_ = false;
};

/// R's write.table gives the column of row numbers no name at all.
bool omits_row_numbers(const Line& header, std::span<const Line> data) {
  for (std::size_t row = 0; row < data.size(); ++row) {
    if (data[row].cells[0] != std::to_string(row + 1)) return false;
  }
  return header.cells.size() + 1 == data[0].cells.size() && data.size() > 2;
}

/// Of the lines `above` the data that are as wide, the one that names the labels, or else the first with no
/// gaps or repeats, which a line of units or of groups has.
const Line* choose_header(std::span<const Line> above, std::span<const Line> data, const Line& typical,
                          const Preamble& preamble) {
  const Line* best = nullptr;
  int best_merit = -1;
  for (const Line& line : above) {
    const std::size_t width = line.cells.size();
    const bool fits = width >= typical.cells.size() && width <= typical.raw_width;
    if (!fits && !omits_row_numbers(line, data)) continue;
    const bool distinct = std::set(line.cells.begin(), line.cells.end()).size() == width;
    const int merit = (preamble.names_label(line) ? 2 : 0) + (distinct ? 1 : 0);
    if (merit > best_merit) std::tie(best, best_merit) = std::pair(&line, merit);
  }
  return best;
}

/// Unquoted decimal commas show only in this way.
void refuse_unfit_header(std::string_view text, const Line& last_above, const Line& typical, char separator) {
  const std::size_t names = last_above.words;
  const std::size_t cells = typical.cells.size();
  const bool like_title =
      last_above.comment || last_above.numbers > 0 ||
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
  const auto refuse = [&] {
    throw Error(fmt::format("it holds no rows of numbers: it is {}",
                            sniff(text.substr(0, sniff_length)).value_or("text")));
  };
  if (lines.empty()) refuse();
  const Line& typical = typical_line(lines);
  // The second kind is a server's "404 Not Found".
  if (!labels && (typical.numbers == 0 || (lines.size() == 1 && typical.words > typical.numbers))) refuse();

  Preamble preamble(text, lines, reading);
  auto first = lines.begin();
  while (!options.header_lines && first != lines.end() && !preamble.is_data(*first)) ++first;
  if (first == lines.end()) refuse();
  const std::span<const Line> data(first, lines.end());
  const Lines above = options.header_lines ? first_lines(text.substr(0, skipped), layout.separator, 0)
                                           : Lines(lines.begin(), first);
  layout.start = first->start;
  layout.columns = typical.cells.size();

  const Line* header = choose_header(above, data, typical, preamble);
  if (header != nullptr) {
    if (header->cells.size() < layout.columns) layout.names.emplace_back();
    for (const std::string_view cell : header->cells) layout.names.push_back(utf8_name(unescaped(cell)));
    layout.columns = layout.names.size();
  }
  if (!options.header_lines && !above.empty()) {
    if (header == nullptr) refuse_unfit_header(text, above.back(), typical, layout.separator);
    if (header == nullptr || above.size() > 1 || header->numbers > 0) {
      reading.note(fmt::format("the data starts at {}{}", line_at(text, layout.start), header_advice));
    }
  }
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
