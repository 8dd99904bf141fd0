// Calls the shared library, and compares it with the C++ library that this program links.
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "embed/together.hpp"
#include "perceptile/perceptile.h"
#include "perceptile/perceptile.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "support/scratch.hpp"
#include "train/toy.hpp"

namespace perceptile::test {
namespace {

using Handle = std::unique_ptr<perceptile_net, decltype(&perceptile_destroy)>;

Handle owned(perceptile_net* net) {
  INFO(perceptile_last_error());
  REQUIRE(net != nullptr);
  return {net, perceptile_destroy};
}

Handle created(const Recipe& recipe, int inputs = 0) {
  return owned(perceptile_create(recipe.to_json().c_str(), "cpu", inputs, 3));
}

std::vector<float> saved_weights(const Handle& net) {
  const Scratch scratch;
  REQUIRE(perceptile_save(net.get(), (scratch / "net").c_str()) == PERCEPTILE_OK);
  return weights_of(Model::load(scratch / "net"));
}

void check_refusal(bool refused, const std::string& cause) {
  CHECK(refused);
  CHECK_THAT(perceptile_last_error(), mentions(cause));
}

/// The toy problem as the C API takes it.
struct Toy {
  Dataset data = toy_data();
  std::vector<float> pixels;
  const std::int32_t* labels = data.train.labels.data();
  std::int64_t count = std::ssize(data.train.labels);

  Toy() {
    for (const float byte : std::get<0>(data.train.pixels)) pixels.push_back(byte / 255);
    data.train.pixels = pixels;
    data.class_names = {"0", "1", "2"};
    data.test.reset();
  }

