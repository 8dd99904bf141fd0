// The pieces under the engines: deformation, activations, tiles and the barrier.

#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <thread>

#include "cpu/problems.hpp"
#include "engine/cpu/activate.hpp"
#include "engine/cpu/barrier.hpp"
#include "engine/cpu/blas.hpp"
#include "engine/cpu/infer.hpp"
#include "perceptile/error.hpp"
#include "reference/backprop.hpp"
#include "reference/deform.hpp"
#include "support/activations.hpp"

namespace perceptile::test {
namespace {

using cpu::Index;

/// The reference's inputs for the same positions.
std::vector<float> deformed_plainly(const cpu::Epoch& epoch, std::uint32_t first, std::uint32_t count) {
  const Split& split = *epoch.split;
  const Recipe& recipe = *epoch.recipe;
  const auto number = static_cast<std::uint32_t>(epoch.number);
  const Index width = Index{recipe.input.height} * recipe.input.width;
  std::vector<float> inputs(count * width);
  for (std::uint32_t row = 0; row < count; ++row) {
    const std::uint32_t sample =
        recipe.shuffle ? reference::shuffled(recipe.seed, number, split.count(), first + row) : first + row;
    const auto deform = [&]<typename Pixel>(const std::vector<Pixel>& pixels) {
      reference::deform<Pixel>(
          {&pixels[Index{sample} * split.height * split.width], split.height, split.width}, recipe.input,
          recipe.deformation, {recipe.seed, number, sample},
          epoch.digits && reference::has_narrow_angle(split.labels[sample]), &inputs[row * width]);
    };
    std::visit(deform, split.pixels);
  }
  return inputs;
}

void check_deformation(const cpu::Epoch& epoch, cpu::InstructionSet set) {
  constexpr Index count = 23;
  const Index width = Index{epoch.recipe->input.height} * epoch.recipe->input.width;
  std::vector<float> inputs(count * width, std::nanf(""));
  cpu::Team team(3, set);
  cpu::deform(epoch, 5, {inputs.data(), count, width, width}, team);
  CHECK(max_error(inputs, deformed_plainly(epoch, 5, count)) <= 5e-5);
}

TEST_CASE("threaded deformation of real digits matches the reference") {
  Recipe recipe;
  recipe.seed = 0x123456789;
  recipe.shuffle = GENERATE(false, true);
  recipe.input.interpolation = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  check_deformation({&digits(), &recipe, 4, GENERATE(false, true)}, any_instruction_set());
}

TEST_CASE("threaded deformation matches the reference for any size and setting") {
  const auto [height, width] = GENERATE(std::pair{1, 1}, std::pair{16, 9}, std::pair{40, 64});
  const Split split{height, width, random_values(Index{30} * height * width, 1, 0, 1),
                    random_labels(30, 10, 2)};
  Recipe recipe;
  recipe.input = GENERATE(InputMapping{1, 1}, InputMapping{8, 32, 1.7F, 0.3F}, InputMapping{35, 13},
                          InputMapping{16, 9, 1.7F, 0.3F});
  recipe.input.interpolation = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  recipe.deformation =
      GENERATE(Deformation{.enabled = false}, Deformation{.shear = 15, .shift = 1, .stroke = 0.6F},
               Deformation{.shift = 40}, Deformation{.contrast = 0.5F, .noise = 0.2F});
  CAPTURE(height, width, recipe.input.height, recipe.input.interpolation, recipe.deformation.shift);
  check_deformation({&split, &recipe, 0, false}, any_instruction_set());
}

TEST_CASE("a deformed image has the same bits whatever the threads and the range") {
  const Recipe recipe;
  const cpu::Epoch epoch{&digits(), &recipe, 1, true};
  std::vector<float> together(Index{20} * 841);
  std::vector<float> alone(together.size());
  cpu::deform(epoch, 0, together, 7);
  for (Index row = 0; row < 20; ++row) cpu::deform(epoch, row, std::span(alone).subspan(row * 841, 841), 1);
  CHECK(same_bits(together, alone));
}

TEST_CASE("vector activations are within a few units in the last place from tiny to huge inputs") {
  const Activation activation = any_activation(Activation::scaled_tanh);
  std::vector<float> z = random_values(20000, 1, -20, 20);
  for (int power = -100; power <= 100; ++power)
    z.insert(z.end(), {std::ldexp(1.3F, power), std::ldexp(-1.3F, power)});
  std::vector<float> values(z.size());
  std::vector<float> slopes(z.size());
  cpu::activate(any_instruction_set(), activation, std::ssize(z), z.data(), values.data(), slopes.data());

  constexpr double unit = std::numeric_limits<float>::epsilon();
  int misses = 0;
  for (std::size_t i = 0; i < z.size(); ++i) {
    const auto [value, slope] = reference::activate(activation, double{z[i]});
    // A slope that holds z (1 - sigmoid) magnifies the last place in the reference's own fp32 form too.
    const double slope_scale =
        1 + reference::info_of(activation).slope_floor.per_z * std::min(std::abs(z[i]), 20.0F);
    const double fit_error =
        activation == Activation::gelu ? 1e-7 * std::min(std::abs(z[i]) * 10, 1.0F) : 0;  // of its polynomial
    const bool close = std::abs(values[i] - value) <= 4 * unit * std::abs(value) + fit_error + 1e-30 &&
                       std::abs(slopes[i] - slope) <= 4 * unit * slope_scale;
    if (!close && misses++ == 0) UNSCOPED_INFO("first at " << z[i] << ": " << values[i] << ", " << slopes[i]);
  }
  CAPTURE(activation);
  CHECK(misses == 0);
}

TEST_CASE("tiles cover a product exactly once") {
  const Index rows = GENERATE(1, 7, 100);
  const Index columns = GENERATE(1, 16, 211);
  const int shares = GENERATE(1, 2, 7, 12, 64);
  std::vector<int> visits(rows * columns);
  for (int share = 0; share < shares; ++share) {
    const cpu::Tile tile = cpu::tile_of(rows, columns, share, shares);
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      for (Index column = tile.columns.begin; column < tile.columns.end; ++column)
        ++visits.at(row * columns + column);
    }
  }
  CHECK(std::ranges::count(visits, 1) == rows * columns);
}

TEST_CASE("no thread leaves the barrier early whether the others spin or sleep") {
  const int threads = GENERATE(2, 9);
  constexpr int rounds = 500;
  cpu::Barrier barrier(threads);
  std::vector<int> reached(threads);
  std::atomic<int> early = 0;
  const auto take_part = [&](int thread) {
    for (int round = 1; round <= rounds; ++round) {
      if (round % 100 == thread) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      reached[thread] = round;
      barrier.arrive_and_wait(thread, threads);
      if (std::ranges::count(reached, round) != threads) ++early;
      barrier.arrive_and_wait(thread, threads);
    }
  };
  {
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) team.emplace_back(take_part, thread);
  }
  CHECK(early == 0);
}

