#include "support/scratch.hpp"
#include "train/net_checks.hpp"

namespace perceptile::test {

TEST_CASE("a net predicts for any shape, element and stride") { check_any_shape({}); }
TEST_CASE("a row's prediction does not depend on the other rows") { check_rows_are_independent({}); }
TEST_CASE("forward, backward and update follow the oracle") { check_own_loss({}); }
TEST_CASE("a net trains as the oracle does") { check_optimizers({}); }
TEST_CASE("a net has robust losses, row weights and clipping") { check_losses({}); }
TEST_CASE("a net's saved state continues bit for bit") { check_saved_state({}); }
TEST_CASE("a bad value or call leaves a net as it was") { check_bad_values({}); }
TEST_CASE("a skipped step leaves no trace") { check_skipped_step({}); }
TEST_CASE("a trainer's robust losses ignore outliers") { check_robust_fit(Device::cpu(), GENERATE(1, 32)); }

TEST_CASE("a net and a trainer take the same steps") {
  Recipe recipe;
  recipe.layers = {9};
  recipe.batch = GENERATE(1, 4);
  const std::vector<float> x = random_values(30, 1);
  const std::vector<std::int32_t> labels = random_labels(10, 4, 2);
  Trainer trainer(recipe, Device::cpu(), 3, 4);
  Net net(recipe, Device::cpu(), 3, 4);
  const StepStats want = trainer.step(x, labels, 0.1F);
  net.train(on_host(x.data(), 10, 3), on_host(labels.data(), 10), 0.1F);
  const StepStats got = net.take_stats();
  CHECK((got.loss == want.loss && got.errors == want.errors));
  CHECK(std::ranges::equal(parameters_of(net), trainer.model().parameters()));
  CHECK(net.network() == trainer.model().network());

  std::vector<float> y(40);
  net.predict(on_host(x.data(), 10, 3), on_host(y.data(), 10, 4));
  CHECK(same_bits(y, net.model().scores(x)));
}

TEST_CASE("float targets make a new net a regression, whose outputs are not squashed") {
  Recipe recipe;
  recipe.layers = {9};
  Net net = Net::load(Net(recipe, Device::cpu(), 1, 2).save(), Device::cpu());
  const float x = 1;
  const std::array<float, 2> targets{5, -7};
  for (int step = 0; step < 200; ++step) net.train(on_host(&x, 1), on_host(targets.data(), 1, 2), 0.02F);
  CHECK(max_error(net.model().values({&x, 1}), targets) <= 1e-3);
  const std::int32_t label = 0;
  CHECK_THROWS_WITH(net.train(on_host(&x, 1), on_host(&label, 1), 0.1F), mentions("the net is a regression"));
}

TEST_CASE("a saved net keeps its engine, and the choice of its task") {
  Recipe recipe;
  recipe.layers = {9};
  recipe.engine = Engine::sweep;
  Net net(recipe, Device::cpu(), 1, 2);
  const std::vector<float> parameters = random_values(net.network().parameter_count(), 1);
  net.set_parameters(on_host(parameters.data(), 1, std::ssize(parameters)));
  Net loaded = Net::load(net.save(), Device::cpu());
  const std::array<float, 2> row{5, -7};
  for (Net* each : {&net, &loaded}) each->train(on_host(row.data(), 1), on_host(row.data(), 1, 2), 0.01F);
  CHECK(loaded.model().is_regression());
  CHECK(loaded.save() == net.save());
}

TEST_CASE("a state that could not be loaded is not saved") {
  Recipe recipe = Place().recipe({});
  recipe.loss = Loss::squared_error;
  recipe.optimizer.kind = Optimizer::Kind::adamw;
  Net net(recipe, Device::cpu(), 1, 1);
  const float timestamp = 1.7e12F;
  net.train(on_host(&timestamp, 1), on_host(&timestamp, 1), 0.01F);
  CHECK_THROWS_WITH(net.save(), mentions("moments are not finite"));
}

TEST_CASE("a net's state is a model file too") {
  const Scratch scratch;
  Recipe recipe = Place().recipe({5});
  recipe.optimizer.momentum = 0.5F;
  const Net net(recipe, Device::cpu(), 3, 2);
  net.save(scratch / "net");
  CHECK(std::ranges::equal(Model::load(scratch / "net").parameters(), parameters_of(net)));
  std::vector<std::byte> saved = Net::load(scratch / "net", Device::cpu()).save();
  CHECK(saved == net.save());
  saved.back() ^= std::byte{1};
  CHECK_THROWS_WITH(Net::load(saved, Device::cpu()), mentions("the saved net: damaged"));
}

TEST_CASE("a stored state continues as the net that wrote it did") {
  Net net = Net::load(PERCEPTILE_FIXTURES "/net-v4.safetensors", Device::cpu());
  Net fresh(net.recipe(), Device::cpu(), 2, 2);
  const std::vector<float> x{1, -1, 0.5F, 2};
  const std::vector<std::int32_t> labels{1, 0};
  const auto train = [&](Net& one, int steps) {
    for (int step = 0; step < steps; ++step)
      one.train(on_host(x.data(), 2, 2), on_host(labels.data(), 2), 0.01F);
  };
  train(net, 2);
  train(fresh, 3 + 2);
  CHECK(max_error(parameters_of(net), parameters_of(fresh)) <= 1e-6);
}

TEST_CASE("a view of the wrong shape, type or device is refused by name") {
  Net net(Place().recipe({5}), Device::cpu(), 3, 2);
  std::vector<float> values(100);
  const std::vector<std::int32_t> labels(100);
  const MatrixView x = on_host(values.data(), 4, 3);
  const MatrixView y = on_host(&values[50], 4, 2);
  CHECK_THROWS_WITH(net.predict(on_host(values.data(), 4, 2), y),
                    mentions("'x' is 4 x 2, but must be 4 x 3"));
  CHECK_THROWS_WITH(net.predict(x, y.slice(0, 3)), mentions("'y' is 3 x 2, but must be 4 x 2"));
  CHECK_THROWS_WITH(net.predict(on_host(labels.data(), 4, 3), y), mentions("'x' must hold floats"));
  CHECK_THROWS_WITH(net.predict(on_device(values.data(), 4, 3), y), mentions("the net is on the CPU"));
  CHECK_THROWS_WITH(net.predict({nullptr, 4, 3}, y), mentions("'x' is null"));
  CHECK_THROWS_WITH(net.predict({values.data(), 4, 3, 2}, y), mentions("its stride cannot be 2"));
  CHECK_THROWS_WITH(net.predict(x, on_host(&values[11], 4, 2)), mentions("overlap"));
  CHECK_NOTHROW(net.predict({values.data(), 4, 3, 5}, {&values[3], 4, 2, 5}));
  CHECK_THROWS_WITH(net.train(x, on_host(values.data(), 4), 0.1F),
                    mentions("integer labels, or floats in 2 columns"));
  CHECK_THROWS_WITH(net.train(x, on_host(labels.data(), 3), 0.1F),
                    mentions("'targets' is 3 x 1, but must be 4 x 1"));
  CHECK_THROWS_WITH(net.train(x, on_host(labels.data(), 4), NAN), mentions("the rate must be finite"));
  CHECK_THROWS_WITH(net.set_parameters(x), mentions("must be 1 x 32"));
  CHECK_THROWS_WITH(Net(net.recipe(), Device::cpu(), 3, 1),
                    mentions("cross-entropy needs at least 2 classes"));

  Recipe robust;
  robust.loss = Loss::l1;
  CHECK_THROWS_WITH(Trainer(robust, Device::cpu(), 3, 2), mentions("the loss l1 needs a regression"));
  robust.engine = Engine::sweep;
  CHECK_THROWS_WITH(Net(robust, Device::cpu(), 3, 2), mentions("has no L1 or Huber loss"));
}

}  // namespace perceptile::test
