// What a program pays for a call of Net: from C++, from C and from Python, beside PyTorch or onnxruntime.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "commands.hpp"
#include "device_arrays.hpp"
#include "host_timing.hpp"
#include "perceptile/perceptile.h"
#include "perceptile/perceptile.hpp"
#include "programs.hpp"
#include "shape.hpp"
#include "sys/process.hpp"

namespace perceptile::bench {
namespace {

constexpr float rate = 1e-4F;

void expect_ok(int status) {
  if (status != PERCEPTILE_OK) throw Error(perceptile_last_error());
}

perceptile_matrix in_c(MatrixView view) {
  return {view.data,
          view.rows,
          view.columns,
          view.stride,
          static_cast<std::int32_t>(view.element),
          static_cast<std::int32_t>(view.memory)};
}

/// One net and number of rows, with the same model behind a Net and behind a handle of the C API.
class Case {
 public:
  Case(const std::filesystem::path& file, const Device& device, int rows)
      : model_(Model::load(file)),
        device_(device),
        net_(model_, device),
        handle_(perceptile_load(file.c_str(), nullptr, device.name().c_str()), perceptile_destroy),
        arrays_(net_),
        rows_(rows),
        inputs_(random_inputs(rows)),
        scores_(static_cast<std::size_t>(rows) * classes()),
        // The peer gets bf16 on a GPU too.
        x_(arrays_.place(on_host(inputs_.data(), rows, width()),
                         device.is_cuda() ? Element::bf16 : Element::fp32)),
        y_(arrays_.place(on_host(scores_.data(), rows, classes()), Element::fp32)) {}

  Times inference(bool on_the_host) {
    const MatrixView x = on_the_host ? on_host(inputs_.data(), rows_, width()) : x_;
    const MatrixView y = on_the_host ? on_host(scores_.data(), rows_, classes()) : y_;
    const perceptile_matrix c_x = in_c(x);
    const perceptile_matrix c_y = in_c(y);
    const Times times = time_calls(
        {{"C++", [&] { net_.predict(x, y); }, waiter()},
         {"C", [&] { expect_ok(perceptile_infer(handle_.get(), &c_x, &c_y, nullptr)); }, waiter()}});
    if (!on_the_host) scores_ = arrays_.read(y);
    return times;
  }

  /// Of the last rows of the latest `inference`, as a share of the largest score.
  [[nodiscard]] double error() const {
    const std::size_t rows = std::min(rows_, 64);
    const std::vector<float> want = model_.scores(std::span(inputs_).last(rows * width()));
    const std::span<const float> got = std::span(scores_).last(want.size());
    double worst = 0;
    double largest = 0;
    for (std::size_t i = 0; i < want.size(); ++i) {
      worst = std::isfinite(got[i]) ? std::max<double>(worst, std::abs(got[i] - want[i])) : HUGE_VAL;
      largest = std::max<double>(largest, std::abs(want[i]));
    }
    return worst / largest;
  }

  Times training() {
    const std::vector<std::int32_t> labels = labels_for(rows_);
    const MatrixView targets = arrays_.place(on_host(labels.data(), rows_), Element::int32);
    const perceptile_matrix c_x = in_c(x_);
    const perceptile_matrix c_targets = in_c(targets);
    const auto step = [&] { net_.train(x_, targets, rate); };
    const auto predict = [&] { net_.predict(x_, y_); };
    Times times = time_calls(
        {{"C++", step, waiter()},
         {"C", [&] { expect_ok(perceptile_train(handle_.get(), &c_x, &c_targets, nullptr, rate, nullptr)); },
          waiter()},
         {"predict", predict, waiter()},
         {"in turn", [&] { predict(), step(); }, waiter()}});
    times["fit"] = step_inside_fit();
    return times;
  }

 private:
  [[nodiscard]] int width() const { return model_.network().inputs(); }
  [[nodiscard]] int classes() const { return model_.network().classes(); }

  [[nodiscard]] std::vector<float> random_inputs(int rows) const {
    std::vector<float> values(static_cast<std::size_t>(rows) * width());
    std::minstd_rand generator(1);
    for (float& value : values) value = static_cast<float>(generator()) * 0x1p-30F - 1;
    return values;
  }

  [[nodiscard]] std::vector<std::int32_t> labels_for(int rows) const {
    std::vector<std::int32_t> labels(rows);
    for (int row = 0; row < rows; ++row) labels[row] = row % classes();
    return labels;
  }

  /// Both use the default stream.
  std::function<void()> waiter() {
    return [this] { net_.take_stats(); };
  }

  [[nodiscard]] Summary step_inside_fit() const {
    const double work = 1.0 * rows_ * static_cast<double>(model_.network().parameter_count());
    const int steps = std::clamp(static_cast<int>((device_.is_cuda() ? 3e11 : 1e9) / work), 1,
                                 std::min(256, (1 << 17) / rows_));
    Recipe recipe = net_.recipe();
    recipe.epochs = 5;
    recipe.rate.first = recipe.rate.last = rate;
    Dataset data{"random", model_.class_names(), {}, {}};
    data.train = {1, width(), random_inputs(steps * rows_), labels_for(steps * rows_),
                  std::vector<std::string>(width())};
    std::vector<double> times;
    Trainer(recipe, device_, model_).fit(data, [&](const EpochStats& stats) {
      if (stats.epoch > 1) times.push_back(1e6 * stats.train_seconds / steps);
    });
    return Summary::of(times);
  }

