// Categories, gaps, regression, and what a run validates on.
#include <algorithm>
#include <cmath>
#include <vector>

#include "perceptile/run.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "support/scratch.hpp"
#include "train/regression_checks.hpp"
#include "train/tables.hpp"
#include "train/toy.hpp"

namespace perceptile::test {
namespace {

Device one_thread() { return Device::cpu(1); }

Model untrained(const Dataset& data) {
  Recipe recipe = table_recipe();
  recipe.epochs = 0;
  return Trainer(recipe, one_thread()).fit(data);
}

}  // namespace

TEST_CASE("categories are matched by name and a gap gets the mean and a mark") {
  Split rows{1, 2, std::vector<float>{0, 1, 1, 3, 1, NAN, NAN, 5}, {0, 1, 0, 1}, {"tint", "mass"}};
  rows.columns = {{.categories = {"red", "blue"}}, {}};
  const Scratch scratch;
  untrained({"rows", {"a", "b"}, rows, {}}).save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  CHECK(model.features()[0].categories == std::vector<std::string>{"blue", "red"});

  Split other{1, 2, std::vector<float>{3, 0, NAN, 1, 3, NAN}, {0, 0, 0}, {"mass", "tint"}};
  other.columns = {{}, {.categories = {"green", "red"}}};
  // blue, red, no tint, the mass, no mass
  CHECK(model.inputs_for(other) == std::vector<float>{0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0});

  other.columns[0].categories = {"light", "heavy"};
  CHECK_THROWS_WITH(model.inputs_for(other), mentions("numbers as 'mass'"));
  other.columns[0] = {};
  std::get<std::vector<float>>(other.pixels)[1] = 2;
  CHECK_THROWS_WITH(model.inputs_for(other), mentions("not the index"));
}

TEST_CASE("timestamps one second apart stay apart") {
  Split rows{1, 1, std::vector<float>{0, 2}, {0, 1}, {"time"}};
  rows.columns = {{.origin = 1.7e9}};
  const Scratch scratch;
  untrained({"rows", {"a", "b"}, rows, {}}).save(scratch / "model");
  rows.columns[0].origin += 3;
  CHECK(Model::load(scratch / "model").inputs_for(rows) == std::vector<float>{2, 4});
}

TEST_CASE("each engine of the CPU learns a regression") {
  for (const Engine engine : {Engine::step, Engine::sweep}) check_regression(one_thread(), engine);
}

TEST_CASE("a saved regression predicts in the targets' units") {
  const Dataset data = house_data();
  const Scratch scratch;
  Trainer(table_recipe(), one_thread()).fit(data).save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  Split house = houses(1, 1);
  house.pixels = std::vector<float>{1, 1, 0};
  const std::vector<double> values = model.values(model.inputs_for(house));
  CHECK(values[0] == Approx(5700).margin(30));
  CHECK(values[1] == Approx(38).margin(0.5));
  CHECK(Committee(model).values(house, one_thread())[0] == Approx(values[0]));
  CHECK_THROWS_WITH(model.predict(model.inputs_for(house)), mentions("no classes"));

  Dataset swapped = data;
  std::swap(swapped.target_names[0], swapped.target_names[1]);
  CHECK_THROWS_WITH(evaluate(model, swapped, one_thread()), mentions("targets are price, age"));
}

TEST_CASE("the scores of a known net are the textbook's") {
  const InputMapping plain{.height = 1, .width = 2, .scale = 1, .offset = 0};
  const Model model({.widths = {2, 2}, .loss = Loss::cross_entropy}, {1, 0, 0, 1, 0, 0}, plain, {"a", "b"});
  const float odds = std::log(3.0F);
  const Split rows{1, 2, std::vector<float>{odds, 0, odds, 0, odds, 0, 0, odds}, {0, 0, 1, 1}, {"", ""}};
  const Evaluation scores = evaluate(model, {"rows", {"a", "b"}, rows, {}}, one_thread());
  CHECK(scores.log_loss == Approx(-(3 * std::log(0.75) + std::log(0.25)) / 4));
  CHECK(scores.classes[0].recall() == 1);
  CHECK(scores.classes[0].precision() == 2.0 / 3);
  CHECK(scores.classes[1].recall() == 0.5);
  CHECK(scores.beats_guessing());
  CHECK(Committee(model).probabilities(rows, one_thread())[6] == Approx(0.25));
}

TEST_CASE("balanced class weights find the rare class") {
  const Dataset data = overlapping_data(2000, 20);
  Recipe recipe = table_recipe();
  recipe.epochs = 8;
  const auto recall = [&] {
    return evaluate(Trainer(recipe, one_thread()).fit(data), data, one_thread()).classes[1].recall();
  };
  CHECK(recall() < 0.3);
  recipe.class_weights.balanced = true;
  CHECK(recall() > 0.65);  // 0.77 at the best threshold
  recipe.class_weights = {.of_class = {{"rare", 19}}};
  CHECK(recall() > 0.65);
  CHECK(Recipe::from_json(recipe.to_json()) == recipe);
  recipe.class_weights = {.of_class = {{"raer", 19}}};
  CHECK_THROWS_WITH(recall(), mentions("no class 'raer'"));
}

TEST_CASE("a run stops when its patience is spent and does so after a resume too") {
  Dataset data = overlapping_data(300, 2);
  data.validation = overlapping(100, 2, 3);
  Recipe recipe = table_recipe();
  recipe.epochs = 500;
  recipe.patience = 6;
  const Scratch scratch;
  Run whole(Trainer(recipe, one_thread()), data, {.folder = scratch / "whole"});
  const Model model = whole.fit();
  CHECK(whole.finished());
  CHECK(whole.history().size() < 100);
  CHECK(whole.validation_count() == 100);
  CHECK(is_finished(recipe, Run::read_history(scratch / "whole")));
  CHECK(best_epoch(whole.history())->validation_loss == Approx(whole.validate().log_loss).epsilon(1e-4));
  {
    Run first(Trainer(recipe, one_thread()), data, {.folder = scratch / "parts"});
    first.fit([&](const EpochStats& stats) {
      if (stats.epoch + 2 == std::ssize(whole.history())) first.request_stop();
    });
  }
  {
    Run second(Trainer(recipe, one_thread()), data, {.folder = scratch / "parts", .resume = true});
    CHECK(weights_of(second.fit()) == weights_of(model));
    CHECK(second.history().size() == whole.history().size());
  }
  data.validation = overlapping(100, 2, 4);
  CHECK_THROWS_WITH(Run(Trainer(recipe, one_thread()), data, {.folder = scratch / "parts", .resume = true}),
                    mentions("--validation"));
}

TEST_CASE("a new head keeps the hidden layers and the pipeline") {
  Dataset data = toy_data();
  data.format = {
      .height = 4, .width = 4, .range = InkLevels{16, 0}, .transposed = true, .framing = Framing{}};
  const Model first = Trainer(toy_recipe(), one_thread()).fit(data);
  CHECK(first.format() == data.format);

  data.class_names = {"x", "y", "z", "unused"};
  data.format.framing->kind = Framing::Kind::whole;
  const Model start = with_new_head(first, data);
  const std::size_t hidden = first.network().weight_offset(1);
  CHECK(std::ranges::equal(start.parameters().first(hidden), first.parameters().first(hidden)));
  const Scratch scratch;
  Trainer(toy_recipe(), one_thread(), start).fit(data).save(scratch / "model");
  const Model tuned = Model::load(scratch / "model");
  CHECK(tuned.class_names() == data.class_names);
  CHECK(tuned.format() == first.format());
}

TEST_CASE("the data picks its recipe") {
  const auto images = [](int side, std::vector<std::string> classes) {
    return Dataset{
        "images", std::move(classes), {side, side, std::vector<std::uint8_t>(2 * side * side), {0, 1}}, {}};
  };
  CHECK(Recipe::for_data(images(16, {"3", "8"})) == Recipe::preset("quick"));
  const Recipe shoes = Recipe::for_data(images(40, {"boot", "shoe"}));
  CHECK((shoes.name == "pictures" && !shoes.deformation.enabled && shoes.input.width == 40));
  const Recipe tiny = Recipe::for_data(images(8, {"3", "8"}));
  CHECK((tiny.name == "table" && !tiny.deformation.enabled && tiny.input.width == 8));

  const Recipe large = Recipe::for_data(overlapping_data(6000, 2));
  CHECK((large.holdout.count == 600 && large.patience > 0));
}

TEST_CASE("a small table's trial stops when it overfits, and waits out a plateau") {
  const auto table = [](int rows, unsigned seed, bool has_signal) {
    constexpr int columns = 12;
    const std::vector<float> cells = random_values(std::size_t{columns} * rows, seed);
    std::vector<std::int32_t> labels = random_labels(rows, 2, seed + 1);
    for (std::size_t row = 0; has_signal && row < labels.size(); ++row)
      labels[row] = cells[row * columns] * cells[row * columns + 1] * cells[row * columns + 2] > 0 ? 1 : 0;
    return Split{1, columns, cells, labels, std::vector<std::string>(columns)};
  };
  const Recipe for_noise = Recipe::for_data({"noise", {"a", "b"}, table(600, 1, false), {}});
  CHECK((for_noise.epochs == 10 && for_noise.holdout.count == 0 && for_noise.patience == 0));

  // No feature says anything alone, nor do any two.
  const Dataset parity{"parity", {"a", "b"}, table(2000, 1, true), table(1000, 3, true)};
  const Model model = Trainer(Recipe::for_data(parity), Device::cpu()).fit(parity);
  CHECK(evaluate(model, parity, Device::cpu()).errors <= 200);
}

TEST_CASE("a recipe file starts from a preset") {
  Recipe expected = Recipe::preset("fast");
  expected.name = "custom";
  expected.optimizer.beta2 = 0.5F;
  CHECK(Recipe::from_json(R"({"preset": "fast", "optimizer": {"beta2": 0.5}})") == expected);
  CHECK_THROWS_WITH(Recipe::from_json(R"({"preset": "fats"})"), mentions("unknown recipe 'fats'"));
}

}  // namespace perceptile::test
