#include <cblas.h>

#include <cstddef>
#include <span>
#include <vector>

#include "embed/together.hpp"
#include "perceptile/perceptile.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "train/toy.hpp"

namespace perceptile::test {
namespace {

/// Wide enough that OpenBLAS would share a product among its threads, if it were let.
Recipe wide_recipe(Engine engine, int batch, int seed) {
  Recipe recipe = batch == 1 ? toy_recipe() : toy_batch_recipe();
  recipe.layers = {96, 96};
  recipe.engine = engine;
  recipe.batch = batch;
  recipe.seed = seed;
  recipe.epochs = 2;
  return recipe;
}

std::vector<float> fitted(const Recipe& recipe, const Dataset& data, int threads) {
  Trainer trainer(recipe, Device::cpu(threads));
  trainer.fit(data);
  return weights_of(trainer.model());
}

TEST_CASE("many threads predict with one model what one thread does") {
  constexpr int threads = 8;
  constexpr std::size_t inputs = 40;
  const Model model = Trainer(wide_recipe(Engine::step, 1, 1), Device::cpu(1), inputs, 7).model();
  // Each has rows of its own, so that anything shared would show.
  const auto answers = [&](int thread) {
    std::vector<float> all;
    for (int call = 0; call < 20; ++call) {
      const std::vector<float> rows = random_values(inputs * (1 + call), 100 * thread + call);
      for (const float score : model.scores(rows)) all.push_back(score);
      for (const int label : model.predict(rows)) all.push_back(static_cast<float>(label));
    }
    return all;
  };
  const auto results = together(threads, answers);
  for (int thread = 0; thread < threads; ++thread) CHECK(same_bits(results[thread], answers(thread)));
  CHECK_FALSE(same_bits(results[0], results[1]));
}

TEST_CASE("trainers that run at once end with the bits that they have alone") {
  const int threads = GENERATE(1, 2);
  const Dataset data = toy_data();
  const std::vector<Recipe> recipes{wide_recipe(Engine::step, 1, 1), wide_recipe(Engine::sweep, 1, 2),
                                    wide_recipe(Engine::step, 256, 3), wide_recipe(Engine::step, 100, 4)};
  const auto train = [&](int index) { return fitted(recipes[index], data, threads); };

  // Neither may the program's own setting change the bits, nor the trainers leave it changed.
  const int before = openblas_get_num_threads();
  openblas_set_num_threads(3);
  const int asked = openblas_get_num_threads();
  const auto results = together(static_cast<int>(recipes.size()), train);
  CHECK(openblas_get_num_threads() == asked);

  openblas_set_num_threads(1);
  for (int index = 0; index < std::ssize(recipes); ++index) CHECK(same_bits(results[index], train(index)));
  openblas_set_num_threads(before);
}

TEST_CASE("trainers that take turns on one thread end with the bits that they have alone") {
  const Dataset data = toy_data();
  const Recipe online = toy_recipe();
  const Recipe batched = toy_batch_recipe();
  Trainer first(online, Device::cpu(1));
  Trainer second(batched, Device::cpu(2));
  first.fit(data, [&](const EpochStats&) { second.train_epoch(data); });
  CHECK(same_bits(weights_of(first.model()), fitted(online, data, 1)));
  CHECK(same_bits(weights_of(second.model()), fitted(batched, data, 2)));
}

TEST_CASE("a trainer that stops or diverges leaves another as it was") {
  const Dataset data = toy_data();
  Recipe wild = toy_batch_recipe();
  wild.activation = Activation::relu;
  wild.optimizer = {};
  wild.rate = {.first = 1e30, .last = 1e30};
  Trainer stopped(toy_recipe(), Device::cpu(1));
  Trainer steady(toy_batch_recipe(), Device::cpu(1));
  steady.fit(data, [&](const EpochStats&) {
    stopped.request_stop();
    CHECK_THROWS_AS(fitted(wild, data, 1), Diverged);
  });
  CHECK(same_bits(weights_of(steady.model()), fitted(toy_batch_recipe(), data, 1)));
}

}  // namespace
}  // namespace perceptile::test
