// What a run is made from: its recipe, schedule, initial weights and device.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "perceptile/perceptile.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "train/initial_net.hpp"
#include "train/recipe_json.hpp"
#include "train/schedule.hpp"

namespace perceptile::test {
namespace {

std::vector<float> run_rates(const Recipe& recipe, int samples) {
  std::vector<float> all;
  for (int epoch = 0; epoch < recipe.epochs; ++epoch) {
    for (const float rate : learning_rates(recipe, samples, epoch, 0, samples)) all.push_back(rate);
  }
  return all;
}

TEST_CASE("the paper's presets have the paper's parameter counts") {
  const auto [name, count] = GENERATE(table<std::string, std::size_t>({{"paper-1", 1'347'510},
                                                                       {"paper-2", 3'269'510},
                                                                       {"paper-3", 6'692'010},
                                                                       {"paper-4", 12'115'010},
                                                                       {"paper-5", 8'860'010}}));
  const Recipe recipe = Recipe::preset(name);
  CHECK(network_of(recipe, 10).parameter_count() == count);
  CHECK(recipe.online());
}

TEST_CASE("each preset carries the name of its file") {
  REQUIRE(Recipe::preset_names().size() == 11);
  for (const std::string& name : Recipe::preset_names()) CHECK(Recipe::preset(name).name == name);
  CHECK_THROWS_WITH(Recipe::preset("paper-6"), mentions("'paper-6'") && mentions("paper-5, pictures, quick"));
}

TEST_CASE("the preset online is plain SGD after every sample") { CHECK(Recipe::preset("online").online()); }

TEST_CASE("fast shifts and scales the paper's input range") {
  const InputMapping input = Recipe::preset("fast").input;
  CHECK(std::abs(input.offset - (-1 + 0.75) * 1.7) <= 1e-6);
  CHECK(std::abs(input.scale + input.offset - (1 + 0.75) * 1.7) <= 1e-6);
}

TEST_CASE("every setting survives being written and read") {
  const Recipe recipe{.name = "a \"name\"",
                      .layers = {7, 1, 3},
                      .activation = Activation::relu,
                      .loss = Loss::cross_entropy,
                      .label_smoothing = 1.0F / 3,
                      .input = {5, 6, -0.1F, 1e-20F, 1, true, 3, Interpolation::bicubic},
                      .initialization = {Initialization::Kind::fan_in, 0.3F},
                      .deformation = {false, {1, 2}, {3, 4}, {5, 6}, 7, 8, 9, 10, 0.11F, 0.12F, 0.13F},
                      .optimizer = {Optimizer::Kind::sgd, 0.1F, 0.2F, 0.3F, 0.4F, 0.5F},
                      .rate = {1.0 / 7, 0, Schedule::Decay::linear, 0.2},
                      .epochs = 12,
                      .batch = 13,
                      .shuffle = false,
                      .seed = std::numeric_limits<std::uint64_t>::max(),
                      .engine = Engine::batch,
                      .precision = Precision::fp16,
                      .sweep_tolerance = 0.002F,
                      .holdout = {14, 15},
                      .weight_averaging = 0.16};
  CHECK(Recipe::from_json(recipe.to_json()) == recipe);
  CHECK(Recipe::from_json("{}") == Recipe{});
  CHECK_THAT(Recipe{}.to_json(), mentions("\"range\": 0.05\n"));
}

TEST_CASE("only a recipe that needs format version 2 is written in it") {
  const char* setting = GENERATE(R"({"input": {"padding": 1}})", R"({"input": {"deskew": true}})",
                                 R"({"input": {"ink_width": 1}})", R"({"holdout": {"count": 1}})",
                                 R"({"weight_averaging": 0.5})", R"({"deformation": {"contrast": 1}})",
                                 R"({"deformation": {"noise": 0.1}})");
  CHECK_THAT(Recipe::from_json(setting).to_json(), mentions("\"format_version\": 2"));
  CHECK_THAT(Recipe{}.to_json(), mentions("\"format_version\": 1") && !mentions("holdout"));
}

TEST_CASE("a recipe of format version 3 loads and only a bicubic one is written in it") {
  Recipe recipe = Recipe::load(PERCEPTILE_FIXTURES "/recipe-v3.json");
  CHECK(recipe.input.interpolation == Interpolation::bicubic);
  CHECK_THAT(recipe.to_json(), mentions("\"format_version\": 3"));
  recipe.input.interpolation = Interpolation::bilinear;
  CHECK_THAT(recipe.to_json(), mentions("\"format_version\": 1") && !mentions("interpolation"));
}

TEST_CASE("a bad recipe is refused with the key and the cause") {
  const auto [json, cause] = GENERATE(table<std::string, std::string>({
      {R"({"epoch": 3})", "unknown key 'epoch'"},
      {R"({"rate": {"frist": 1}})", "unknown key 'rate.frist' (choose from first, last, decay, warmup)"},
      {R"({"rate.first": 1})", "unknown key 'rate.first'"},
      {R"({"epochs": 3, "epochs": 4})", "'epochs' is given twice"},
      {R"({"format_version": 4, "new": 1})", "its format_version is 4"},
      {R"({"input": {"interpolation": "cubic"}})",
       "unknown input.interpolation 'cubic' (choose from bilinear"},
      {R"({"input": {"padding": 29}})", "'input.padding' must be from 0 to 28"},
      {R"({"input": {"padding": 1, "ink_width": 29}})", "'input.ink_width' must be from 0 to 28"},
      {R"({"holdout": {"count": -1}})", "'holdout.count' must be at least 0"},
      {R"({"holdout": {"count": 5, "fold": 0}})", "'holdout.fold' must be at least 1"},
      {R"({"holdout": {"fold": 2}})", "'holdout.fold' needs a 'holdout.count'"},
      {R"({"weight_averaging": 1.5})", "'weight_averaging' must be from 0 to 1"},
      {R"({"rate": 0.1})", "'rate' must be an object"},
      {R"({"epochs": 2.5})", "'epochs' must be a whole number"},
      {R"({"epochs": -1})", "'epochs' must be at least 0"},
      {R"({"epochs": 4294967297})", "'epochs' must be from 0 to 2147483647"},
      {R"({"seed": -1})", "'seed' must be from 0"},
      {R"({"batch": 0})", "'batch' must be at least 1"},
      {R"({"shuffle": 1})", "'shuffle' must be true or false"},
      {R"({"layers": [10, 0]})", "'layers' must be widths of at least 1"},
      {R"({"loss": "hinge"})", "unknown loss 'hinge'"},
      {R"({"label_smoothing": 1})", "'label_smoothing' must be at least 0 and below 1"},
      {R"({"input": {"scale": 1e60}})", "'input.scale' must be within fp32's range"},
      {R"({"input": {"height": 70000, "width": 70000}})", "'input.height' times 'input.width'"},
      {R"({"deformation": {"sigma": [6, 5]}})", "'deformation.sigma' must give its lower bound first"},
      {R"({"deformation": {"sigma": 5}})", "'deformation.sigma' must be a list of two numbers"},
      {R"({"deformation": {"gamma": [0, 100]}})", "'deformation.gamma' must be from 0 to 90"},
      {R"({"rate": {"last": 0}})", "'rate.last' must be above 0"},
      {R"({"optimizer": {"kind": "adamw", "momentum": 0.9}})", "'optimizer.momentum' belongs to sgd"},
      {R"({"engine": "sweep", "batch": 2})", "'sweep' needs on-line SGD"},
      {R"({"engine": "resident", "optimizer": {"weight_decay": 0.1}})", "'resident' has no weight decay"},
      {R"({"engine": "sweep", "optimizer": {"weight_decay": 2000}})", "'sweep' needs the rate times"},
      {R"([1])", "must be a JSON object"},
      {R"({"epochs": })", "not valid JSON"},
      {std::string(100'000, '['), "nested"},
  }));
  CHECK_THROWS_WITH(Recipe::from_json(json), mentions(cause));
}

TEST_CASE("a setting that is NaN is refused") {
  Recipe recipe;
  recipe.rate.first = std::nan("");
  CHECK_THROWS_WITH(recipe.validate(), mentions("'rate.first'"));
}

TEST_CASE("the first difference between two recipes is named") {
  Recipe other;
  CHECK(first_difference({}, other).empty());
  other.deformation.enabled = false;
  other.seed = 2;
  CHECK(first_difference({}, other) == "'deformation.enabled' was true and is now false");
}

TEST_CASE("the paper's schedule falls by 0.997 an epoch") {
  const std::vector<float> rates = run_rates(Recipe::preset("paper-4"), 60'000);
  REQUIRE(rates.size() == 2300);
  for (const int epoch : {0, 1, 1000, 2299}) {
    CHECK(std::abs(rates[epoch] / (1e-3 * std::pow(0.997, epoch)) - 1) <= 1e-3);
  }
}

TEST_CASE("a geometric schedule stretches to the epochs") {
  Recipe recipe = Recipe::preset("paper-1");
  recipe.epochs = 4;
  CHECK(run_rates(recipe, 10) == std::vector{1e-3F, 1e-4F, 1e-5F, 1e-6F});
  recipe.epochs = 1;
  CHECK(run_rates(recipe, 10) == std::vector{1e-3F});
}

TEST_CASE("mini-batches warm up and then fall step by step") {
  Recipe recipe;
  recipe.epochs = 2;
  recipe.batch = 4;
  recipe.rate = {.first = 1, .last = 0, .decay = Schedule::Decay::linear, .warmup = 1.0 / 3};
  CHECK(run_rates(recipe, 9) == std::vector<float>{0.5, 1, 1, 0.75, 0.5, 0.25});
  CHECK(learning_rates(recipe, 9, 1, 4, 5) == std::vector<float>{0.5, 0.25});
}

TEST_CASE("initial weights fill their range evenly") {
  const Network net{{400, 100, 300}};
  const auto kind = GENERATE(Initialization::Kind::uniform, Initialization::Kind::fan_in);
  const std::vector<float> weights = initial_weights(net, {kind, 0.25F}, 1);
  for (int layer = 0; layer < net.layers(); ++layer) {
    const double range = kind == Initialization::Kind::uniform ? 0.25 : 1 / std::sqrt(net.inputs(layer));
    const std::vector<double> values(&weights[net.weight_offset(layer)],
                                     weights.data() + net.weight_offset(layer + 1));
    const auto count = static_cast<double>(values.size());
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
    // Five standard errors of each.
    CHECK(std::abs(mean) <= 5 * range / std::sqrt(3 * count));
    CHECK(std::abs(3 * square / (range * range) - 1) <= 5 * std::sqrt(0.8 / count));
    CHECK(max_error(values, std::vector<double>(values.size())) <= static_cast<float>(range));
  }
  CHECK(weights[0] / weights[1] != weights[net.weight_offset(1)] / weights[net.weight_offset(1) + 1]);
  CHECK(weights != initial_weights(net, {kind, 0.25F}, 2));
}

TEST_CASE("devices are read by name") {
  CHECK(Device::parse("cpu").name() == "cpu");
  CHECK(Device::parse("cpu").threads() >= 1);
  CHECK(Device::parse("auto").name() == Device::best().name());
  CHECK_THAT(Device::cpu(3).description(), mentions("3 threads"));
  CHECK_THROWS_WITH(Device::parse("cuda:999"), mentions("cannot use cuda:999"));
  CHECK_THROWS_WITH(Device::parse("cuda:-1"), mentions("numbered from 0"));
  for (const char* name : {"gpu", "cuda:", "cuda:1x", ""}) {
    CHECK_THROWS_WITH(Device::parse(name), mentions("unknown device"));
  }
}

}  // namespace
}  // namespace perceptile::test