TEST_CASE("a team that stays together runs every share of every job and passes on its leader's error") {
  cpu::Team team(5);
  std::vector<int> jobs_done(5);
  const auto lead = [&] {
    for (int job = 1; job <= 50; ++job) {
      team.run([&](const cpu::Worker& worker) { worker.for_shares([&](int share) { ++jobs_done[share]; }); });
      if (std::ranges::count(jobs_done, job) != 5) return;
    }
    throw Error("all done");
  };
  CHECK_THROWS_WITH(team.stay_together(lead), "all done");
  jobs_done.assign(5, 0);
  CHECK_THROWS_WITH(lead(), "all done");
}

TEST_CASE("inference follows the oracle for every row count, with the same bits on any number of threads") {
  const cpu::InstructionSet set = any_instruction_set();
  const Network net{GENERATE(std::vector{3, 29, 5}, std::vector{1031, 203, 70, 17}), Activation::tanh};
  const std::vector<float> parameters = random_values(net.parameter_count(), 1, -0.1, 0.1);
  std::vector<cpu::DenseLayer> layers;
  layers.reserve(net.layers());
  for (int layer = 0; layer < net.layers(); ++layer) {
    layers.push_back({&parameters[net.weight_offset(layer)], net.inputs(layer),
                      &parameters[net.bias_offset(layer)], 1, net.inputs(layer), net.outputs(layer)});
  }
  constexpr Index most = 800;
  const std::vector<float> x = random_values(most * net.inputs(), 2);
  const std::vector<double> wide_x = widened(x);
  reference::Pass<double> oracle(net, wide_x);
  reference::forward_pass<double>(net, widened(parameters), oracle, [](int, auto&) {});
  for (Index rows = 1; rows <= most; rows += rows < 40 ? 1 : 190) {
    CAPTURE(set, net.inputs(), rows);
    const auto scores_on = [&](int threads) {
      std::vector<float> y(rows * net.classes());
      cpu::infer(layers, net.activation, on_host(x.data(), rows, net.inputs()),
                 on_host(y.data(), rows, net.classes()), threads, set);
      return y;
    };
    const std::vector<float> alone = scores_on(1);
    CHECK(max_error(alone, std::span(oracle.z.back()).first(alone.size())) <= 1e-5);
    CHECK(same_bits(scores_on(rows % 2 == 0 ? 2 : 3), alone));
  }
}

TEST_CASE("a team leaves its caller's subnormal numbers alone") {
  cpu::Team(2).run([](const cpu::Worker& worker) { worker.sync(); });
  const volatile float min_normal = std::numeric_limits<float>::min();
  CHECK(min_normal / 2 > 0);
}

}  // namespace
}  // namespace perceptile::test
