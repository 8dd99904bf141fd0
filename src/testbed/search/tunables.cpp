#include "testbed/search/tunables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "perceptile/error.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr std::string_view tune_mark = "// tune:";

std::string_view without_margins(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// The name and the value in `... NAME = VALUE;` or `#define NAME VALUE`. Both are empty if it is neither.
std::pair<std::string_view, std::string_view> assignment_in(std::string_view code) {
  if (code.starts_with("#define")) {
    code = without_margins(code.substr(7));
    const std::size_t gap = std::min(code.find_first_of(" \t"), code.size());
    return {code.substr(0, gap), without_margins(code.substr(gap))};
  }
  const std::size_t sign = code.find('=');
  if (sign == std::string_view::npos || code.find_first_of(",;") != code.size() - 1 || !code.ends_with(';'))
    return {};
  const std::string_view declared = without_margins(code.substr(0, sign));
  return {declared.substr(declared.find_last_of(" \t") + 1),
          without_margins(code.substr(sign + 1, code.size() - sign - 2))};
}

}  // namespace

Tunables::Tunables(const std::string& text) {
  std::size_t copied = 0;
  for (std::size_t mark = 0; (mark = text.find(tune_mark, mark)) != std::string::npos; ++mark) {
    const std::size_t start = text.rfind('\n', mark) + 1;
    const std::string_view code = without_margins(std::string_view(text).substr(start, mark - start));
    if (code.find("//") != std::string_view::npos) continue;  // the whole line is a comment
    const auto [name, value] = assignment_in(code);

    std::string listed =
        text.substr(mark + tune_mark.size(), text.find('\n', mark) - mark - tune_mark.size());
    std::ranges::replace(listed, ',', ' ');
    std::istringstream words(listed);
    Tunable tunable{std::string(name), {}};
    for (std::string word; words >> word;) {
      if (std::ranges::count(tunable.choices, word) == 0) tunable.choices.push_back(word);
    }
    if (value.empty() || tunable.choices.empty())
      throw Error(
          fmt::format("line {}: a tunable constant is written as `constexpr int NAME = 2;  // tune: 1 2 4`",
                      1 + std::count(text.data(), &text[mark], '\n')));
    tunable.chosen = std::ranges::find(tunable.choices, value) - tunable.choices.begin();
    if (tunable.chosen == tunable.choices.size()) tunable.choices.emplace_back(value);
    list.push_back(tunable);

    const std::size_t at = value.data() - text.data();
    pieces_.push_back(text.substr(copied, at - copied));
    copied = at + value.size();
  }
  pieces_.push_back(text.substr(copied));
}

std::string Tunables::text() const {
  std::string whole = pieces_[0];
  for (std::size_t i = 0; i < list.size(); ++i) whole += list[i].choices[list[i].chosen] + pieces_[i + 1];
  return whole;
}

std::string Tunables::settings() const {
  std::string all;
  for (const Tunable& tunable : list)
    all += fmt::format("{}{}={}", all.empty() ? "" : " ", tunable.name, tunable.choices[tunable.chosen]);
  return all;
}

}  // namespace perceptile::testbed::search
