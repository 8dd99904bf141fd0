// Which engines are chosen, for cards that need not be there.
#include "engine/registry.hpp"

#include "support/catch.hpp"

namespace perceptile::test {
namespace {

constexpr gemm::Card h200{
    .multiprocessors = 132, .shared_bytes = 227 * 1024, .l2_bytes = 50 << 20, .path = gemm::Path::wgmma};
constexpr gemm::Card turing{.multiprocessors = 40, .shared_bytes = 64 * 1024, .l2_bytes = 4 << 20};

EngineChoice choice(const Recipe& recipe, std::optional<gemm::Card> card) {
  return choose_engines({.network = {{841, 1000, 500, 10}}, .recipe = recipe, .card = card, .kernels = {}});
}

TEST_CASE("auto takes the cheapest engine that can run the recipe") {
  Recipe recipe;
  CHECK(choice(recipe, h200).fallback->id == Engine::resident);
  CHECK(choice(recipe, h200).adaptive->id == Engine::sweep);
  CHECK(choice(recipe, turing).adaptive == nullptr);
  CHECK(choice(recipe, {}).fallback->id == Engine::step);
  CHECK(choice(recipe, {}).adaptive == nullptr);
  recipe.optimizer.weight_decay = 1e-4F;
  CHECK(choice(recipe, h200).fallback->id == Engine::step);
  recipe.batch = 64;
  CHECK(choice(recipe, h200).fallback->id == Engine::batch);
  CHECK(choice(recipe, h200).adaptive == nullptr);
  CHECK(choice(recipe, turing).fallback->id == Engine::step);
}

TEST_CASE("auto gives a narrow net to fused wherever that can serve it") {
  Recipe recipe;
  recipe.batch = 200;
  const auto chosen = [&](const std::vector<int>& widths, const gemm::Card& card) {
    return choose_engines({.network = {widths}, .recipe = recipe, .card = card, .kernels = {}}).fallback->id;
  };
  CHECK(chosen({30, 100, 10}, h200) == Engine::fused);
  CHECK(chosen({30, 100, 10}, turing) == Engine::step);
  CHECK(chosen({30, 129, 10}, h200) == Engine::batch);
  CHECK(chosen({30, 10}, h200) == Engine::batch);
  recipe.optimizer.clip_norm = 1;
  CHECK(chosen({30, 100, 10}, h200) == Engine::batch);
  recipe.optimizer.clip_norm = 0;
  recipe.engine = Engine::fused;
  CHECK_THROWS_WITH(chosen({30, 129, 10}, h200), mentions("at most 128 units"));
}

TEST_CASE("an engine that cannot run says why and names those that can") {
  Recipe recipe;
  recipe.engine = Engine::sweep;
  CHECK(choice(recipe, h200).adaptive == nullptr);
  CHECK_THROWS_WITH(choice(recipe, turing), mentions("8.0 or later; choose from auto, step, resident"));
  recipe.batch = 8;
  CHECK_THROWS_WITH(choice(recipe, h200), mentions("no momentum; choose from auto, step, batch"));
}

}  // namespace
}  // namespace perceptile::test
