// Learns from a stream, one sample at a time, on vectors that are not images. Each sample is scored before
// the net learns from it, so the errors are those on unseen data. Half-way the rule changes, and the net
// follows.
#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <perceptile/perceptile.hpp>
#include <random>

int main() try {
  perceptile::Recipe recipe;
  recipe.layers = {32};
  recipe.activation = perceptile::Activation::relu;
  recipe.loss = perceptile::Loss::cross_entropy;
  recipe.initialization.kind = perceptile::Initialization::Kind::fan_in;
  perceptile::Trainer trainer(recipe, perceptile::Device::cpu(1), /*inputs=*/2, /*classes=*/2);

  std::mt19937 generator(1);
  std::uniform_real_distribution<float> coordinate(-2, 2);
  constexpr int length = 20'000;
  constexpr int window = 1000;
  std::int64_t errors = 0;
  for (int seen = 1; seen <= length; ++seen) {
    const std::array point{coordinate(generator), coordinate(generator)};
    const auto [x, y] = point;
    const bool inside = seen <= length / 2 ? x * x + y * y < 2.5F : x * y > 0;
    const std::array<std::int32_t, 1> label{inside ? 1 : 0};

    errors += trainer.step(point, label, /*rate=*/0.03F).errors;
    if (seen % window == 0) {
      std::cout << "after " << seen << ": " << errors << " errors in " << window << '\n';
      errors = 0;
    }
  }
  std::cout << "(1, 1) is of class " << trainer.model().predict(std::array{1.0F, 1.0F})[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
