#include "translate/llm/proposals.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace perceptile::translate {
namespace {

constexpr double max_proposed_size = 1e30;
constexpr int max_proposed_depth = 8;

/// Whether it is a number, or lists that hold nothing else.
bool add_numbers(const nlohmann::json& json, std::vector<double>& numbers, int depth = 0) {
  if (json.is_array()) {
    return depth < max_proposed_depth &&
           std::ranges::all_of(
               json, [&](const auto& inner) { return add_numbers(inner, numbers, depth + 1); });
  }
  if (json.is_boolean()) numbers.push_back(json.get<bool>() ? 1 : 0);
  if (json.is_number()) numbers.push_back(json.get<double>());
  return (json.is_boolean() || json.is_number()) && std::abs(numbers.back()) < max_proposed_size;
}

/// `kept` gets what was understood of `json`. An array that it leaves out, as an output may be, is random.
std::optional<testbed::function::Input> proposed_input(const nlohmann::json& json,
                                                       const testbed::function::Function& function,
                                                       nlohmann::json& kept) {
  using testbed::function::Fill;
  testbed::function::Input input;
  for (const testbed::function::Parameter& parameter : function.parameters) {
    std::vector<double> numbers;
    if (json.contains(parameter.name) && !add_numbers(json[parameter.name], numbers)) return {};
    if (!parameter.is_array && numbers.size() != 1) return {};
    if (!numbers.empty()) kept[parameter.name] = json[parameter.name];
    const bool whole =
        std::ranges::all_of(numbers, [](double number) { return number == std::trunc(number); });
    input.arguments.push_back(!parameter.is_array ? testbed::function::Argument{numbers[0]}
                              : numbers.empty() ? testbed::function::Argument{0, {Fill::Order::random, 1, 9}}
                                                : testbed::function::Argument{0,
                                                                              {.order = Fill::Order::listed,
                                                                               .low = 0,
                                                                               .high = 0,
                                                                               .whole = whole,
                                                                               .seed = 0,
                                                                               .values = numbers}});
  }
  return input;
}

}  // namespace

Proposals add_proposals(Tester& tester, const std::string& json, int max_inputs) {
  const nlohmann::json list = nlohmann::json::parse(json, nullptr, false);
  Proposals result;
  for (std::size_t i = 0; i < list.size() && result.offered < max_inputs && (list.is_array() || i == 0);
       ++i) {
    const nlohmann::json& proposal = list.is_array() ? list[i] : list;
    if (!proposal.is_object()) continue;
    ++result.offered;
    nlohmann::json kept;
    const auto input = proposed_input(proposal, tester.function(), kept);
    if (input && !kept.empty() && tester.add(*input))
      result.json += (result.added++ == 0 ? "[" : ",\n ") + kept.dump();
  }
  if (result.added > 0) result.json += "]";
  return result;
}

}  // namespace perceptile::translate
