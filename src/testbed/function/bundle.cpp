#include "testbed/function/bundle.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "util/json_file.hpp"

namespace perceptile::testbed::function {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr JsonFormat bundle_format{"a bundle", "perceptile-bundle", 1};
constexpr std::array<std::string_view, 4> order_names{"random", "ascending", "distinct", "listed"};

const char* source_name(const Function& function) { return function.is_c ? "source.c" : "source.cpp"; }

/// JSON has no NaN or infinity.
Json from_number(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{:g}", value));
}

double to_number(const Json& json) {
  if (json == "nan" || json == "-nan") return std::nan("");
  return json == "inf" ? HUGE_VAL : json == "-inf" ? -HUGE_VAL : json.get<double>();
}

std::int64_t to_whole(const Json& json, std::int64_t low, std::int64_t high) {
  if (!json.is_number_integer() || json.get<double>() < static_cast<double>(low) ||
      json.get<double>() > static_cast<double>(high))
    throw Error(fmt::format("a number that must be whole, and from {} to {}, is not", low, high));
  return json.get<std::int64_t>();
}

/// The first of `count` values that has this name.
template <typename Value, typename Name>
Value to_named(const Json& json, int count, Name name_of_value) {
  for (int i = 0; i < count; ++i) {
    if (json.get<std::string>() == name_of_value(static_cast<Value>(i))) return static_cast<Value>(i);
  }
  throw Error(fmt::format("'{}' is not a type or an order", json.get<std::string>()));
}

std::string_view name_of_order(Fill::Order order) { return order_names.at(static_cast<int>(order)); }

const Json& list_at(const Json& json, const char* key) {
  if (!json.at(key).is_array()) throw Error(fmt::format("'{}' is not a list", key));
  return json.at(key);
}

Json from_argument(const Argument& argument, const Parameter& parameter) {
  if (!parameter.is_array) return from_number(argument.value);
  if (argument.is_null) return nullptr;
  if (argument.within >= 0) return {{"within", argument.within}, {"shift", argument.shift}};
  const Fill& fill = argument.fill;
  Json json{{"order", name_of_order(fill.order)},
            {"low", fill.low},
            {"high", fill.high},
            {"whole", fill.whole},
            {"seed", fill.seed},
            {"shift", argument.shift},
            {"values", Json::array()}};
  for (const double value : fill.values) json["values"].push_back(from_number(value));
  return json;
}

Argument to_argument(const Json& json, const Parameter& parameter) {
  if (!parameter.is_array) return {to_number(json)};
  if (json.is_null()) return {.is_null = true};
  Argument argument{.shift = to_whole(json.at("shift"), INT32_MIN, INT32_MAX)};
  if (json.contains("within")) {
    argument.within = static_cast<int>(to_whole(json.at("within"), 0, INT32_MAX));
    return argument;
  }
  argument.fill = {.order = to_named<Fill::Order>(json.at("order"), order_names.size(), name_of_order),
                   .low = json.at("low").get<double>(),
                   .high = json.at("high").get<double>(),
                   .whole = json.at("whole").get<bool>(),
                   .seed = static_cast<std::uint32_t>(to_whole(json.at("seed"), 0, UINT32_MAX))};
  for (const Json& value : list_at(json, "values")) argument.fill.values.push_back(to_number(value));
  return argument;
}

/// One input a line.
std::string from_inputs(const std::vector<Input>& inputs, const Function& function) {
  std::string text;
  for (const Input& input : inputs) {
    Json json{{"arguments", Json::array()}, {"irregular", input.irregular}};
    for (std::size_t i = 0; i < input.arguments.size(); ++i)
      json["arguments"].push_back(from_argument(input.arguments[i], function.parameters[i]));
    text += (text.empty() ? "\n" : ",\n") + json.dump();
  }
  return "[" + text + "\n]";
}

std::vector<Input> to_inputs(const Json& list, const Function& function) {
  std::vector<Input> inputs;
  for (const Json& json : list) {
    Input& input = inputs.emplace_back(Input{{}, json.at("irregular").get<bool>()});
    input.arguments.resize(list_at(json, "arguments").size());
    for (std::size_t i = 0; i < std::min(input.arguments.size(), function.parameters.size()); ++i)
      input.arguments[i] = to_argument(json.at("arguments")[i], function.parameters[i]);
    input.check(function);
  }
  return inputs;
}

Json from_function(const Function& function) {
  Json json{{"name", function.name},
            {"callee", function.callee},
            {"language", function.is_c ? "c" : "c++"},
            {"returns", function.returns},
            {"parameters", Json::array()}};
  for (const Parameter& parameter : function.parameters) {
    Json entry{{"name", parameter.name}, {"array", parameter.is_array}, {"bytes", parameter.bytes}};
    for (const Field& member : parameter.members)
      entry["members"].push_back({{"offset", member.offset}, {"type", name_of(member.scalar)}});
    json["parameters"].push_back(entry);
  }
  return json;
}

Function to_function(const Json& json) {
  Function function{.source = "",
                    .is_c = json.at("language") == "c",
                    .name = json.at("name").get<std::string>(),
                    .callee = json.at("callee").get<std::string>(),
                    .parameters = {},
                    .returns = json.at("returns").get<bool>()};
  for (const Json& entry : list_at(json, "parameters")) {
    Parameter& parameter =
        function.parameters.emplace_back(Parameter{entry.at("name").get<std::string>(),
                                                   entry.at("array").get<bool>(),
                                                   to_whole(entry.at("bytes"), 1, max_element_bytes),
                                                   {}});
    for (const Json& member : list_at(entry, "members")) {
      const auto scalar =
          to_named<Scalar>(member.at("type"), scalar_count, [](Scalar s) { return name_of(s); });
      parameter.members.push_back(
          {to_whole(member.at("offset"), 0, parameter.bytes - size_of(scalar)), scalar});
    }
    if (parameter.members.empty()) throw Error(fmt::format("the parameter {} has no type", parameter.name));
  }
  if (std::ranges::none_of(function.parameters, &Parameter::is_array) ||
      (function.returns && !function.parameters.back().is_array))
    throw Error("its function has no array for a result");
  return function;
}

bool is_bundle(const fs::path& folder) {
  if (!fs::is_regular_file(folder / "bundle.json")) return false;
  const Json json = Json::parse(read_file(folder / "bundle.json"), nullptr, false);
  return json.is_object() && json.contains("format") && json["format"] == bundle_format.name;
}

}  // namespace

