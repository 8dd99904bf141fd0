#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "model/features.hpp"
#include "perceptile/perceptile.hpp"
#include "reference/backprop.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "toy.hpp"
#include "train/evaluation.hpp"
#include "train/holdout.hpp"
#include "train/initial_net.hpp"
#include "train/schedule.hpp"

namespace perceptile::test {
namespace {

Device device() { return Device::cpu(1); }

std::vector<float> mapped_inputs(const Split& split) {
  std::vector<float> inputs;
  for (const float pixel : std::get<std::vector<std::uint8_t>>(split.pixels))
    inputs.push_back(pixel / 127.5F - 1);
  return inputs;
}

Model initial_model(Recipe recipe, const Dataset& data) {
  recipe.epochs = 0;
  return Trainer(recipe, device()).fit(data);
}

/// The whole run in double, one step after another, with no slices. Returns the last epoch's mean loss.
double train_by_reference(const Network& net, const Recipe& recipe, const Split& split,
                          std::span<double> weights) {
  const std::vector<double> inputs = widened(mapped_inputs(split));
  const std::size_t count = split.count();
  std::vector<double> moments(2 * weights.size());
  std::int64_t step = 0;
  double loss = 0;
  for (int epoch = 0; epoch < recipe.epochs; ++epoch) {
    const std::vector<float> rates =
        learning_rates(recipe, std::ssize(split.labels), epoch, 0, std::ssize(split.labels));
    loss = 0;
    for (std::size_t first = 0; first < count; first += recipe.batch) {
      const std::size_t rows = std::min<std::size_t>(recipe.batch, count - first);
      loss += reference::train_batch<double>(
          net, recipe, weights, moments, std::span(inputs).subspan(first * net.inputs(), rows * net.inputs()),
          &split.labels[first], rates[recipe.online() ? 0 : first / recipe.batch], ++step);
    }
  }
  return loss / static_cast<double>(count);
}

TEST_CASE("a whole run follows the reference loops") {
  Recipe recipe = GENERATE(toy_recipe(), toy_batch_recipe());
  recipe.deformation.enabled = false;
  recipe.shuffle = false;
  recipe.engine = Engine::step;
  const Dataset data = toy_data();
  const Model start = initial_model(recipe, data);
  std::vector<double> expected = widened(start.parameters());
  const double expected_loss = train_by_reference(start.network(), recipe, data.train, expected);

  Trainer trainer(recipe, device());
  EpochStats last;
  trainer.fit(data, [&](const EpochStats& stats) { last = stats; });
  CHECK(max_error(weights_of(trainer.model()), expected) <= 1e-4);
  CHECK(std::abs(last.train_loss - expected_loss) <= 1e-5);
  CHECK(last.epoch == recipe.epochs);
}

TEST_CASE("fit returns the latest of the epochs that validate best") {
  Recipe recipe = toy_recipe();
  recipe.rate = {.first = 0.001, .last = 2};  // rising, so that the last epochs spoil the net
  recipe.epochs = 8;
  Dataset data = toy_data();
  data.test.reset();
  Trainer trainer(recipe, device());
  std::int64_t fewest = std::ssize(data.train.labels);
  std::vector<float> expected;
  const Model best = trainer.fit(data, [&](const EpochStats& stats) {
    CHECK(stats.validation_errors == evaluate(trainer.model(), data, device()).errors);
    CHECK(stats.best == (stats.validation_errors <= fewest));
    fewest = std::min(fewest, stats.validation_errors);
    if (stats.validation_errors == fewest) expected = weights_of(trainer.model());
  });
  CHECK(weights_of(best) == expected);
  CHECK(weights_of(best) != weights_of(trainer.model()));
}

TEST_CASE("a tie in validation goes to the later epoch") {
  Recipe recipe = toy_recipe();
  recipe.rate = {.first = 1e-7, .last = 1e-7};
  recipe.initialization.range = 1;
  const Dataset data = toy_data();
  Trainer trainer(recipe, device());
  const EpochStats first = trainer.train_epoch(data);
  const std::vector<float> earlier = weights_of(trainer.model());
  REQUIRE(trainer.train_epoch(data).validation_errors == first.validation_errors);
  CHECK(weights_of(trainer.best_model()) != earlier);
}

TEST_CASE("stopping and going on gives the bits of an unbroken fit") {
  const Recipe recipe = GENERATE(toy_recipe(), toy_batch_recipe());
  const Dataset data = toy_data();
  Trainer unbroken(recipe, device());
  unbroken.fit(data);

  Trainer broken(recipe, device());
  int epochs = 0;
  broken.fit(data, [&](const EpochStats& stats) {
    epochs = stats.epoch;
    if (stats.epoch == 2) broken.request_stop();
  });
  CHECK(epochs == 2);
  CHECK(broken.train_epoch(data).epoch == 3);
  broken.fit(data);
  CHECK(weights_of(broken.model()) == weights_of(unbroken.model()));
  CHECK_THROWS_WITH(broken.train_epoch(data), mentions("all 4 epochs"));
}

TEST_CASE("a trainer that starts from a model takes its net and weights") {
  const Dataset data = toy_data();
  const Model start = Trainer(toy_recipe(), device()).fit(data);
  Recipe other = Recipe::preset("quick");
  other.activation = Activation::relu;
  other.epochs = 0;
  const Model copy = Trainer(other, device(), start).fit(data);
  CHECK(copy.network() == start.network());
  CHECK(copy.input() == start.input());
  CHECK(weights_of(copy) == weights_of(start));
  CHECK(Recipe::from_json(copy.recipe_json()).layers == toy_recipe().layers);
}

TEST_CASE("step is on-line SGD on vectors of any width") {
  Recipe recipe = toy_recipe();
  recipe.engine = Engine::step;
  Trainer trainer(recipe, device(), 7, 4);
  const Model start = trainer.model();
  const std::vector<float> inputs = random_values(350, 1);
  const std::vector<std::int32_t> labels = random_labels(50, 4, 2);
  std::vector<double> expected = widened(start.parameters());
  const auto loss =
      reference::train_online<double>(start.network(), expected, widened(inputs), labels, {0.125});

  CHECK(std::abs(trainer.step(inputs, labels, 0.125F).loss - loss / 50) <= 1e-5);
  CHECK(max_error(weights_of(trainer.model()), expected) <= 1e-5);
}

TEST_CASE("step refuses bad rows and leaves the weights alone") {
  Trainer trainer(toy_recipe(), device(), 2, 2);
  const std::vector<float> before = weights_of(trainer.model());
  using Inputs = std::vector<float>;
  using Labels = std::vector<std::int32_t>;
  CHECK_THROWS_WITH(trainer.step(Inputs{1, 2, 3}, Labels{0}, 0.1F), mentions("need 2 values, not 3"));
  CHECK_THROWS_WITH(trainer.step(Inputs{1, 2}, Labels{2}, 0.1F), mentions("the label 2"));
  CHECK_THROWS_WITH(trainer.step(Inputs{1, NAN}, Labels{0}, 0.1F), mentions("not finite"));
  CHECK_THROWS_WITH(trainer.step(Inputs{1, 2}, Labels{0}, -1), mentions("the rate"));
  CHECK(weights_of(trainer.model()) == before);
  CHECK_THROWS_WITH(Trainer(toy_recipe(), device()).step({}, {}, 0.1F), mentions("no net yet"));
}

TEST_CASE("a run that overflows throws Diverged and keeps its best model") {
  Recipe recipe = toy_recipe();
  recipe.activation = Activation::relu;
  recipe.loss = Loss::squared_error;
  recipe.rate = {.first = 0.01, .last = 1e20};
  const Dataset data = toy_data();
  Trainer trainer(recipe, device());
  trainer.train_epoch(data);
  const std::vector<float> sound = weights_of(trainer.model());
  CHECK_THROWS_AS(trainer.fit(data), Diverged);
  CHECK(weights_of(trainer.best_model()) == sound);
}

TEST_CASE("a net too large for memory is refused before it is allocated") {
  Recipe recipe = toy_recipe();
  recipe.layers = {2'000'000'000, 2'000'000'000, 2'000'000'000};
  CHECK_THROWS_WITH(Trainer(recipe, device()).fit(toy_data()), mentions("cannot fit in memory"));
}

TEST_CASE("evaluation tabulates the model's predictions on the test split") {
  const Dataset data = toy_data();
  const Model model = Trainer(toy_recipe(), device()).fit(data);
  const Split test = data.test.value_or(Split{});
  const std::vector<std::int32_t> predictions = model.predict(mapped_inputs(test));
  std::vector<std::vector<std::int64_t>> confusion(3, std::vector<std::int64_t>(3));
  for (std::size_t i = 0; i < predictions.size(); ++i) ++confusion[test.labels[i]][predictions[i]];

  const Evaluation result = evaluate(model, data, device());
  CHECK(result.confusion == confusion);
  CHECK(result.count == 200);
  CHECK(result.errors == 200 - confusion[0][0] - confusion[1][1] - confusion[2][2]);
  CHECK(result.errors <= 40);  // guessing makes 133
}

TEST_CASE("classes are matched by name") {
  Dataset data = toy_data();
  data.test.reset();
  const Model model = Trainer(toy_recipe(), device()).fit(data);
  Dataset reversed = data;
  std::ranges::reverse(reversed.class_names);
  for (std::int32_t& label : reversed.train.labels) label = 2 - label;
  CHECK(evaluate(model, reversed, device()).confusion == evaluate(model, data, device()).confusion);

  reversed.class_names[0] = "bottom";
  CHECK_THROWS_WITH(evaluate(model, reversed, device()), mentions("'bottom'"));
  CHECK_THROWS_WITH(Trainer(toy_recipe(), device(), model).fit(reversed), mentions("'bottom'"));
}

TEST_CASE("of equal scores the first one wins") {
  const Model identity({.widths = {3, 3}}, {1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}, plain_input(3),
                       {"a", "b", "c"});
  const Dataset data{
      .name = "scores",
      .class_names = identity.class_names(),
      .train = {1, 3, std::vector<float>{1, 1, 0, 1, 1, 0, 0, 2, 1, 0, 2, 1}, {0, 1, 1, 2}, {"", "", ""}},
      .test = {}};
  CHECK(evaluate(identity, data, device()).confusion ==
        std::vector<std::vector<std::int64_t>>{{1, 0, 0}, {1, 1, 0}, {0, 1, 0}});
}

TEST_CASE("a holdout is validated on and not trained on") {
  const Dataset data = toy_data();
  Recipe recipe = toy_batch_recipe();
  const Holdout holdout{.count = 230, .fold = 5};
  const Dataset parts = hold_out(data, holdout);
  Trainer on_the_rest(recipe, Device::cpu(1));
  recipe.holdout = holdout;
  Trainer trainer(recipe, Device::cpu(1));
  for (int epoch = 0; epoch < recipe.epochs; ++epoch) {
    const EpochStats stats = trainer.train_epoch(data);
    CHECK(stats.train_loss == on_the_rest.train_epoch(parts).train_loss);
    CHECK(stats.validation_errors == evaluate(trainer.model(), parts, Device::cpu(1)).errors);
  }
  CHECK(weights_of(trainer.model()) == weights_of(on_the_rest.model()));
}

TEST_CASE("the folds part the samples and draw on all of a sorted file") {
  Dataset data{.name = "", .class_names = {}, .train = {1, 1, std::vector<float>(100), {}}, .test = {}};
  for (int i = 0; i < 100; ++i) data.train.labels.push_back(i);
  std::vector<std::int32_t> held;
  for (int fold = 1; fold <= 4; ++fold) {
    const Dataset parts = hold_out(data, {25, fold});
    const std::vector<std::int32_t> own = parts.test.value_or(Split{}).labels;
    REQUIRE(own.size() == 25);
    CHECK(own.back() - own.front() > 60);
    std::vector<std::int32_t> both;
    std::ranges::merge(own, parts.train.labels, std::back_inserter(both));
    CHECK(both == data.train.labels);
    held.insert(held.end(), own.begin(), own.end());
  }
  std::ranges::sort(held);
  CHECK(held == data.train.labels);
  CHECK_THROWS_WITH(hold_out(data, {30, 4}), mentions("100 samples make only 3 of 30"));
  CHECK_THROWS_WITH(hold_out(data, {100, 1}), mentions("leaves none"));
}

TEST_CASE("weight averaging gives the mean of the last epochs' weights") {
  const Dataset data = toy_data();
  Recipe recipe = toy_batch_recipe();
  Trainer plain(recipe, Device::cpu(1));
  std::vector<float> want(network_of(recipe, 3).parameter_count());
  plain.fit(data, [&](const EpochStats& stats) {
    const std::vector<float> weights = weights_of(plain.model());
    for (std::size_t i = 0; stats.epoch > 1 && i < want.size(); ++i) want[i] += weights[i] / 3;
  });
  recipe.weight_averaging = 0.75;
  CHECK(max_error(weights_of(Trainer(recipe, Device::cpu(1)).fit(data)), want) <= 1e-6);
  recipe.weight_averaging = 0.01;
  CHECK(weights_of(Trainer(recipe, Device::cpu(1)).fit(data)) == weights_of(plain.model()));
}

TEST_CASE("a net of as many inputs as the recipe's grid has pixels takes vectors until it trains on images") {
  const Dataset images = toy_data();
  Trainer trainer(toy_recipe(), Device::cpu(1), 16, 3);
  const Model untrained = trainer.model();
  CHECK(untrained.input_kind() == InputKind::vectors);
  const std::vector<float> row(16, -7);
  const Split table{
      .height = 1, .width = 16, .pixels = row, .labels = {0}, .feature_names = std::vector<std::string>(16)};
  CHECK(untrained.inputs_for(table) == row);

  const Dataset numbered{
      .name = "toy", .class_names = untrained.class_names(), .train = images.train, .test = {}};
  const Model trained = trainer.fit(numbered);
  CHECK(trained.input_kind() == InputKind::images);
  CHECK(weights_of(trained) == weights_of(Trainer(toy_recipe(), Device::cpu(1)).fit(numbered)));
  CHECK_THROWS_AS(trained.inputs_for(table), InputMismatch);
  CHECK_THROWS_AS(Trainer(toy_recipe(), Device::cpu(1), 15, 3).fit(numbered), InputMismatch);
}

}  // namespace
}  // namespace perceptile::test