  Model model_;
  Device device_;
  Net net_;
  std::unique_ptr<perceptile_net, decltype(&perceptile_destroy)> handle_;
  DeviceArrays arrays_;
  int rows_;
  std::vector<float> inputs_;
  std::vector<float> scores_;
  MatrixView x_;
  MatrixView y_;
};

/// A line of a table, which the script adds its times to.
struct Row {
  std::string kind;  ///< "predict", "host" or "train"
  std::string net;
  std::filesystem::path file;
  int rows;
  Times times;
  double error = 0;
};

void add_python(std::vector<Row>& rows, const CallsOptions& options, const Device& device,
                const std::filesystem::path& folder) {
  nlohmann::json jobs;
  for (const Row& row : rows)
    jobs.push_back({{"kind", row.kind}, {"model", row.file.string()}, {"rows", row.rows}});
  const nlohmann::json results = run_script(options.peer, jobs, device, folder);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const auto& [name, turns] : results.at(i).at("times").items())
      rows[i].times[name] = Summary::of(turns);
    rows[i].error = std::max<double>(rows[i].error, results.at(i).at("error"));
  }
}

double slowest_interface(const Times& times) {
  return std::max({times.at("C++").median, times.at("C").median, times.at("Python").median});
}

void print_table(const std::vector<Row>& rows, const std::string& kind,
                 const std::vector<std::string>& columns, const std::string& heading,
                 const std::function<std::string(const Times&)>& ratios) {
  fmt::print("{:34}{:>7}", "net", "rows");
  for (const std::string& column : columns) fmt::print("{:>18}", column);
  fmt::print("  {}\n", heading);
  for (const Row& row : rows) {
    if (row.kind != kind) continue;
    fmt::print("{:34}{:7}", row.net, row.rows);
    for (const std::string& column : columns) fmt::print("{}", cell(row.times.at(column)));
    fmt::print("  {}\n", ratios(row.times));
  }
}

void print_tables(const std::vector<Row>& rows, bool on_gpu) {
  fmt::print(
      "\nMicroseconds a call: the median of the turns, and half their range.\n\nInference, beside {}\n",
      on_gpu ? "PyTorch in bf16 from a CUDA graph" : "onnxruntime");
  std::vector<std::string> columns{"C++", "C", "Python", "peer"};
  if (on_gpu) columns.insert(columns.end() - 1, "Python, graph");
  std::vector<double> speedups;
  print_table(rows, "predict", columns, "the peer's time over our slowest", [&](const Times& times) {
    return fmt::format("{:.2f}", speedups.emplace_back(times.at("peer").median / slowest_interface(times)));
  });
  fmt::print("geometric mean {:.2f}, lowest {:.2f}\n", geometric_mean(speedups), std::ranges::min(speedups));
  if (on_gpu) {
    fmt::print("\nFrom the host to the host\n");
    print_table(rows, "host", {"C++", "C", "Python", "peer"}, "", [](const Times&) { return ""; });
  }
  if (std::ranges::count(rows, "train", &Row::kind) == 0) return;
  fmt::print("\nA step of AdamW\n");
  print_table(rows, "train", {"C++", "C", "Python", "fit", "predict", "in turn"},
              "our slowest over fit, in turn over apart", [](const Times& times) {
                return fmt::format(
                    "{:.2f}  {:.2f}", slowest_interface(times) / times.at("fit").median,
                    times.at("in turn").median / (times.at("C++").median + times.at("predict").median));
              });
}

}  // namespace

bool calls(const CallsOptions& options, const Device& device) {
  const TemporaryFolder folder;
  std::vector<Row> rows;
  for (const std::string& text : options.nets) {
    const std::vector<int> widths = parse_widths(text);
    for (const int count : options.rows) {
      Recipe recipe = Recipe::preset("table");
      recipe.layers.assign(widths.begin() + 1, widths.end() - 1);
      recipe.activation = Activation::relu;
      recipe.precision = Precision::bf16;
      recipe.batch = count;
      const std::filesystem::path file = folder.path() / fmt::format("{}.safetensors", rows.size());
      Net(recipe, Device::cpu(), widths.front(), widths.back()).model().save(file);
      Case one(file, device, count);
      const auto add_inference = [&](const char* kind, bool on_the_host) {
        const Times times = one.inference(on_the_host);
        rows.push_back({kind, text, file, count, times, one.error()});
      };
      add_inference("predict", false);
      if (device.is_cuda() && count == 1) add_inference("host", true);
      if (device.is_cuda()) rows.push_back({"train", text, file, count, one.training()});
    }
  }
  add_python(rows, options, device, folder.path());
  print_tables(rows, device.is_cuda());
  const double worst = std::ranges::max(rows, {}, &Row::error).error;
  fmt::print(
      "\nThe outputs differ from fp32 on the CPU, and from the peer's, by at most {:.2g} of the largest.\n",
      worst);
  return worst <= (device.is_cuda() ? 0.05 : 1e-4);
}

}  // namespace perceptile::bench
