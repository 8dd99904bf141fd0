#include "shape_timing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "device_arrays.hpp"
#include "programs.hpp"
#include "reference/loss.hpp"
#include "run/metrics.hpp"
#include "sys/process.hpp"
#include "util/files.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::bench {
namespace {

void require_learnt(double error_rate, const char* interface) {
  if (error_rate <= ShapeTask::max_error_rate) return;
  throw Error(fmt::format("through {}, it still gets {:.0f}% wrong", interface, 100 * error_rate));
}

Element element_of(Precision precision) {
  if (precision == Precision::fp32) return Element::fp32;
  return precision == Precision::bf16 ? Element::bf16 : Element::fp16;
}

/// A net that takes the task's cycled batches in turn.
class NetUnderTest {
 public:
  NetUnderTest(const ShapeTask& task, const Model& start, const Device& device)
      : task_(task), rows_(task.shape.batch), net_(start, device, task.recipe), arrays_(net_) {
    const Network& network = net_.network();
    const InputMapping& mapping = task.recipe.input;
    const Element element = element_of(task.recipe.precision);
    const std::int64_t rows = rows_ * task.cycled_batches;
    std::vector<float> inputs(rows * network.inputs());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = mapping.scale / 255 * static_cast<float>(task.values[i]) + mapping.offset;
    x_ = arrays_.place(on_host(inputs.data(), rows, network.inputs()), element, 8);  // padded like the peer's
    labels_ = arrays_.place(on_host(task.labels.data(), rows), Element::int32);
    const std::vector<float> zeros(rows_ * network.classes());
    y_ = arrays_.place(on_host(zeros.data(), rows_, network.classes()), element);
  }

  void step(void* stream = nullptr) {
    const std::int64_t first = steps_++ % task_.cycled_batches * rows_;
    net_.train(x_.slice(first, rows_), labels_.slice(first, rows_),
               static_cast<float>(task_.recipe.rate.first), stream);
  }
  void predict(std::int64_t first = 0, void* stream = nullptr) {
    net_.predict(x_.slice(first, rows_), y_, stream);
  }
  void wait() {
    arrays_.await_replays();
    net_.take_stats();
  }

  /// Trains until few predictions are wrong, and returns the steps that this took.
  int learn() {
    while (steps_ < ShapeTask::max_steps) {
      for (int more = std::max(steps_ / 2, 4); more > 0; --more) step();
      if (error_rate() <= ShapeTask::max_error_rate) break;
    }
    return steps_;
  }

  /// Of the first rows, by the same call that is timed.
  double error_rate() {
    const std::int64_t checked = std::min<std::int64_t>(x_.rows, 256);
    int errors = 0;
    for (std::int64_t first = 0; first < checked; first += rows_) {
      predict(first);
      wait();
      const std::vector<float> scores = arrays_.read(y_.slice(0, std::min(rows_, checked - first)));
      for (std::int64_t row = 0; row < std::ssize(scores) / y_.columns; ++row) {
        if (reference::best_class(y_.columns, &scores[row * y_.columns]) != task_.labels[first + row])
          ++errors;
      }
    }
    return errors / static_cast<double>(checked);
  }

  DeviceArrays& arrays() { return arrays_; }

 private:
  const ShapeTask& task_;
  std::int64_t rows_;
  Net net_;
  DeviceArrays arrays_;
  MatrixView x_;
  MatrixView labels_;
  MatrixView y_;
  int steps_ = 0;
};

}  // namespace

NetTimes time_net(const ShapeTask& task, const Model& start, const Device& device, Calls calls) {
  NetUnderTest net(task, start, device);
  const int steps_to_learn = net.learn();
  const auto wait = [&] { net.wait(); };
  const int together = calls == Calls::replayed ? 16 : 1;
  const auto call = [&](int key, auto once) {
    if (calls == Calls::cold) net.arrays().evict_cache();
    if (calls != Calls::replayed) return once(nullptr);
    net.arrays().replay(key, [&](void* stream) {
      for (int i = 0; i < together; ++i) once(stream);
    });
  };
  std::vector<Contender> contenders{
      {"step", [&] { call(0, [&](void* stream) { net.step(stream); }); }, wait},
      {"predict", [&] { call(1, [&](void* stream) { net.predict(0, stream); }); }, wait}};
  if (calls == Calls::cold) contenders.push_back({"evict", [&] { net.arrays().evict_cache(); }, wait});
  const Times times = time_calls(contenders);
  require_learnt(net.error_rate(), "Net");
  const auto of_one_call = [&](const char* name) {
    const double less = calls == Calls::cold ? times.at("evict").median : 0;
    const auto [median, lowest, highest] = times.at(name);
    return Summary{(median - less) / together, (lowest - less) / together, (highest - less) / together};
  };
  return {of_one_call("step"), of_one_call("predict"), steps_to_learn};
}

CommandTimes time_command(const ShapeTask& task, const Model& start, const Device& device, int steps,
                          const std::filesystem::path& program, const std::filesystem::path& folder) {
  const TemporaryFolder run;
  Recipe recipe = task.recipe;
  recipe.epochs = std::max(ceil_div(steps, task.epoch_steps), 6);
  write_atomically(run.path() / "recipe.json", recipe.to_json());
  start.save(run.path() / "start.safetensors");
  const bool images = task.shape.has_images();
  const Stopwatch wall;
  run_program(program,
              {"train", "--recipe", "recipe.json", "--init", "start.safetensors", "--data", folder / "x.npy",
               "--labels", folder / "labels.npy", images ? "--range" : "--shape",
               images ? "0:255" : "features", "--device", device.name(), "--out", "out"},
              run.path());
  const double wall_seconds = wall.seconds();

  const std::vector<EpochStats> epochs = read_metrics(run.path() / "out" / "metrics.csv");
  require_learnt(
      static_cast<double>(epochs.back().validation_errors) / static_cast<double>(task.labels.size()),
      "the command line");
  std::vector<double> times;
  for (const EpochStats& epoch : std::span(epochs).subspan(1))  // the first loads the kernels
    times.push_back(1e6 * epoch.train_seconds / task.epoch_steps);
  return {Summary::of(times), busiest_engine(epochs, recipe.engine), recipe.epochs * task.epoch_steps,
          wall_seconds};
}

}  // namespace perceptile::bench
