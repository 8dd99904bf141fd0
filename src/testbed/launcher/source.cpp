#include "testbed/launcher/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>

#include "perceptile/error.hpp"
#include "shim/coverage.hpp"
#include "util/text.hpp"

namespace perceptile::testbed::launcher {
namespace {

using shim::Declaration;
using shim::Tokens;

std::string name_of(const Declaration& function) { return function.scope + std::string(function.names[0]); }

bool has_word(Tokens& tokens, int first, int last, std::string_view word) {
  for (int i = first; i <= last; ++i) {
    if (tokens[i] == word) return true;
  }
  return false;
}

/// The ranges between the commas of the list from `first` to before `end`.
std::vector<std::pair<int, int>> items_of(Tokens& tokens, int first, int end) {
  std::vector<std::pair<int, int>> items;
  for (int at = first, angles = 0; at <= end && end > first; at = tokens.next(at)) {
    angles += tokens[at] == "<" ? 1 : tokens[at] == ">" ? -1 : 0;
    if (at == end || (tokens[at] == "," && angles == 0))
      items.emplace_back(items.empty() ? first : items.back().second + 1, at);
  }
  return items;
}

/// Without qualifiers, attributes, stars and bounds.
std::string type_in(Tokens& tokens, int first, int end) {
  std::string type;
  for (int at = first; at < end; at = tokens.next(at)) {
    if (!tokens[at].is_any({"const", "volatile", "restrict", "__restrict", "__restrict__", "register",
                            "static", "inline", "constexpr", "extern", "\"C\"", "__device__", "__attribute__",
                            "*", "&", "(", "["}))
      type += fmt::format("{}{}", type.empty() ? "" : " ", tokens[at].text);
  }
  return type;
}

Signature::Parameter parameter_in(Tokens& tokens, int first, int end, std::size_t number) {
  const int value = std::min(tokens.find(first, {"=", ")"}), end);
  int name = std::min(tokens.find(first, {"[", "(", ")"}), value) - 1;
  if (tokens[name + 1] == "(") name = tokens.partner(name + 1) - 1;  // a pointer to rows
  const bool is_named = tokens[name].is_word() && !type_in(tokens, first, name).empty() &&
                        !tokens[name].is_any({"int", "long", "const", "__restrict__"});
  const auto has = [&](std::string_view word) { return has_word(tokens, first, value - 1, word); };
  return {.name = is_named ? std::string(tokens[name].text) : fmt::format("argument_{}", number),
          .type = type_in(tokens, first, is_named ? name : value),
          .is_array = has("&") || tokens.find(first, {"*", "[", "(", ")"}) < value,
          .is_reference = has("&"),
          .default_value = tokens.spelling(value + 1, end - 1)};
}

bool is_named_as_reference(const Declaration* function) {
  const std::string name = lower_case(function->names[0]);
  return std::ranges::any_of(
      std::array{"cpu", "ref", "reference", "host", "gold"},
      [&](std::string_view word) { return name.starts_with(word) || name.ends_with(word); });
}

}  // namespace

Source::Source(std::string preprocessed)
    : text_(std::move(preprocessed)), tokens_(text_), declarations_(shim::declarations_in(tokens_)) {}

Signature Source::launcher(const std::string& name) { return choose(name, true); }
Signature Source::reference(const std::string& name) { return choose(name, false); }

std::set<std::string, std::less<>> Source::words_of(const Signature& function) {
  std::set<std::string, std::less<>> words;
  for (const Declaration* needed : shim::needed_for(function.callee, tokens_, declarations_)) {
    for (int i = needed->first; i <= needed->last; ++i) words.emplace(tokens_[i].text);
  }
  return words;
}

std::vector<double> Source::constants_of(const Signature& function) const {
  const std::string needed = shim::slice(text_, function.callee);
  Tokens tokens(needed);
  return shim::constants_in(tokens);
}

bool Source::looks_at_addresses(const Signature& function) {
  for (const Declaration* needed : shim::needed_for(function.callee, tokens_, declarations_)) {
    std::set<std::string_view> pointers;
    for (int i = needed->first; i <= needed->last; ++i) {
      if (i < tokens_.partner(needed->parameters) &&
          tokens_[i - 1].is_any({"*", "__restrict__", "__restrict"}))
        pointers.insert(tokens_[i].text);
      const int operand = tokens_[i + 2] == "(" ? i + 3 : i + 2;
      const bool is_cast =
          tokens_[i].is_any({"size_t", "uint64_t", "long"}) && tokens_[i + 1].is_any({")", ">"});
      if (tokens_[i].is_any({"uintptr_t", "intptr_t"}) ||
          (is_cast && pointers.contains(tokens_[operand].text) && tokens_[operand + 1] != "["))
        return true;
    }
  }
  return false;
}

bool Source::launches(const Declaration& function) {
  return std::ranges::any_of(
      shim::needed_for(function.names[0], tokens_, declarations_), [&](const Declaration* needed) {
        const auto has = [&](std::string_view word) {
          return has_word(tokens_, needed->first, needed->last, word);
        };
        return has("__global__") || has("cublasHandle_t") || has("thrust") || has("cub");
      });
}

Signature Source::choose(const std::string& name, bool is_launcher) {
  const std::string bare = name.substr(0, name.find('<'));
  std::vector<const Declaration*> fitting;
  std::vector<const Declaration*> chosen;
  for (const Declaration& each : declarations_) {
    if (each.parameters < 0 || each.names[0] == "main" ||
        has_word(tokens_, each.first, each.parameters, "__global__"))
      continue;
    if (name_of(each) == bare || each.names[0] == bare) chosen.push_back(&each);
    const auto parameters = signature_of(each, "", "").parameters;
    if (!has_word(tokens_, each.first, each.parameters, "__device__") && launches(each) == is_launcher &&
        std::ranges::any_of(parameters, &Signature::Parameter::is_array))
      fitting.push_back(&each);
  }
  if (!is_launcher && std::ranges::any_of(fitting, is_named_as_reference))
    std::erase_if(fitting, std::not_fn(is_named_as_reference));
  const auto is_called = [&](const Declaration* callee) {
    return std::ranges::any_of(fitting, [&](const Declaration* caller) {
      return caller != callee &&
             std::ranges::count(shim::needed_for(caller->names[0], tokens_, declarations_), callee) > 0;
    });
  };
  if (name.empty()) std::ranges::copy_if(fitting, std::back_inserter(chosen), std::not_fn(is_called));
  if (chosen.size() == 1)
    return signature_of(*chosen[0], name.substr(bare.size()), is_launcher ? "float" : "double");

  const char* role = is_launcher ? "launcher" : "reference";
  if (!name.empty() && !chosen.empty())
    throw Error(fmt::format("{} is overloaded, so call it from a {} of another name", name, role));
  std::vector<std::string> names;
  std::ranges::transform(fitting, std::back_inserter(names),
                         [](const Declaration* each) { return name_of(*each); });
  const std::string missing = name.empty() ? "" : fmt::format("it does not define {}; ", name);
  if (!names.empty())
    throw Error(fmt::format("{}name the {} with {}: {}", missing, role,
                            is_launcher ? "--launcher" : "--function", fmt::join(names, ", ")));
  throw Error(
      missing +
      (is_launcher
           ? "no host function in it launches a kernel; write one, in a file that includes this one"
           : "no plain function in it could be the reference; name the file of one with --reference"));
}

/// A template whose `arguments` are not given gets `real` for each of its types.
Signature Source::signature_of(const Declaration& function, const std::string& arguments, const char* real) {
  Signature signature{name_of(function), name_of(function) + arguments};
  for (const auto& [first, end] : items_of(tokens_, function.first + 2, function.after_template - 1)) {
    if (tokens_[first].is_any({"typename", "class"}))
      signature.template_types.emplace_back(tokens_[first + 1].text);
  }
  if (arguments.empty() && !signature.template_types.empty())
    signature.callee +=
        fmt::format("<{}>", fmt::join(std::vector(signature.template_types.size(), real), ", "));
  std::vector<std::string> declared;
  for (const auto& [first, end] :
       items_of(tokens_, function.parameters + 1, tokens_.partner(function.parameters))) {
    signature.parameters.push_back(parameter_in(tokens_, first, end, signature.parameters.size() + 1));
    declared.push_back(tokens_.spelling(first, std::min(tokens_.find(first, {"=", ")"}), end) - 1));
  }
  signature.result = type_in(tokens_, function.after_template, function.parameters - 1);
  const auto is_namesake_template = [&](const Declaration& other) {
    return other.parameters >= 0 && other.names[0] == function.names[0] && tokens_[other.first] == "template";
  };
  if (tokens_[function.first] != "template" && std::ranges::any_of(declarations_, is_namesake_template))
    signature.pointer_type = fmt::format("{} (*)({})", signature.result, fmt::join(declared, ", "));
  if (signature.result == "void" || signature.result == "cudaError_t") signature.result.clear();
  signature.end = tokens_[function.last].text.data() + 1 - text_.data();
  return signature;
}

}  // namespace perceptile::testbed::launcher
