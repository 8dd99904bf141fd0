// Trains a small net on the bundled digits, and saves it as digits.safetensors.
#include <exception>
#include <iostream>
#include <perceptile/io.hpp>
#include <perceptile/perceptile.hpp>

int main(int argc, char** argv) try {
  const auto data = perceptile::load_dataset(argc > 1 ? argv[1] : "sample");  // or "mnist", or a path
  auto recipe = perceptile::Recipe::preset("quick");
  recipe.layers = {100};

  perceptile::Trainer trainer(recipe, perceptile::Device::best());
  const auto model = trainer.fit(data, [](const perceptile::EpochStats& stats) {
    std::cout << "epoch " << stats.epoch << ": " << stats.validation_errors << " validation errors\n";
  });

  const auto result = perceptile::evaluate(model, data);
  std::cout << result.errors << " errors in " << result.count << '\n';
  model.save("digits.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
