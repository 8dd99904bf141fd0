// Predicts and then learns, one sample at a time, on a stream of vectors. Each sample is predicted before the
// net learns from it, so the errors are those on unseen data. Half-way the rule changes, and the net follows.
#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <perceptile/perceptile.hpp>
#include <random>

int main() try {
  using perceptile::on_host;
  perceptile::Recipe recipe;
  recipe.layers = {32};
  recipe.activation = perceptile::Activation::relu;
  recipe.loss = perceptile::Loss::cross_entropy;
  recipe.initialization.kind = perceptile::Initialization::Kind::fan_in;
  perceptile::Net net(recipe, perceptile::Device::cpu(), /*inputs=*/2, /*outputs=*/2);

  std::mt19937 generator(1);
  std::uniform_real_distribution<float> coordinate(-2, 2);
  constexpr int length = 20'000;
  constexpr int window = 1000;
  int errors = 0;
  for (int seen = 1; seen <= length; ++seen) {
    const std::array point{coordinate(generator), coordinate(generator)};
    std::array<float, 2> scores{};
    net.predict(on_host(point.data(), 1, 2), on_host(scores.data(), 1, 2));

    const auto [x, y] = point;
    const bool inside = seen <= length / 2 ? x * x + y * y < 2.5F : x * y > 0;
    if (inside != (scores[1] > scores[0])) ++errors;
    const std::int32_t label = inside ? 1 : 0;
    net.train(on_host(point.data(), 1, 2), on_host(&label, 1), /*rate=*/0.03F);

    if (seen % window == 0) {
      std::cout << "after " << seen << ": " << errors << " errors in " << window << '\n';
      errors = 0;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
