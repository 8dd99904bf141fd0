// Trains one more of three epochs each time that it is started, in the folder "run".
#include <cstdio>
#include <perceptile/run.hpp>

int main() {
  const perceptile::Dataset data{.name = "exclusive or",
                                 .class_names = {"same", "different"},
                                 .train = {.height = 1,
                                           .width = 2,
                                           .pixels = std::vector<float>{0, 0, 0, 1, 1, 0, 1, 1},
                                           .labels = {0, 1, 1, 0},
                                           .feature_names = {"a", "b"}},
                                 .test = {}};
  perceptile::Recipe recipe;
  recipe.layers = {8};
  recipe.epochs = 3;
  perceptile::Run run(perceptile::Trainer(recipe, perceptile::Device::cpu(1)), data,
                      {.folder = "run", .resume = true});
  run.fit([&](const perceptile::EpochStats& /*stats*/) { run.request_stop(); });
  std::printf("%zu %s\n", perceptile::Run::read_history("run").size(),
              run.finished() ? "finished" : "stopped");
}
