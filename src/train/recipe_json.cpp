// A recipe's JSON form. `visit_settings` lists each key once, for both reading and writing.
#include "train/recipe_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/recipe_names.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"
#include "util/json_file.hpp"

namespace perceptile {
namespace {

using Json = nlohmann::ordered_json;

/// A recipe is written as the first version that has every setting which it does not leave at its default.
constexpr int newest_recipe_version = 3;

/// Calls `visit(key, setting)`, with a table of names too for a choice. A dot parts a group from its key.
void visit_settings(auto& recipe, auto visit, int version = newest_recipe_version) {
  visit("name", recipe.name);
  visit("layers", recipe.layers);
  visit("activation", recipe.activation, activation_names);
  visit("loss", recipe.loss, loss_names);
  visit("label_smoothing", recipe.label_smoothing);
  visit("input.height", recipe.input.height);
  visit("input.width", recipe.input.width);
  visit("input.scale", recipe.input.scale);
  visit("input.offset", recipe.input.offset);
  visit("initialization.kind", recipe.initialization.kind, initialization_names);
  visit("initialization.range", recipe.initialization.range);
  visit("deformation.enabled", recipe.deformation.enabled);
  visit("deformation.sigma", recipe.deformation.sigma);
  visit("deformation.alpha", recipe.deformation.alpha);
  visit("deformation.gamma", recipe.deformation.gamma);
  visit("deformation.angle", recipe.deformation.angle);
  visit("deformation.narrow_angle", recipe.deformation.narrow_angle);
  visit("deformation.shear", recipe.deformation.shear);
  visit("deformation.shift", recipe.deformation.shift);
  visit("deformation.stroke", recipe.deformation.stroke);
  visit("optimizer.kind", recipe.optimizer.kind, optimizer_names);
  visit("optimizer.momentum", recipe.optimizer.momentum);
  visit("optimizer.beta1", recipe.optimizer.beta1);
  visit("optimizer.beta2", recipe.optimizer.beta2);
  visit("optimizer.epsilon", recipe.optimizer.epsilon);
  visit("optimizer.weight_decay", recipe.optimizer.weight_decay);
  visit("rate.first", recipe.rate.first);
  visit("rate.last", recipe.rate.last);
  visit("rate.decay", recipe.rate.decay, decay_names);
  visit("rate.warmup", recipe.rate.warmup);
  visit("epochs", recipe.epochs);
  visit("batch", recipe.batch);
  visit("shuffle", recipe.shuffle);
  visit("seed", recipe.seed);
  visit("engine", recipe.engine, engine_names);
  visit("precision", recipe.precision, precision_names);
  visit("sweep_tolerance", recipe.sweep_tolerance);
  if (version < 2) return;
  visit("input.padding", recipe.input.padding);
  visit("input.deskew", recipe.input.deskew);
  visit("input.ink_width", recipe.input.ink_width);
  visit("deformation.contrast", recipe.deformation.contrast);
  visit("deformation.noise", recipe.deformation.noise);
  visit("holdout.count", recipe.holdout.count);
  visit("holdout.fold", recipe.holdout.fold);
  visit("weight_averaging", recipe.weight_averaging);
  if (version < 3) return;
  visit("input.interpolation", recipe.input.interpolation, interpolation_names);
  visit("patience", recipe.patience);
  visit("class_weights", recipe.class_weights);
  visit("huber_delta", recipe.huber_delta);
  visit("optimizer.clip_norm", recipe.optimizer.clip_norm);
}

Json::json_pointer pointer_to(std::string key) {
  std::ranges::replace(key, '.', '/');
  return Json::json_pointer("/" + key);
}

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json encode(const auto& value) { return value; }
Json encode(auto choice, const auto& names) { return name_of(names, choice); }

/// Through its shortest decimal form, so that 0.05F is written 0.05 and not 0.05000000074505806.
Json encode(float value) {
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  double widened = 0;
  std::from_chars(digits.data(), end, widened);
  return widened;
}

Json encode(Range range) { return Json::array({encode(range.low), encode(range.high)}); }

Json encode(const ClassWeights& weights) {
  return weights.of_class.empty() ? Json(weights.balanced ? "balanced" : "none") : Json(weights.of_class);
}

Json encode_settings(const Recipe& recipe, int version = newest_recipe_version) {
  Json json{{"format_version", version}};
  const auto add = [&](const std::string& key, const auto&... setting) {
    json[pointer_to(key)] = encode(setting...);
  };
  visit_settings(recipe, add, version);
  return json;
}

int version_needed(const Recipe& recipe) {
  for (int version = 1; version < newest_recipe_version; ++version) {
    Json read_back = encode_settings(Recipe{});
    read_back.merge_patch(encode_settings(recipe, version));
    read_back["format_version"] = newest_recipe_version;
    if (read_back == encode_settings(recipe)) return version;
  }
  return newest_recipe_version;
}

void expect(bool holds, const std::string& key, const Json& json, std::string_view kind) {
  if (!holds) throw Error(fmt::format("'{}' must be {}, not {}", key, kind, dump(json).substr(0, 60)));
}

void decode(const std::string& key, const Json& json, bool& value) {
  expect(json.is_boolean(), key, json, "true or false");
  value = json.get<bool>();
}

void decode(const std::string& key, const Json& json, std::string& value) {
  expect(json.is_string(), key, json, "a string");
  value = json.get<std::string>();
}

template <std::integral Integer>
void decode(const std::string& key, const Json& json, Integer& value) {
  expect(json.is_number_integer(), key, json, "a whole number");
  const bool fits = json.is_number_unsigned() ? std::in_range<Integer>(json.get<std::uint64_t>())
                                              : std::in_range<Integer>(json.get<std::int64_t>());
  expect(fits, key, json, fmt::format("from 0 to {}", std::numeric_limits<Integer>::max()));
  value = json.get<Integer>();
}

template <std::floating_point Real>
void decode(const std::string& key, const Json& json, Real& value) {
  expect(json.is_number(), key, json, "a number");
  expect(std::abs(json.get<double>()) <= std::numeric_limits<Real>::max(), key, json, "within fp32's range");
  value = json.get<Real>();
}

void decode(const std::string& key, const Json& json, Range& range) {
  expect(json.is_array() && json.size() == 2, key, json, "a list of two numbers");
  decode(key, json[0], range.low);
  decode(key, json[1], range.high);
}

void decode(const std::string& key, const Json& json, std::vector<int>& values) {
  expect(json.is_array(), key, json, "a list of whole numbers");
  values.clear();
  for (const Json& item : json) decode(key, item, values.emplace_back());
}

void decode(const std::string& key, const Json& json, ClassWeights& weights) {
  expect(json.is_object() || json == "none" || json == "balanced", key, json,
         "none, balanced, or an object with a number for each class that does not weigh 1");
  weights = {.balanced = json == "balanced", .of_class = {}};
  if (!json.is_object()) return;
  for (const auto& [name, weight] : json.items()) decode(key, weight, weights.of_class[name]);
}

void decode(const std::string& key, const Json& json, auto& choice, const auto& names) {
  std::string name;
  decode(key, json, name);
  choice = value_named(names, name, key);
}

/// `known` has every key that there is.
void refuse_unknown_keys(const Json& json, const Json& known, const std::string& prefix = "") {
  for (const auto& [key, value] : json.items()) {
    if (!known.contains(key)) {
      std::string choices;
      for (const auto& entry : known.items()) choices.append(choices.empty() ? "" : ", ").append(entry.key());
      throw Error(fmt::format("unknown key '{}{}' (choose from {})", prefix, key, choices));
    }
    if (known[key].is_object()) {
      expect(value.is_object(), key, value, "an object");
      refuse_unknown_keys(value, known[key], key + ".");
    }
  }
}

/// Also refuses what the parser would let by: a repeated key, which would silently win, and nesting deep
/// enough to exhaust the stack of whatever walks it.
Json parse(std::string_view text) {
  constexpr int deepest = 8;
  std::vector<std::set<std::string>> open_objects;
  const auto inspect = [&](int depth, Json::parse_event_t event, const Json& item) {
    if (depth > deepest) throw Error("the JSON is nested more deeply than any recipe");
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key && !open_objects.back().insert(item.get<std::string>()).second) {
      throw Error(fmt::format("the key '{}' is given twice", item.get<std::string>()));
    }
    return true;
  };
  try {
    return Json::parse(text, inspect);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.kind.number] cause"
    throw Error(fmt::format("not valid JSON:{}", what.substr(what.find(']') + 1, 200)));
  }
}

