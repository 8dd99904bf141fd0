// What a Net must do wherever it is.
#pragma once

#include <numeric>

#include "perceptile/names.hpp"
#include "perceptile/trainer.hpp"
#include "train/placed.hpp"

namespace perceptile::test {

inline std::vector<float> as_floats(const std::vector<std::int32_t>& labels) {
  return {labels.begin(), labels.end()};
}

inline Net lively_net(const Place& place, const std::vector<int>& widths,
                      Activation activation = Activation::silu) {
  Recipe recipe = place.recipe({widths.begin() + 1, widths.end() - 1});
  recipe.activation = activation;
  recipe.loss = Loss::squared_error;
  return lively_net(place, recipe, widths.front(), widths.back());
}

inline void check_predictions(const Place& place, const Net& net, int rows, Element element = Element::fp32,
                              int padding = 0) {
  const Network& network = net.network();
  INFO(name_of(network) << ", " << name_of(network.activation) << ", " << rows << " rows, element "
                        << static_cast<int>(element) << ", padding " << padding);
  const Placed x(place, random_values(std::size_t{1} * rows * network.inputs(), rows), network.inputs(),
                 element, padding);
  const Placed y(place, rows, network.classes(), element, padding);
  net.predict(x, y, place.stream);
  const double rounding = element == Element::bf16 ? 0x1p-8 : element == Element::fp16 ? 0x1p-11 : 0;
  CHECK(relative_error(y.values(), DoublePass(net, x.values()).y()) <= place.tolerance() + rounding);
}

inline void check_any_shape(const Place& place) {
  for (const std::vector<int>& widths : std::vector<std::vector<int>>{{1, 1},
                                                                      {2, 64, 64, 3},
                                                                      {32, 128, 100, 128},
                                                                      {37, 131, 19, 10},
                                                                      {841, 300, 10},
                                                                      {1100, 520, 136},
                                                                      std::vector<int>(16, 24),
                                                                      std::vector<int>(10, 128)}) {
    const Net net = lively_net(place, widths, widths.size() > 9 ? Activation::tanh : Activation::silu);
    for (const int rows : {0, 1, 3, 13, 33, 200}) check_predictions(place, net, rows);
  }
  for (const std::vector<int>& widths : {std::vector{24, 40, 8}, std::vector{136, 203, 16}}) {
    for (int activation = 1; activation < PERCEPTILE_ACTIVATION_COUNT; ++activation) {
      const Net net = lively_net(place, widths, Activation{activation});
      for (const int rows : {5, 1500}) check_predictions(place, net, rows);
    }
    const Net net = lively_net(place, widths);
    for (const Element element : {Element::fp32, Element::fp16, Element::bf16, Element::fp64}) {
      for (const int padding : {0, 3, 8}) {
        for (const int rows : {5, 1500}) check_predictions(place, net, rows, element, padding);
      }
    }
  }
}

inline void check_rows_are_independent(const Place& place) {
  for (const std::vector<int>& widths : {std::vector{20, 50, 7}, std::vector{300, 400, 7}}) {
    const Net net = lively_net(place, widths, Activation::scaled_tanh);
    for (const int rows : {4, 30, 1100}) {
      INFO(widths[0] << " inputs, " << rows << " rows");
      std::vector<float> values = random_values(std::size_t{1} * rows * widths[0], 1);
      const Placed x(place, values, widths[0]);
      const Placed y(place, rows, 7);
      net.predict(x, y, place.stream);
      std::vector<float> want = y.values();
      // The first row moves to the end.
      std::rotate(values.begin(), values.begin() + widths[0], values.end());
      std::rotate(want.begin(), want.begin() + 7, want.end());
      x.set(values);
      net.predict(x, y, place.stream);
      CHECK(same_bits(y.values(), want));

      values[2 * widths[0] + 5] = INFINITY;
      x.set(values);
      if (place.memory == Memory::host) {
        CHECK_THROWS_WITH(net.predict(x, y, place.stream), mentions("not finite in fp32 (row 2, column 5)"));
        continue;
      }
      net.predict(x, y, place.stream);
      std::vector<float> got = y.values();
      CHECK(std::all_of(&got[14], &got[21], [](float value) { return std::isnan(value); }));
      std::copy_n(&want[14], 7, &got[14]);
      CHECK(same_bits(got, want));
    }
  }
}

inline void check_own_loss(const Place& place) {
  for (const std::vector<int>& widths :
       {std::vector{5, 3}, std::vector{37, 131, 19, 10}, std::vector{64, 256, 1}}) {
    for (const auto& [rows, batch] : {std::pair{1, 1}, std::pair{70, 1}, std::pair{333, 32}}) {
      Recipe recipe = place.recipe({widths.begin() + 1, widths.end() - 1}, batch);
      recipe.loss = Loss::squared_error;
      Net net = lively_net(place, recipe, widths.front(), widths.back());
      INFO(name_of(net.network()) << ", " << rows << " rows, batch " << batch);
      for (int step = 0; step < 3; ++step) {  // a GPU records the first, and replays the others
        const std::vector<float> start = parameters_of(net);
        const Placed x(place, random_values(std::size_t{1} * rows * widths.front(), step), widths.front(),
                       Element::fp32, 1);
        const Placed dy(place, random_values(std::size_t{1} * rows * widths.back(), 9, -0.5, 1),
                        widths.back());
        const Placed y(place, rows, widths.back());
        const Placed dx(place, rows, widths.front(), step == 1 ? Element::fp64 : Element::fp32, 2);
        const Placed flat(place, 1, std::ssize(start));
        DoublePass oracle(net, x.values());
        const std::vector<double> gradient = oracle.gradient(widened(dy.values()));

        net.forward(x, y, place.stream);
        check_predictions(place, net, rows + 1);  // which must leave the activations alone
        net.backward(dy, dx, place.stream);
        net.gradient(flat, place.stream);
        const float rate = 0.01F / static_cast<float>(rows);
        net.update(rate, place.stream);
        CHECK(relative_error(y.values(), oracle.y()) <= place.tolerance());
        CHECK(relative_error(dx.values(), oracle.dx()) <= place.tolerance());
        CHECK(relative_error(flat.values(), gradient) <= place.tolerance());
        CHECK(error_of_change(start, parameters_of(net), oracle.stepped(gradient, rate)) <=
              place.tolerance() + 1e-3);
      }
    }
  }
}

inline void check_training(const Place& place, Engine engine, int batch, Optimizer optimizer) {
  constexpr int rows = 70;
  INFO(name_of(engine) << ", batch " << batch << ", " << reference::moment_count(optimizer) << " moments");
  Recipe recipe = place.recipe({40, 24}, batch);
  recipe.engine = engine;
  recipe.optimizer = optimizer;
  recipe.label_smoothing = 0.1F;
  Net net = lively_net(place, recipe, 21, 5);
  const std::vector<float> start = parameters_of(net);
  const std::vector<float> x = random_values(std::size_t{rows} * 21, 1);
  const std::vector<std::int32_t> labels = random_labels(rows, 5, 2);

  std::vector<double> want = widened(start);
  std::vector<double> moments(2 * want.size());
  const std::vector<double> inputs = widened(x);
  double loss = 0;
  int step = 0;
  for (const Element element : {Element::int32, Element::int64}) {
    const float rate = element == Element::int32 ? 2e-3F : 1e-3F;
    const Placed placed_x(place, x, 21, Element::fp32, 3);
    const Placed placed_labels(place, as_floats(labels), 1, element);
    net.train(placed_x, placed_labels, rate, place.stream);
    CHECK(same_bits(placed_x.values(), x));
    for (int first = 0; first < rows; first += batch) {
      const auto some =
          std::span(inputs).subspan(std::size_t{21} * first, std::size_t{21} * std::min(batch, rows - first));
      loss += reference::train_batch<double>(net.network(), recipe, want, moments, some, &labels[first], rate,
                                             ++step);
    }
  }
  const double tolerance = std::max(place.tolerance(), engine == Engine::sweep ? 0.02 : 1e-3);
  CHECK(std::abs(net.take_stats(place.stream).loss - loss / (2 * rows)) <= tolerance * loss / (2 * rows));
  CHECK(net.take_stats(place.stream).loss == 0);
  CHECK(error_of_change(start, parameters_of(net), want) <= tolerance);
  check_predictions(place, net, 9);
}

inline void check_optimizers(const Place& place) {
  check_training(place, Engine::automatic, 1, {});
  check_training(place, Engine::automatic, 1, {.weight_decay = 0.1F});
  check_training(place, Engine::step, 32, {.momentum = 0.9F});
  check_training(place, Engine::sweep, 1, {});
  check_training(place, Engine::automatic, 32, {});
  // A large epsilon keeps a gradient near 0 from deciding the step by its sign.
  check_training(place, Engine::automatic, 32,
                 {.kind = Optimizer::Kind::adamw, .epsilon = 0.1F, .weight_decay = 0.1F});
}

inline void check_losses(const Place& place) {
  constexpr int rows = 50;
  const std::vector<float> x = random_values(std::size_t{rows} * 6, 1);
  const std::vector<float> weights = random_values(rows, 2, 0, 3);
  for (const Loss loss : {Loss::squared_error, Loss::l1, Loss::huber}) {
    for (const float clip : {0.0F, 0.05F, 1e3F}) {
      INFO(name_of(loss) << ", clipped at " << clip);
      Recipe recipe = place.recipe({30}, rows);
      recipe.activation = Activation::scaled_tanh;
      recipe.loss = loss;
      recipe.huber_delta = 0.7F;
      recipe.optimizer.clip_norm = clip;
      Net net = lively_net(place, recipe, 6, 3);
      const std::vector<float> start = parameters_of(net);
      DoublePass oracle(net, x);

      std::vector<float> targets(oracle.y().size());
      std::vector<double> dy(targets.size());
      double total = 0;
      for (std::size_t i = 0; i < targets.size(); ++i) {
        const double miss = std::array{0.3, 2.0, -0.5, 1.5, -4.0}[i % 5];
        targets[i] = static_cast<float>(oracle.y()[i] - miss);
        const bool square = loss == Loss::squared_error || (loss == Loss::huber && std::abs(miss) < 0.7);
        const double slope = loss == Loss::l1 ? 1 : 0.7;
        total += weights[i / 3] *
                 (square ? miss * miss / 2 : slope * std::abs(miss) - (loss == Loss::l1 ? 0 : 0.245));
        dy[i] = weights[i / 3] * (square ? miss : std::copysign(slope, miss)) / rows;
      }
      const std::vector<double> gradient = oracle.gradient(dy);
      const double norm =
          std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
      REQUIRE((norm > 0.1 && norm < 100));

      net.train(Placed(place, x, 6), Placed(place, targets, 3), Placed(place, weights, 1), 0.5F,
                place.stream);
      CHECK(std::abs(net.take_stats(place.stream).loss - total / rows) <= place.tolerance() * total / rows);
      const double rate = clip == 0 ? 0.5 : 0.5 * std::min(1.0, clip / norm);
      CHECK(error_of_change(start, parameters_of(net), oracle.stepped(gradient, rate)) <= place.tolerance());
      CHECK(net.model().is_regression());
    }
  }

  // On-line, a row of weight 0 changes nothing, and one of weight 2 doubles the rate.
  const Recipe recipe = place.recipe({30}, 1);
  Net weighted = lively_net(place, recipe, 6, 3);
  Net plain = lively_net(place, recipe, 6, 3);
  const std::vector<float> start = parameters_of(plain);
  const Placed inputs(place, x, 6);
  const Placed labels(place, std::vector<float>{2, 1}, 1, Element::int32);
  weighted.train(inputs.view().slice(0, 2), labels, Placed(place, std::vector<float>{0, 2}, 1), 0.05F,
                 place.stream);
  plain.train(inputs.view().slice(1, 1), labels.view().slice(1, 1), 0.1F, place.stream);
  CHECK(error_of_change(start, parameters_of(weighted), widened(parameters_of(plain))) <= 1e-3);
  check_predictions(place, weighted, 3);
}

inline void check_saved_state(const Place& place) {
  Recipe recipe = place.recipe({20}, 16);
  recipe.optimizer.kind = Optimizer::Kind::adamw;
  Net net(recipe, place.device, 7, 3);
  const Placed x(place, random_values(std::size_t{7} * 40, 1), 7);
  const Placed labels(place, as_floats(random_labels(40, 3, 2)), 1, Element::int64);
  net.train(x, labels, 0.01F, place.stream);
  Net loaded = Net::load(net.save(), place.device);
  Net from_model(net.model(), place.device);
  for (Net* one : {&net, &loaded, &from_model}) one->train(x, labels, 0.01F, place.stream);
  CHECK((loaded.save() == net.save()));
  CHECK(!same_bits(parameters_of(from_model), parameters_of(net)));
}

/// Neither the weights nor the optimiser's count of steps may show that the step was tried.
inline void check_skipped_step(const Place& place) {
  for (const bool is_online : {true, false}) {
    INFO("on-line " << is_online);
    Recipe recipe = place.recipe({20}, is_online ? 1 : 4);
    recipe.loss = Loss::squared_error;
    recipe.optimizer.kind = is_online ? Optimizer::Kind::sgd : Optimizer::Kind::adamw;
    recipe.optimizer.weight_decay = 1e-3F;
    if (is_online) recipe.engine = Engine::step;
    Net net(recipe, place.device, 4, 1);
    const Placed x(place, random_values(std::size_t{4} * 8, 1), 4);
    const auto train = [&](float target) {
      net.train(x, Placed(place, std::vector<float>(8, target), 1), 0.01F, place.stream);
      net.take_stats(place.stream);
    };
    train(1);
    const std::vector<std::byte> before = net.save();
    CHECK_THROWS_AS(train(3e38F), Diverged);
    CHECK(net.save() == before);
  }
}

/// On a device a bad value is reported by a later call, and on the host by its own.
inline void check_bad_values(const Place& place) {
  for (const int batch : {1, 8}) {
    INFO("batch " << batch);
    Net net = lively_net(place, place.recipe({20}, batch), 4, 3);
    const std::vector<float> start = parameters_of(net);
    const std::vector<float> good = random_values(std::size_t{4} * 8, 1);
    const std::vector<float> classes{0, 1, 2, 0, 1, 2, 0, 1};
    const auto with = [](std::vector<float> values, float first) {
      values[0] = first;
      return values;
    };
    const auto train = [&](const std::vector<float>& x, const std::vector<float>& labels,
                           std::optional<float> weight = {}) {
      const Placed weights(place, with(std::vector<float>(8, 1), weight.value_or(1)), 1);
      net.train(Placed(place, x, 4), Placed(place, labels, 1, Element::int32),
                weight ? weights.view() : MatrixView{}, 0.1F, place.stream);
      net.take_stats(place.stream);
    };
    CHECK_THROWS_WITH(train(with(good, NAN), classes), mentions("an input is not finite"));
    CHECK_THROWS_WITH(train(with(good, -INFINITY), classes), mentions("an input is not finite"));
    CHECK_THROWS_WITH(train(good, with(classes, 3)), mentions("is not one of the net's"));
    CHECK_THROWS_WITH(train(good, with(classes, -1e9)), mentions("is not one of the net's"));
    CHECK_THROWS_WITH(train(good, classes, -1), mentions("a row's weight"));

    const Placed x(place, good, 4);
    const Placed y(place, 8, 3);
    CHECK_THROWS_WITH(net.backward(y, place.stream), mentions("backward needs a forward"));
    net.forward(x, y, place.stream);
    CHECK_THROWS_WITH(net.update(0.1F, place.stream), mentions("update needs a forward and a backward"));
    CHECK_THROWS_WITH(net.backward(y.view().slice(0, 7), place.stream), mentions("the latest forward had 8"));
    const auto step_along = [&](const std::vector<float>& dy) {
      net.backward(Placed(place, dy, 3), place.stream);
      net.update(0.1F, place.stream);
      net.take_stats(place.stream);
    };
    CHECK_THROWS_WITH(step_along(with(std::vector<float>(24), NAN)), mentions("gradient is not finite"));
    CHECK(same_bits(parameters_of(net), start));

    train(good, classes);
    CHECK(!same_bits(parameters_of(net), start));
    CHECK_THROWS_WITH(net.backward(y, place.stream), mentions("backward needs a forward"));
  }

  Net net = lively_net(place, place.recipe({20}, 8), 4, 3);
  const Placed x(place, random_values(std::size_t{4} * 8, 1), 4);
  const Placed labels(place, std::vector<float>(8, 1), 1, Element::int32);
  net.train(x, labels, 1e30F, place.stream);
  const std::vector<float> diverged = parameters_of(net);
  const auto train_again = [&] {
    net.train(x, labels, 0.1F, place.stream);
    net.take_stats(place.stream);
  };
  CHECK_THROWS_AS(train_again(), Diverged);
  CHECK(same_bits(parameters_of(net), diverged));
}

/// One target in ten is far too high, which pulls squared error away and leaves the robust losses near.
inline void check_robust_fit(const Device& device, int batch) {
  Dataset data{.name = "line", .class_names = {}, .train = {}, .test = {}, .target_names = {"y"}};
  const std::vector<float> x = random_values(400, 1);
  data.train = {.height = 1, .width = 1, .pixels = x, .labels = {}, .feature_names = {"x"}, .targets = {{}}};
  for (std::size_t row = 0; row < x.size(); ++row)
    data.train.targets[0].push_back(3 * x[row] + (row % 10 == 0 ? 20 : 0));
  const auto at_zero = [&](Loss loss) {
    Recipe recipe = Recipe::preset("table");
    recipe.layers = {8};
    recipe.loss = loss;
    recipe.huber_delta = 0.05F;
    recipe.batch = batch;
    recipe.precision = Precision::bf16;
    recipe.optimizer.clip_norm = 1;
    const Model model = Trainer(recipe, device).fit(data);
    CHECK(model.network().loss == loss);
    return model.values(
        std::vector{static_cast<float>(-model.features()[0].mean / model.features()[0].deviation)})[0];
  };
  CHECK(at_zero(Loss::squared_error) > 0.8);
  CHECK(std::abs(at_zero(Loss::l1)) <= 0.2);
  CHECK(std::abs(at_zero(Loss::huber)) <= 0.2);
}

}  // namespace perceptile::test
