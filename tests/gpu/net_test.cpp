#include "gpu/guarded.hpp"
#include "perceptile/committee.hpp"
#include "train/net_checks.hpp"

namespace perceptile::test {
namespace {

/// With no stream, the default one.
Place gpu_place(Precision precision, Memory memory, const cuda::Stream& stream) {
  Place place{
      .device = Device::cuda(), .precision = precision, .memory = memory, .stream = cudaStream_t{stream}};
  if (memory == Memory::host) return place;
  place.allocate = [stream](std::size_t bytes) { return stream.allocate(bytes); };
  place.copy = [stream](void* to, const void* from, std::size_t bytes) {
    cuda::copy(static_cast<char*>(to), static_cast<const char*>(from), bytes, stream);
    stream.wait();
  };
  return place;
}

void in_each_place(const std::function<void(const Place&)>& check) {
  require_gpu();
  const cuda::Stream side;
  const cuda::Stream usual(nullptr);
  for (const Place& place :
       {gpu_place(Precision::bf16, Memory::device, side), gpu_place(Precision::fp16, Memory::device, usual),
        gpu_place(Precision::fp32, Memory::device, side), gpu_place(Precision::bf16, Memory::host, usual)}) {
    INFO("precision " << static_cast<int>(place.precision) << ", memory " << static_cast<int>(place.memory));
    check(place);
  }
}

}  // namespace

TEST_CASE("a net predicts for any shape, element and stride") { in_each_place(check_any_shape); }
TEST_CASE("a row's prediction does not depend on the other rows") {
  in_each_place(check_rows_are_independent);
}
TEST_CASE("forward, backward and update follow the oracle") { in_each_place(check_own_loss); }
TEST_CASE("a net trains as the oracle does") { in_each_place(check_optimizers); }
TEST_CASE("a net has robust losses, row weights and clipping") { in_each_place(check_losses); }
TEST_CASE("a net's saved state continues bit for bit") { in_each_place(check_saved_state); }
TEST_CASE("a bad value or call leaves a net as it was") { in_each_place(check_bad_values); }

TEST_CASE("a skipped step leaves no trace") { in_each_place(check_skipped_step); }

TEST_CASE("a step that is skipped for its very first input keeps the count of the steps before") {
  require_gpu();
  constexpr int rows = 200'000;
  const Place place = gpu_place(Precision::fp32, Memory::device, cuda::Stream());
  Recipe recipe = place.recipe({8}, rows);
  recipe.optimizer.kind = Optimizer::Kind::adamw;
  Net net(recipe, Device::cuda(), 32, 2);
  std::vector<float> x = random_values(std::size_t{32} * rows, 1);
  const Placed labels(place, std::vector<float>(rows, 1), 1, Element::int32);
  const Placed good(place, x, 32);
  x[0] = NAN;
  const Placed bad(place, x, 32);
  net.train(good, labels, 1e-3F, place.stream);
  const auto saved = net.save();
  net.train(bad, labels, 1e-3F, place.stream);
  CHECK_THROWS_WITH(net.take_stats(place.stream), mentions("an input is not finite"));
  CHECK((net.save() == saved));
}

TEST_CASE("a bad value on the device stops a step whose other matrices are on the host") {
  require_gpu();
  const cuda::Stream usual(nullptr);
  const Place on_gpu = gpu_place(Precision::fp32, Memory::device, usual);
  Recipe recipe = on_gpu.recipe({20}, 1);
  recipe.engine = GENERATE(Engine::automatic, Engine::step, Engine::sweep);
  Net net(recipe, Device::cuda(), 4, 3);
  const std::vector<float> start = parameters_of(net);
  const std::vector<float> x = random_values(std::size_t{4} * 200, 1);
  const Placed labels(on_gpu, std::vector<float>(200, 3), 1, Element::int32);
  CHECK_THROWS_WITH(net.train(on_host(x.data(), 200, 4), labels, 0.01F), mentions("is not one of the net's"));
  CHECK(same_bits(parameters_of(net), start));
}

TEST_CASE("an input beyond the range of fp16 stops its step") {
  require_gpu();
  Recipe recipe = Place().recipe({20}, 8);
  recipe.precision = Precision::fp16;
  recipe.activation = Activation::tanh;
  Net net(recipe, Device::cuda(), 1, 3);
  const std::vector<float> start = parameters_of(net);
  const float x = 70'000;
  const std::int32_t label = 1;
  CHECK_THROWS_WITH(net.train(on_host(&x, 1), on_host(&label, 1), 0.01F), mentions("an input is not finite"));
  CHECK(same_bits(parameters_of(net), start));
}

TEST_CASE("each kernel of a net's calls, on ragged sizes", "[sanitize]") {
  require_gpu();
  const Place place = gpu_place(Precision::bf16, Memory::device, cuda::Stream());
  for (const std::vector<int>& widths : {std::vector{37, 131, 19, 10}, std::vector{5, 100, 3}}) {
    const Net net = lively_net(place, widths);
    for (const int rows : {3, 700}) check_predictions(place, net, rows, Element::fp32, 1);
  }
  check_training(place, Engine::batch, 32, {.momentum = 0.5F, .clip_norm = 1e3F});
}

TEST_CASE("a trainer's robust losses ignore outliers") {
  require_gpu();
  check_robust_fit(Device::cuda(), 32);
}

TEST_CASE("a net predicts many rows as the CPU does") {
  in_each_place([](const Place& place) {
    for (const auto& [widths, rows] :
         {std::pair{std::vector{3, 4096, 16}, 40'001}, std::pair{std::vector{200, 712, 264, 10}, 9000},
          std::pair{std::vector{32, 64, 64, 4}, 70'001}}) {
      const Net net = lively_net(place, widths);
      INFO(name_of(net.network()));
      const std::vector<float> x = random_values(std::size_t{1} * rows * widths.front(), 1);
      const Placed y(place, rows, widths.back());
      const std::vector<double> want = widened(net.model().scores(x));
      net.predict(Placed(place, x, widths.front()), y, place.stream);
      CHECK(relative_error(y.values(), want) <= place.tolerance());
      net.predict_fp32(Placed(place, x, widths.front()), y, place.stream);
      CHECK(relative_error(y.values(), want) <= Place().tolerance());
    }
  });
}

TEST_CASE("a caller's graph replays steps and predictions") {
  require_gpu();
  const cuda::Stream stream;
  const Precision precision = GENERATE(Precision::bf16, Precision::fp32);
  const int batch = GENERATE(1, 48);
  const bool own_loss = GENERATE(false, true);
  CAPTURE(precision, batch, own_loss);
  const Place place = gpu_place(precision, Memory::device, stream);
  Recipe recipe = place.recipe({200, 30}, batch);
  if (batch > 1) recipe.optimizer = {.kind = Optimizer::Kind::adamw, .clip_norm = own_loss ? 0.5F : 0};
  Net replayed = lively_net(place, recipe, 20, 4);
  Net direct = lively_net(place, recipe, 20, 4);
  const Placed x(place, 48, 20);
  const Placed labels(place, as_floats(random_labels(48, 4, 1)), 1, Element::int64);
  const Placed y(place, 48, 4);
  const auto step = [&](Net& net) {
    if (own_loss) {
      net.forward(x, y, stream);
      net.backward(y, stream);
      net.update(1e-3F, stream);
    } else {
      net.train(x, labels, 1e-3F, stream);
    }
    net.predict(x, y, stream);
  };

  x.set(random_values(std::size_t{48} * 20, 0));
  step(replayed);
  step(direct);
  // A capture fails if a call allocates or waits.
  const cuda::Graph graph(stream, [&] { step(replayed); });
  for (int turn = 1; turn <= 6; ++turn) {
    x.set(random_values(std::size_t{48} * 20, turn));
    graph.launch(stream);
    const std::vector<float> got = y.values();
    step(direct);
    CHECK(same_bits(got, y.values()));
    if (turn == 2 || turn == 6) CHECK((replayed.save() == direct.save()));
    if (turn != 3) continue;
    // Larger calls move the net's buffers, and the graph must keep its own.
    const Placed many(place, 5000, 20);
    const Placed outputs(place, 5000, 4);
    replayed.forward(many, outputs, stream);
    replayed.predict(many, outputs, stream);
    stream.wait();
  }
  CHECK(replayed.take_stats(stream).loss == direct.take_stats(stream).loss);
}

TEST_CASE("what a graph cannot capture is refused with the cause") {
  require_gpu();
  const cuda::Stream stream;
  const Place place = gpu_place(Precision::bf16, Memory::device, stream);
  Net net = lively_net(place, {300, 300, 4});
  const Placed x(place, 8, 300);
  const Placed y(place, 8, 4);
  const Placed on_the_host({}, 8, 4);
  const auto capture = [&](const std::function<void()>& calls) { return cuda::Graph(stream, calls); };
  CHECK_THROWS_WITH(capture([&] { net.predict(x, y, stream); }),
                    mentions("the first call of a size allocates"));
  net.predict(x, y, stream);
  CHECK_THROWS_WITH(capture([&] { net.predict(x, on_the_host, stream); }), mentions("cannot capture"));
  CHECK_THROWS_WITH(capture([&] { net.take_stats(stream); }), mentions("cannot capture"));

  MatrixView mistaken = y;
  mistaken.memory = Memory::host;
  CHECK_THROWS_WITH(net.predict(x, mistaken, stream), mentions("said to be on the host, but is on cuda:0"));
  CHECK_THROWS_WITH(net.backward(mistaken, stream), mentions("said to be on the host, but is on cuda:0"));
  mistaken = on_the_host;
  mistaken.memory = Memory::device;
  CHECK_THROWS_WITH(net.predict(x, mistaken, stream), mentions("said to be on the device"));
  check_predictions(place, net, 8);
}

TEST_CASE("a committee is in fp32 unless it is asked for less") {
  require_gpu();
  const Model model = lively_net(Place(), {300, 400, 5}).model();
  const Split rows{1, 300, random_values(std::size_t{300} * 50, 1), std::vector<std::int32_t>(50),
                   std::vector<std::string>(300)};
  Committee committee(model);
  const std::vector<float> want = committee.probabilities(rows, Device::cpu());
  for (int call = 0; call < 2; ++call)
    CHECK(max_error(committee.probabilities(rows, Device::cuda()), want) <= 1e-5);
  committee.set_precision(Precision::bf16);
  const double error = max_error(committee.probabilities(rows, Device::cuda()), want);
  CHECK((error > 1e-5 && error <= 0.02));
}

}  // namespace perceptile::test
