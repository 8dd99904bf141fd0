// Trains for a moment, as the library may be built without optimisation.
#include <cstdio>
#include <perceptile/io.hpp>
#include <perceptile/perceptile.hpp>

int main() {
  const auto data = perceptile::load_dataset("sample");
  auto recipe = perceptile::Recipe::preset("quick");
  recipe.layers = {24};
  recipe.input.height = recipe.input.width = 14;
  recipe.deformation.enabled = false;
  recipe.rate.first = recipe.rate.last = 0.01;
  recipe.epochs = 1;
  const auto device = perceptile::Device::cpu(1);
  const auto result = perceptile::evaluate(perceptile::Trainer(recipe, device).fit(data), data, device);
  std::printf("%d errors in %d\n", static_cast<int>(result.errors), static_cast<int>(result.count));
}