fs::path launcher_file(const fs::path& folder) { return folder / "launcher.cu"; }

std::string kernel_file(const std::string& source) {
  if (!fs::is_directory(source)) return source;
  if (load_bundle(source).operation.empty())
    throw Error(fmt::format("'{}' was made without --op, so it cannot train", source));
  return launcher_file(source).string();
}

void require_room_for_bundle(const fs::path& folder) {
  if (fs::exists(folder) && !(fs::is_directory(folder) && (fs::is_empty(folder) || is_bundle(folder))))
    throw Error(fmt::format("'{}' exists and is not a bundle, so it was left alone", folder.string()));
}

void save_bundle(const fs::path& folder, const Bundle& bundle) {
  require_room_for_bundle(folder);
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure)
    throw Error(fmt::format("cannot make the folder '{}': {}", folder.string(), failure.message()));
  Json json{{"format", bundle_format.name},
            {"format_version", bundle_format.newest_version},
            {"function", from_function(bundle.function)}};
  if (!bundle.operation.empty()) json["operation"] = bundle.operation;
  // This file comes first, so that a folder whose writing was cut short can be written again.
  write_atomically(folder / "bundle.json", json_text(json));
  write_atomically(folder / source_name(bundle.function), bundle.function.source);
  write_atomically(folder / "kernel.cu", bundle.kernels);
  write_atomically(launcher_file(folder), bundle.launcher);
  write_atomically(folder / "cases.json", fmt::format("{{\"cases\": {}, \"timed\": {}}}\n",
                                                      from_inputs(bundle.cases, bundle.function),
                                                      from_inputs(bundle.timed, bundle.function)));
}

Bundle load_bundle(const fs::path& folder) {
  return naming(folder.string(), [&] {
    if (!is_bundle(folder)) throw Error("it is not a bundle, whose bundle.json names its format");
    try {
      const Json json = Json::parse(read_file(folder / "bundle.json"));
      check_json_format(json, bundle_format);
      Function function = to_function(json.at("function"));
      function.source = read_file(folder / source_name(function));
      const Json inputs = Json::parse(read_file(folder / "cases.json"));
      if (list_at(inputs, "cases").empty()) throw Error("it has no cases");
      return Bundle{.function = function,
                    .kernels = read_file(folder / "kernel.cu"),
                    .launcher = read_file(launcher_file(folder)),
                    .operation = json.value("operation", ""),
                    .cases = to_inputs(inputs.at("cases"), function),
                    .timed = to_inputs(list_at(inputs, "timed"), function)};
    } catch (const Json::exception& error) {
      refuse_json(bundle_format, error);
    }
  });
}

}  // namespace perceptile::testbed::function
