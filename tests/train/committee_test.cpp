#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "reference/activation.hpp"
#include "reference/deform.hpp"
#include "support/catch.hpp"
#include "toy.hpp"

namespace perceptile::test {
namespace {

Model trained_toy(const Recipe& recipe) { return Trainer(recipe, Device::cpu(1)).fit(toy_data()); }

/// Adds `weight` times the softmax of each row to `sums`.
void add_softmax(const std::vector<float>& scores, double weight, std::vector<double>& sums) {
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const float* row = &scores[i / 3 * 3];
    sums[i] += weight * std::exp(scores[i]) / (std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2]));
  }
}

void check_guesses(const std::vector<Guesses>& guesses, const std::vector<double>& confidences) {
  REQUIRE(3 * guesses.size() == confidences.size());
  for (std::size_t row = 0; row < guesses.size(); ++row) {
    std::vector<double> ranked(&confidences[3 * row], &confidences[3 * row] + 3);
    std::ranges::sort(ranked, std::greater{});
    for (const int place : {0, 1}) {
      CHECK(std::abs(guesses[row][place].confidence - ranked[place]) <= 1e-4);
      CHECK(std::abs(confidences[3 * row + guesses[row][place].label] - ranked[place]) <= 1e-4);
    }
  }
}

TEST_CASE("a committee averages the confidences of members that see the images differently") {
  Recipe other = toy_averaged_recipe();
  other.input = {
      .height = 6, .width = 5, .scale = 1, .offset = 0, .padding = 1, .deskew = true, .ink_width = 3};
  Committee committee(trained_toy(toy_batch_recipe()));
  committee.add(trained_toy(other));
  const Split images = toy_split(30, 7);
  std::vector<double> want(3 * images.count());
  for (const Model& member : committee.members())
    add_softmax(member.scores(member.inputs_for(images)), 0.5, want);
  check_guesses(committee.guess(images, Device::cpu(2)), want);
}

/// What a model makes of 4x4 images under averaging, by the reference.
std::vector<double> averaged_confidences(const Model& model, const Split& images,
                                         const Averaging& averaging) {
  const Deformation mild{.alpha = {12, 12.5F}, .gamma = {5, 6}, .angle = 4};
  const std::size_t width = model.network().inputs();
  const bool has_softmax = model.network().loss == Loss::cross_entropy;
  std::vector<double> means(3 * images.count());
  for (std::uint32_t view = 0; std::cmp_less(view, averaging.count); ++view) {
    std::vector<float> inputs(images.count() * width);
    for (std::size_t i = 0; i < images.count(); ++i) {
      const reference::Image<std::uint8_t> image{&std::get<0>(images.pixels)[16 * i], 4, 4};
      reference::deform(image, model.input(), mild, {averaging.seed, view, 0}, false, &inputs[width * i]);
    }
    const std::vector<float> scores = model.scores(inputs);
    std::vector<double> probabilities(scores.size());
    add_softmax(scores, 1, probabilities);
    const auto share = [&](std::size_t i) {
      const float output = reference::activate(model.network().output_activation(), scores[i]).value;
      return std::clamp((output + 1.0) / 2, 0.0, 1.0);
    };
    for (std::size_t i = 0; i < means.size(); ++i) {
      const std::size_t row = i / 3 * 3;
      const double total = std::max(1.0, share(row) + share(row + 1) + share(row + 2));
      means[i] += (has_softmax ? std::log(probabilities[i]) : share(i) / total) / averaging.count;
    }
  }
  if (!has_softmax) return means;
  std::vector<double> confidences(means.size());
  add_softmax({means.begin(), means.end()}, 1, confidences);
  return confidences;
}

Model toy_on_grid(Loss loss, Interpolation interpolation) {
  Recipe recipe = toy_batch_recipe();
  recipe.loss = loss;
  recipe.input.height = 9;
  recipe.input.width = 7;
  recipe.input.interpolation = interpolation;
  return trained_toy(recipe);
}

TEST_CASE("averaging takes the mean log-probability or confidence over the same mild deformations") {
  const Loss loss = GENERATE(Loss::cross_entropy, Loss::squared_error);
  const Model model = toy_on_grid(loss, GENERATE(Interpolation::bilinear, Interpolation::bicubic));
  const Split images = toy_split(30, 7);
  const Averaging averaging{.count = 5, .seed = 9};
  check_guesses(Committee(model).guess(images, Device::cpu(2), averaging),
                averaged_confidences(model, images, averaging));
}

TEST_CASE("under averaging each member has one vote whatever its loss") {
  Committee committee(toy_on_grid(Loss::cross_entropy, Interpolation::bicubic));
  committee.add(toy_on_grid(Loss::squared_error, Interpolation::bilinear));
  const Split images = toy_split(30, 7);
  const Averaging averaging{.count = 3, .seed = 2};
  std::vector<double> want(3 * images.count());
  for (const Model& member : committee.members()) {
    const std::vector<double> confidences = averaged_confidences(member, images, averaging);
    for (std::size_t i = 0; i < want.size(); ++i) want[i] += confidences[i] / 2;
  }
  check_guesses(committee.guess(images, Device::cpu(2), averaging), want);
}

TEST_CASE("saturated confidences are ranked by their scores") {
  // Squared error gives all three the confidence 0.
  const Model model({{1, 3}}, {0, 0, 0, -9, -3, -5}, {1, 1}, {"a", "b", "c"});
  const Guesses guesses = Committee(model).guess({1, 1, std::vector{0.0F}, {0}}, Device::cpu(1)).at(0);
  CHECK(guesses[0].confidence == 0);
  CHECK(guesses[0].label == 1);
  CHECK(guesses[1].label == 2);
}

TEST_CASE("a committee refuses what it cannot vote on") {
  const auto model_of = [](const std::vector<std::string>& classes, const InputMapping& input = {1, 1}) {
    return Model({{1, static_cast<int>(classes.size())}}, std::vector<float>(2 * classes.size()), input,
                 classes);
  };
  Committee committee(model_of({"a", "b"}));
  CHECK_THROWS_WITH(committee.add(model_of({"b", "a", "c"})), mentions("lacks its class 'c'"));
  CHECK_THROWS_WITH(committee.add(model_of({"b"})), mentions("whose class 'a' it lacks"));
  CHECK_THROWS_WITH(committee.add(model_of({"a", "b"}, {1, 1, 1, 0})), mentions("the other a table"));
  CHECK(committee.members().size() == 1);

  const Device cpu = Device::cpu(1);
  CHECK_THROWS_WITH(committee.guess({1, 1, std::vector{0.0F}, {0, 0}}, cpu),
                    mentions("1 samples, but 2 labels"));
  CHECK_THROWS_WITH(committee.guess({1, 1, std::vector{0.0F}, {0}}, cpu, {-1}),
                    mentions("over -1 deformations"));
  const Committee of_tables(model_of({"a", "b"}, {1, 1, 1, 0}));
  CHECK_THROWS_WITH(of_tables.guess({1, 1, std::vector{0.0F}, {0}, {""}}, cpu, {1}),
                    mentions("plain features"));
}

}  // namespace
}  // namespace perceptile::test