void overwrite(const Json& json, Recipe& recipe) {
  refuse_unknown_keys(json, encode_settings(Recipe{}));
  visit_settings(recipe, [&](const std::string& key, auto&... setting) {
    if (const auto pointer = pointer_to(key); json.contains(pointer)) decode(key, json[pointer], setting...);
  });
}

}  // namespace

Recipe Recipe::from_json(std::string_view text) {
  Json json = parse(text);
  if (!json.is_object()) throw Error("a recipe must be a JSON object");
  check_json_format(
      json, {.description = "a recipe", .newest_version = newest_recipe_version, .version_optional = true});
  Recipe recipe;
  if (json.contains("preset")) {
    std::string name;
    decode("preset", json["preset"], name);
    recipe = preset(name);
    recipe.name = Recipe{}.name;
    json.erase("preset");
  }
  overwrite(json, recipe);
  recipe.validate();
  return recipe;
}

Recipe Recipe::load(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  return naming(file.string(), [&] { return from_json(text); });
}

std::string Recipe::to_json() const { return dump(encode_settings(*this, version_needed(*this)), 2); }

void set_key(Recipe& recipe, std::string_view key, std::string_view value) {
  const Json known = encode_settings(Recipe{});
  std::string plain(key);
  std::ranges::replace_if(
      plain, [](char c) { return c == '~' || c == '/'; }, '?');  // they are a pointer's syntax
  const Json::json_pointer pointer = pointer_to(plain);
  if (key == "format_version") throw Error("'format_version' is no setting");
  std::string text(value);
  if (known.contains(pointer) && known[pointer].is_array() && !text.starts_with('['))
    text = fmt::format("[{}]", text);
  Json json = key != "name" && Json::accept(text) ? parse(text) : Json(value);
  for (Json::json_pointer rest = pointer; !rest.empty(); rest.pop_back())
    json = Json::object({{rest.back(), json}});
  overwrite(json, recipe);
}

std::vector<std::pair<std::string, std::string>> settings_of(const Recipe& recipe) {
  std::vector<std::pair<std::string, std::string>> settings;
  visit_settings(recipe, [&](const std::string& key, const auto&... setting) {
    settings.emplace_back(key, dump(encode(setting...)));
  });
  return settings;
}

std::string first_difference(const Recipe& before, const Recipe& now) {
  const Json old_settings = encode_settings(before);
  std::string difference;
  visit_settings(now, [&](const std::string& key, const auto&... setting) {
    const std::string was = dump(old_settings[pointer_to(key)]);
    const std::string is = dump(encode(setting...));
    if (difference.empty() && was != is) difference = fmt::format("'{}' was {} and is now {}", key, was, is);
  });
  return difference;
}

}  // namespace perceptile
