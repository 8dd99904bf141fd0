#include "io/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <locale>
#include <stdexcept>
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

bool is_within(char32_t c, char32_t first, char32_t last) { return c >= first && c <= last; }

bool shows_as_space(char32_t c) {
  return c <= ' ' || c == 0xA0 || is_within(c, 0x2000, 0x200A) || c == 0x202F || c == 0x3000;
}

/// A soft hyphen, a byte-order mark, or a mark of joining or of direction.
bool has_no_width(char32_t c) {
  return c == 0xAD || c == 0xFEFF || is_within(c, 0x200B, 0x200F) || is_within(c, 0x202A, 0x202E) ||
         is_within(c, 0x2060, 0x2069);
}

/// What Unicode's NFD sets apart from a letter: an accent, a kana's voicing, or the rest of a Hangul
/// syllable.
bool is_combining(char32_t c) {
  return is_within(c, 0x300, 0x36F) || is_within(c, 0x3099, 0x309A) || is_within(c, 0x1160, 0x11FF);
}

/// A locale that knows the cases of all letters, or else the classic one, which knows ASCII's.
std::locale unicode_locale() try { return std::locale("C.UTF-8"); } catch (const std::runtime_error&) {
  return std::locale::classic();
}

/// The name with each combined letter as `any`.
std::u32string with_combined_as(char32_t any, std::u32string_view name) {
  std::u32string letters;
  for (const char32_t c : name) {
    if (is_combining(c) && !letters.empty()) {
      letters.back() = any;
    } else {
      letters += c;
    }
  }
  return letters;
}

/// Telling which letter a combination makes would take Unicode's tables, so it may be any beyond ASCII.
std::optional<Lookalikes> find_recombined(const std::map<std::u32string, std::size_t>& index_of) {
  constexpr char32_t any = 0x10FFFF;
  const auto outline = [](std::u32string letters) {
    std::ranges::replace_if(letters, [](char32_t c) { return c >= 0x80; }, U'?');
    return letters;
  };
  std::multimap<std::u32string, std::u32string> composed;
  for (const auto& [name, index] : index_of) {
    if (std::ranges::none_of(name, is_combining)) composed.emplace(outline(name), name);
  }
  const auto may_be = [](char32_t mine, char32_t other) {
    return mine == other || (mine == any && other >= 0x80);
  };
  for (const auto& [name, index] : index_of) {
    const std::u32string letters = with_combined_as(any, name);
    if (letters.size() == name.size()) continue;
    for (auto [other, end] = composed.equal_range(outline(letters)); other != end; ++other) {
      if (std::ranges::equal(letters, other->second, may_be))
        return Lookalikes{index_of.at(other->second), index,
                          "may differ only in how an accent is stored (Unicode's NFC and NFD)"};
    }
  }
  return std::nullopt;
}

}  // namespace

void Labels::add(const std::string& name) {
  indices_.push_back(names_.try_emplace(name, static_cast<std::int32_t>(names_.size())).first->second);
  check_classes(names_.size());
}

bool Labels::add(double number, double largest) {
  if (number != std::floor(number) || std::abs(number) > largest) return false;
  add(std::to_string(static_cast<std::int64_t>(number)));
  return true;
}

std::string visible_name(std::string_view name) {
  std::u32string shown;
  for (const char32_t c : code_points(name)) {
    if (!shows_as_space(c) && !has_no_width(c)) shown += c;
    if (shows_as_space(c) && !shown.empty() && shown.back() != ' ') shown += ' ';
  }
  if (shown.ends_with(' ')) shown.pop_back();
  return to_utf8(shown);
}

std::string_view without_zero_decimals(std::string_view name) {
  const std::size_t mark = name.find_first_not_of("0123456789", name.starts_with('-') ? 1 : 0);
  if (mark == 0 || mark == std::string_view::npos || (name[mark] != '.' && name[mark] != ',')) return name;
  return name.find_first_not_of('0', mark + 1) == std::string_view::npos ? name.substr(0, mark) : name;
}

std::optional<Lookalikes> find_lookalikes(const std::vector<std::string>& names, std::size_t min_length) {
  const std::locale locale = unicode_locale();
  std::map<std::u32string, std::size_t> index_of;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string shown = visible_name(names[index]);
    const std::string_view bare = without_zero_decimals(shown);
    std::u32string folded = code_points(bare.substr(0, bare.find_last_not_of('.') + 1));
    if (folded.size() < min_length) continue;
    for (char32_t& c : folded) c = std::tolower(static_cast<wchar_t>(c), locale);
    const auto [other, is_new] = index_of.emplace(std::move(folded), index);
    if (is_new) continue;
    const std::string earlier = visible_name(names[other->second]);
    std::string_view difference = "differ only in letter case or a full stop";
    if (without_zero_decimals(earlier) == bare) difference = "may be the same number";
    if (earlier == shown) difference = "differ only in spaces or invisible characters";
    return Lookalikes{other->second, index, difference};
  }
  return find_recombined(index_of);
}

Dataset make_dataset(std::string name, Samples train, std::optional<Samples> test,
                     std::optional<Samples> validation) {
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
        throw Error(fmt::format("{}: mismatched splits: the test label {} is not among the training labels",
                                name, excerpt(label)));
      }
      class_of[index] = static_cast<std::int32_t>(found - classes.begin());
    }
    samples.split.labels = labels.indices();
    for (std::int32_t& label : samples.split.labels) label = class_of[label];
    return std::move(samples.split);
  };
  Dataset data{
      .name = name, .class_names = classes, .train = labelled(train), .test = {}, .format = train.format};
  if (test) data.test = labelled(*test);
  if (validation) data.validation = labelled(*validation);
  return data;
}

}  // namespace perceptile
