#include "testbed/operation/case.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "perceptile/error.hpp"
#include "reference/activation.hpp"
#include "testbed/operation/operation.hpp"

namespace perceptile::testbed {
namespace {

using Words = std::vector<std::string_view>;

/// In the order of their enumerations.
Words value_words() {
  return {"integers", "signed", "positive", "sparse",    "saturating", "tiny",
          "mixed",    "uneven", "training", "constants", "nan",        "infinite"};
}
Words spacing_words() {
  return {"dense", "padded", "far", "one-padded", "one-shifted", "in-place", "one-far"};
}

Words activation_words() {
  Words words(reference::activations.size());
  std::ranges::transform(reference::activations, words.begin(), &reference::ActivationInfo::name);
  return words;
}

/// The KEY=VALUE pairs of a case's text. Each is taken out as it is read.
class Keys {
 public:
  explicit Keys(std::string_view text) {
    while (!text.empty()) {
      const std::string_view item = text.substr(0, text.find(','));
      text.remove_prefix(std::min(item.size() + 1, text.size()));
      const std::string_view key = item.substr(0, item.find('='));
      given_[key] = item.substr(std::min(key.size() + 1, item.size()));
    }
  }

  template <typename Number>
  Number number(std::string_view key, Number usual, Number least, Number most) {
    const std::optional<std::string_view> text = take(key);
    if (!text) return usual;
    Number value{};
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
    if (error != std::errc{} || end != text->data() + text->size() || !(value >= least && value <= most))
      throw Error(fmt::format("in a case, {} must be a {}number from {} to {}", key,
                              std::is_integral_v<Number> ? "whole " : "", least, most));
    return value;
  }

  /// One of `words`, or its place among them.
  int word(std::string_view key, int usual, const Words& words) {
    const std::optional<std::string_view> text = take(key);
    for (int i = 0; text && i < std::ssize(words); ++i) {
      if (!words[i].empty() && (*text == words[i] || *text == fmt::to_string(i))) return i;
    }
    if (!text || (words.empty() && *text == "0")) return usual;
    Words choices = words;
    std::erase(choices, "");
    throw Error(choices.empty()
                    ? fmt::format("this operation has no {}", key)
                    : fmt::format("unknown {} '{}' (choose from {})", key, *text, fmt::join(choices, ", ")));
  }

  void require_all_taken() const {
    if (!given_.empty())
      throw Error(
          fmt::format("a case has no key '{}'; it has {}", given_.begin()->first, fmt::join(known_, ", ")));
  }

 private:
  std::optional<std::string_view> take(std::string_view key) {
    known_.push_back(key);
    const auto item = given_.extract(key);
    return item.empty() ? std::nullopt : std::optional(item.mapped());
  }

  std::map<std::string_view, std::string_view> given_;
  Words known_;
};

}  // namespace

std::string Case::text(const Operation& operation) const {
  std::string text = fmt::format("rows={},", dims.rows);
  if (operation.uses_inputs) text += fmt::format("inputs={},", dims.inputs);
  text += fmt::format("outputs={},", dims.outputs);
  if (operation.has_activation())
    text += fmt::format("activation={},", activation_words().at(dims.activation));
  if (!operation.variant_words.empty())
    text += fmt::format("variant={},", operation.variant_words.at(dims.variant));
  text += fmt::format("values={},spacing={}", value_words().at(static_cast<int>(values)),
                      spacing_words().at(static_cast<int>(spacing)));
  if (picks_operand(spacing))
    text += fmt::format(",operand={},steps={}", operation.operands().at(operand), steps);
  for (std::size_t i = 0; i < operation.settings.size(); ++i) {
    const Setting& setting = operation.settings[i];
    text += setting.words.empty() ? fmt::format(",{}={}", setting.name, settings.at(i))
                                  : fmt::format(",{}={}", setting.name,
                                                setting.words.at(static_cast<std::size_t>(settings.at(i))));
  }
  return text;
}

Case Case::parse(std::string_view text, const Operation& operation) {
  constexpr int largest = 1 << 24;
  Keys keys(text);
  perceptile_dims dims{keys.number("rows", 1, 1, largest), keys.number("inputs", 1, 0, largest),
                       keys.number("outputs", 1, 1, largest), 0, 0};
  if (!operation.uses_inputs) dims.inputs = 0;
  dims.activation = keys.word("activation", 0, operation.has_activation() ? activation_words() : Words{});
  dims.variant = keys.word("variant", operation.variants[0].variant, operation.variant_words);
  const auto values =
      static_cast<Values>(keys.word("values", static_cast<int>(Values::both_signs), value_words()));
  Case result =
      operation.case_of(dims, values, static_cast<Spacing>(keys.word("spacing", 0, spacing_words())), 0);
  const std::vector<std::string> operands = operation.operands();
  result.operand = keys.word("operand", 0, Words(operands.begin(), operands.end()));
  result.steps = keys.number("steps", 1, 1, 16);
  for (std::size_t i = 0; i < operation.settings.size(); ++i) {
    const Setting& setting = operation.settings[i];
    float& value = result.settings.at(i);
    value = setting.words.empty() ? keys.number(setting.name, value, setting.least, setting.most)
                                  : static_cast<float>(keys.word(setting.name, 0, setting.words));
    if (values == Values::integers &&
        std::ranges::count(setting.whole, value) + std::ranges::count(setting.corners, value) == 0 &&
        setting.words.empty())
      throw Error(fmt::format("integers stay exact only if {} is one of {}", setting.name,
                              fmt::join(setting.whole, ", ")));
  }
  keys.require_all_taken();
  if (result.spacing == Spacing::in_place && !operation.works_in_place)
    throw Error(fmt::format("{} is never called in place", operation.name));
  operation.require_testable(dims);
  return result;
}

}  // namespace perceptile::testbed
