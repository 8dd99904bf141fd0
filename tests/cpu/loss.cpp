#include "engine/cpu/loss.hpp"

#include <cmath>

#include "cpu/problems.hpp"
#include "reference/loss.hpp"

namespace perceptile::test {
namespace {

using cpu::Index;
constexpr Index rows = 9;

cpu::View view_of(std::vector<float>& values, Index classes) {
  return {values.data(), rows, classes, classes};
}

TEST_CASE("vector losses follow the oracle for any class count and either kind of target") {
  const int classes = GENERATE(2, 15, 16, 37, 1000);
  const Network net{{1, classes},
                    GENERATE(Activation::relu, Activation::tanh, Activation::scaled_tanh),
                    GENERATE(Loss::squared_error, Loss::cross_entropy)};
  const float spread = GENERATE(1.0F, 300.0F);
  std::vector<float> scores = random_values(rows * classes, 1, -spread, spread);
  const std::vector<std::int32_t> labels = random_labels(rows, classes, 2);
  const std::vector<float> floats = random_values(rows * classes, 3, 0, 2.0F / static_cast<float>(classes));
  const Targets targets = GENERATE(false, true) ? Targets(labels) : Targets(floats.data(), classes);
  CAPTURE(classes, net.activation, net.loss, spread, targets.are_labels());

  std::vector<float> losses(rows, NAN);
  std::vector<float> deltas(scores.size(), NAN);
  cpu::loss(any_instruction_set(), net, 0.1F, view_of(scores, classes), targets, losses.data(),
            view_of(deltas, classes));

  const std::vector<double> exact(scores.begin(), scores.end());
  std::vector<double> wanted_losses(rows);
  std::vector<double> wanted_deltas(scores.size());
  reference::loss_toward<double>(rows, classes, net.loss, net.output_activation(), 0.1F, 1, exact.data(),
                                 targets, wanted_losses.data(), wanted_deltas.data());
  int misses = 0;
  const auto compare = [&](float got, double wanted) {
    if (!(std::abs(got - wanted) <= 1e-6 + 5e-6 * std::abs(wanted))) ++misses;
  };
  for (Index row = 0; row < rows; ++row) compare(losses[row], wanted_losses[row]);
  for (std::size_t i = 0; i < deltas.size(); ++i) compare(deltas[i], wanted_deltas[i]);
  CHECK(misses == 0);
}

TEST_CASE("a score that is NaN or infinite spoils only its own row's loss") {
  constexpr int classes = 37;
  const Network net{{1, classes}, Activation::relu, GENERATE(Loss::squared_error, Loss::cross_entropy)};
  std::vector<float> scores = random_values(rows * classes, 1, -1, 1);
  scores[4 * classes + GENERATE(0, 20, 36)] = GENERATE(NAN, INFINITY, -INFINITY);
  std::vector<float> losses(rows);
  std::vector<float> deltas(scores.size());
  cpu::loss(any_instruction_set(), net, 0, view_of(scores, classes), random_labels(rows, classes, 2),
            losses.data(), view_of(deltas, classes));
  for (Index row = 0; row < rows; ++row) CHECK(std::isfinite(losses[row]) == (row != 4));
}

TEST_CASE("vector error counts break ties as the reference does") {
  const int classes = GENERATE(2, 16, 37);
  std::vector<float> scores = random_values(rows * classes, 1, 0, 3);
  for (float& score : scores) score = std::floor(score);
  const cpu::InstructionSet set = any_instruction_set();
  for (int label = 0; label < classes; ++label) {
    Index wanted = 0;
    for (Index row = 0; row < rows; ++row)
      wanted += reference::best_class(classes, &scores[row * classes]) != label ? 1 : 0;
    CHECK(cpu::count_errors(set, view_of(scores, classes), std::vector(rows, label).data()) == wanted);
  }
}

}  // namespace
}  // namespace perceptile::test