  int fit(const Handle& net, perceptile_callback callback = nullptr, void* context = nullptr) const {
    return perceptile_fit(net.get(), pixels.data(), count, 4, 4, labels, callback, context);
  }
};

TEST_CASE_METHOD(Toy, "fit and predict from C equal the trainer's with images of another size") {
  Recipe recipe = GENERATE(toy_recipe(), toy_batch_recipe(), toy_averaged_recipe());
  recipe.input.height = recipe.input.width = 5;
  const Handle net = created(recipe);
  REQUIRE(fit(net) == PERCEPTILE_OK);
  const Model model = Trainer(recipe, Device::cpu()).fit(data);
  CHECK(same_bits(saved_weights(net), weights_of(model)));

  std::vector<std::int32_t> guesses(count);
  std::vector<float> scores(count * 3);
  REQUIRE(perceptile_predict(net.get(), pixels.data(), count, 4, 4, guesses.data(), scores.data()) == 0);
  CHECK(same_bits(scores, model.scores(model.inputs_for(data.train))));
  std::int64_t errors = 0;
  for (std::int64_t row = 0; row < count; ++row) errors += guesses[row] != labels[row] ? 1 : 0;
  CHECK(errors == evaluate(model, data, Device::cpu()).errors);
  CHECK(errors <= count / 3);
}

TEST_CASE_METHOD(Toy, "a step's loss is that of its own samples") {
  const Handle net = created(toy_recipe(), 2);
  std::array<float, 2> row{1, -1};
  std::int32_t label = 0;
  const auto loss_of_step = [&] {
    double loss = 0;
    REQUIRE(perceptile_step(net.get(), row.data(), 1, 1, 2, &label, 0, &loss) == PERCEPTILE_OK);
    return loss;
  };
  const double alone = loss_of_step();
  std::array<float, 2> other{-50, 90};
  const perceptile_matrix x{other.data(), 1, 2, 0, PERCEPTILE_FLOAT32, PERCEPTILE_HOST};
  const perceptile_matrix labels{&label, 1, 1, 0, PERCEPTILE_INT32, PERCEPTILE_HOST};
  REQUIRE(perceptile_train(net.get(), &x, &labels, nullptr, 0, nullptr) == PERCEPTILE_OK);
  CHECK(loss_of_step() == alone);
}

TEST_CASE_METHOD(Toy, "steps from C equal the trainer's and keep their momentum across a prediction") {
  Recipe recipe = toy_recipe();
  recipe.optimizer.momentum = 0.5F;
  const std::vector<float> rows = random_values(120, 1, -3, 3);
  const Handle net = created(recipe, 6);
  Trainer trainer(recipe, Device::cpu(), 6, 3);
  for (int row = 0; row < 20; ++row) {
    const std::span<const float> sample = std::span(rows).subspan(row * 6, 6);
    double loss = 0;
    REQUIRE(perceptile_step(net.get(), sample.data(), 1, 1, 6, labels + row, 0.1F, &loss) == PERCEPTILE_OK);
    CHECK(loss == trainer.step(sample, {labels + row, 1}, 0.1F).loss);
    std::vector<float> scores(3);
    REQUIRE(perceptile_predict(net.get(), sample.data(), 1, 1, 6, nullptr, scores.data()) == PERCEPTILE_OK);
    CHECK(same_bits(scores, trainer.model().scores(sample)));
  }
}

TEST_CASE_METHOD(Toy, "fit standardises vectors as a table, and never deforms them") {
  for (std::size_t i = 0; i < pixels.size(); i += 2) pixels[i] = 1000 * pixels[i] + 5000;
  data.train = {1, 16, pixels, data.train.labels, std::vector<std::string>(16)};
  labels = data.train.labels.data();
  const Handle net = created(toy_recipe(), 16);
  REQUIRE(perceptile_fit(net.get(), pixels.data(), count, 1, 16, labels, nullptr, nullptr) == PERCEPTILE_OK);
  const Model model = Trainer(toy_recipe(), Device::cpu()).fit(data);
  CHECK(same_bits(saved_weights(net), weights_of(model)));

  std::vector<std::int32_t> guesses(count);
  REQUIRE(perceptile_predict(net.get(), pixels.data(), count, 1, 16, guesses.data(), nullptr) ==
          PERCEPTILE_OK);
  CHECK(guesses == model.predict(model.inputs_for(data.train)));
  CHECK(evaluate(model, data, Device::cpu()).errors <= count / 10);
  std::vector<float> inputs(pixels.size());
  REQUIRE(perceptile_inputs_for(net.get(), pixels.data(), count, 1, 16, inputs.data()) == PERCEPTILE_OK);
  CHECK(same_bits(inputs, model.inputs_for(data.train)));
}

TEST_CASE_METHOD(Toy, "fit leaves the vectors of a net that has learnt from them as they are") {
  const Handle net = created(toy_recipe(), 16);
  REQUIRE(perceptile_step(net.get(), pixels.data(), 1, 1, 16, labels, 0.01F, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_fit(net.get(), pixels.data(), count, 1, 16, labels, nullptr, nullptr) == PERCEPTILE_OK);
  std::vector<float> inputs(pixels.size());
  REQUIRE(perceptile_inputs_for(net.get(), pixels.data(), count, 1, 16, inputs.data()) == PERCEPTILE_OK);
  CHECK(same_bits(inputs, pixels));
}

TEST_CASE("the calls on matrices equal those of a Net") {
  Recipe recipe = toy_batch_recipe();
  recipe.loss = Loss::huber;
  Net net(recipe, Device::cpu(), 4, 3);
  Handle handle = created(recipe, 4);
  const auto count = static_cast<std::int64_t>(net.network().parameter_count());
  CHECK((perceptile_input_count(handle.get()) == 4 && perceptile_parameter_count(handle.get()) == count));
  const auto matrix = [](std::vector<float>& values, std::int64_t columns) {
    return perceptile_matrix{values.data(),  std::ssize(values) / columns, columns, 0, PERCEPTILE_FLOAT32,
                             PERCEPTILE_HOST};
  };
  std::vector<float> x = random_values(20, 1);
  std::vector<float> targets = random_values(15, 2);
  std::vector<float> weights = random_values(5, 3, 0, 2);
  std::vector<float> y(15), dx(20), flat(count), want_y(15), want_dx(20), want_flat(count);
  const perceptile_matrix c_x = matrix(x, 4), c_targets = matrix(targets, 3), c_weights = matrix(weights, 1),
                          c_y = matrix(y, 3), c_dx = matrix(dx, 4), c_flat = matrix(flat, count);

  double loss = 0;
  REQUIRE(perceptile_train(handle.get(), &c_x, &c_targets, &c_weights, 0.1F, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_take_stats(handle.get(), nullptr, &loss, nullptr) == PERCEPTILE_OK);
  net.train(on_host(x.data(), 5, 4), on_host(targets.data(), 5, 3), on_host(weights.data(), 5), 0.1F);
  CHECK(loss == net.take_stats().loss);

  // The optimiser's state goes through memory and through a file.
  std::int64_t size = 0;
  REQUIRE(perceptile_state_to_memory(handle.get(), nullptr, 0, &size) == PERCEPTILE_OK);
  std::vector<std::byte> state(size);
  check_refusal(perceptile_state_to_memory(handle.get(), state.data(), size - 1, &size) != 0,
                "there is room for");
  REQUIRE(perceptile_state_to_memory(handle.get(), state.data(), size, &size) == PERCEPTILE_OK);
  CHECK((state == net.save()));
  handle = owned(perceptile_state_from_memory(state.data(), size, "cpu"));
  const Scratch scratch;
  REQUIRE(perceptile_save_state(handle.get(), (scratch / "state").c_str()) == PERCEPTILE_OK);
  handle = owned(perceptile_load_state((scratch / "state").c_str(), "cpu"));

  check_refusal(perceptile_backward(handle.get(), &c_targets, nullptr, nullptr) != 0, "needs a forward");
  check_refusal(perceptile_forward(handle.get(), &c_x, nullptr, nullptr) != 0, "'y' is null");
  REQUIRE(perceptile_forward(handle.get(), &c_x, &c_y, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_backward(handle.get(), &c_targets, &c_dx, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_gradient(handle.get(), &c_flat, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_update(handle.get(), 0.1F, nullptr) == PERCEPTILE_OK);
  REQUIRE(perceptile_infer(handle.get(), &c_x, &c_y, nullptr) == PERCEPTILE_OK);
  net.forward(on_host(x.data(), 5, 4), on_host(want_y.data(), 5, 3));
  net.backward(on_host(targets.data(), 5, 3), on_host(want_dx.data(), 5, 4));
  net.gradient(on_host(want_flat.data(), 1, count));
  net.update(0.1F);
  net.predict(on_host(x.data(), 5, 4), on_host(want_y.data(), 5, 3));
  CHECK((same_bits(y, want_y) && same_bits(dx, want_dx) && same_bits(flat, want_flat)));

  REQUIRE(perceptile_set_parameters(handle.get(), &c_flat, nullptr) == PERCEPTILE_OK);
  CHECK(same_bits(saved_weights(handle), flat));
}

TEST_CASE_METHOD(Toy, "a loaded net keeps its class names and trains on by its own recipe or another") {
  const Scratch scratch;
  data.class_names = {"top", "upper", "lower"};
  const Model start = Trainer(toy_recipe(), Device::cpu()).fit(data);
  start.save(scratch / "net");
  const bool own = GENERATE(true, false);
  const Recipe recipe = own ? toy_recipe() : toy_batch_recipe();
  const Handle net =
      owned(perceptile_load((scratch / "net").c_str(), own ? nullptr : recipe.to_json().c_str(), "cpu"));
  CHECK(perceptile_class_count(net.get()) == 3);
  const char* name = perceptile_class_name(net.get(), 2);
  REQUIRE(fit(net) == PERCEPTILE_OK);
  CHECK(std::string(name) == "lower");
  CHECK(same_bits(saved_weights(net), weights_of(Trainer(recipe, Device::cpu(), start).fit(data))));
}

TEST_CASE_METHOD(Toy, "a net of a table's features standardises what C gives it") {
  const Scratch scratch;
  for (float& value : pixels) value = 1000 * value - 200;
  data.train = {1, 16, pixels, data.train.labels, std::vector<std::string>(16)};
  const Model model = Trainer(toy_recipe(), Device::cpu()).fit(data);
  model.save(scratch / "net");
  const Handle net = owned(perceptile_load((scratch / "net").c_str(), nullptr, "cpu"));
  std::vector<float> scores(count * 3);
  REQUIRE(perceptile_predict(net.get(), pixels.data(), count, 1, 16, nullptr, scores.data()) == 0);
  CHECK(same_bits(scores, model.scores(model.inputs_for(data.train))));
}

TEST_CASE_METHOD(Toy, "the callback hears of each epoch and can end the fit") {
  std::vector<int> epochs;
  const auto note = [](void* context, std::int32_t epoch, double /*loss*/, std::int64_t /*errors*/) {
    static_cast<std::vector<int>*>(context)->push_back(epoch);
    return epoch == 2 ? 1 : 0;
  };
  CHECK(fit(created(toy_recipe()), note, &epochs) == PERCEPTILE_OK);
  CHECK(epochs == std::vector{1, 2});
}

TEST_CASE_METHOD(Toy, "a fit that diverges says so and leaves the net as it was") {
  Recipe recipe = toy_recipe();
  recipe.activation = Activation::relu;
  recipe.rate = {.first = 1e30, .last = 1e30};
  const Handle net = created(recipe);
  REQUIRE(perceptile_step(net.get(), pixels.data(), 9, 4, 4, labels, 0.01F, nullptr) == PERCEPTILE_OK);
  const std::vector<float> before = saved_weights(net);
  check_refusal(fit(net) == PERCEPTILE_DIVERGED, "diverged");
  CHECK(same_bits(saved_weights(net), before));
}

TEST_CASE_METHOD(Toy, "many threads predict from C straight after a step") {
  const Handle net = created(toy_recipe());
  REQUIRE(perceptile_step(net.get(), pixels.data(), count, 4, 4, labels, 0.01F, nullptr) == PERCEPTILE_OK);
  const auto scores_of = [&](int thread) {
    std::vector<float> scores(300, std::nanf(""));
    perceptile_predict(net.get(), &pixels[thread * 1600], 100, 4, 4, nullptr, scores.data());
    return scores;
  };
  const auto results = together(8, scores_of);
  for (int thread = 0; thread < 8; ++thread) CHECK(max_error(results[thread], scores_of(thread)) <= 0);
}

TEST_CASE("a net that cannot be made is null and the cause is named") {
  check_refusal(perceptile_create("quack", "cpu", 2, 2) == nullptr, "quack");
  check_refusal(perceptile_create(R"({"leyers": [3]})", "cpu", 2, 2) == nullptr, "leyers");
  check_refusal(perceptile_create(nullptr, "abacus", 2, 2) == nullptr, "abacus");
  check_refusal(perceptile_create(nullptr, "cpu", -1, 2) == nullptr, "-1 inputs");
  check_refusal(perceptile_create("quick", "cpu", 2, 1) == nullptr, "2 classes");
  check_refusal(perceptile_load("no-such-net", nullptr, "cpu") == nullptr, "no-such-net");
  check_refusal(perceptile_load(nullptr, nullptr, "cpu") == nullptr, "'file' is null");
}

TEST_CASE_METHOD(Toy, "bad samples are refused by every call and change nothing") {
  const bool vectors = GENERATE(false, true);
  const Handle net = created(toy_recipe(), vectors ? 16 : 0);
  const std::vector<float> before = saved_weights(net);
  const auto refused = [&](perceptile_net* to, const float* values, std::int64_t rows, int height, int width,
                           const std::string& cause) {
    constexpr int failed = PERCEPTILE_FAILED;
    check_refusal(perceptile_step(to, values, rows, height, width, labels, 0.1F, nullptr) == failed, cause);
    check_refusal(perceptile_fit(to, values, rows, height, width, labels, nullptr, nullptr) == failed, cause);
    check_refusal(perceptile_predict(to, values, rows, height, width, nullptr, nullptr) == failed, cause);
  };
  refused(nullptr, pixels.data(), 1, 1, 16, "'net' is null");
  refused(net.get(), nullptr, 1, 1, 16, "'samples' is null");
  refused(net.get(), pixels.data(), -1, 1, 16, "-1 samples");
  refused(net.get(), pixels.data(), 1, 0, 16, "0x16");
  refused(net.get(), pixels.data(), std::numeric_limits<std::int64_t>::max(), 1, 16, "cannot be");
  if (vectors) refused(net.get(), pixels.data(), 1, 4, 4, "1x16, not 4x4");
  if (!vectors) refused(net.get(), pixels.data(), 1, 1, 16, "flattened");
  if (!vectors) refused(net.get(), pixels.data(), 1, 16, 1, "flattened");
  const int high = vectors ? 1 : 4;
  const int wide = 16 / high;

  const std::int32_t stray = 3;
  check_refusal(perceptile_step(net.get(), pixels.data(), 1, high, wide, &stray, 0.1F, nullptr) != 0,
                "label 3");
  check_refusal(perceptile_fit(net.get(), pixels.data(), 1, high, wide, &stray, nullptr, nullptr) != 0,
                "label");
  check_refusal(perceptile_step(net.get(), pixels.data(), 1, high, wide, nullptr, 0.1F, nullptr) != 0,
                "'labels'");
  check_refusal(perceptile_class_name(net.get(), stray) == nullptr, "label 3");

  pixels[5] = 255;
  if (!vectors) refused(net.get(), pixels.data(), 1, 4, 4, "from 0 to 1, but one is 255");
  pixels[5] = std::nanf("");
  refused(net.get(), pixels.data(), 1, high, wide, vectors ? "not finite" : "nan");
  CHECK(same_bits(saved_weights(net), before));
}

TEST_CASE("each thread has its own last error") {
  check_refusal(perceptile_save(nullptr, "net") == PERCEPTILE_FAILED, "'net' is null");
  std::string at_first = "unset";
  std::thread([&] {
    at_first = perceptile_last_error();
    perceptile_create("quack", "cpu", 2, 2);
  }).join();
  CHECK(at_first.empty());
  CHECK_THAT(perceptile_last_error(), mentions("'net' is null"));
}

}  // namespace
}  // namespace perceptile::test
