#include "elementwise/elementwise.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "builtin.hpp"
#include "commands.hpp"
#include "device_data.hpp"
#include "model/names.hpp"
#include "reference/loss.hpp"
#include "testbed/timing/timer.hpp"

namespace perceptile::bench {
namespace {

constexpr int cols = 4096;
constexpr int rows = 16000;
constexpr std::int64_t count = std::int64_t{rows} * cols;
constexpr int checked = 8000;  ///< the last elements, and a whole number of every loss's rows

class Table {
 public:
  [[nodiscard]] bool right() const { return right_; }

  void activation(const char* name, Activation activation) {
    const perceptile_dims dims{rows, 0, cols, static_cast<int>(activation), 0};
    const std::vector<float> z = tail(x_.data());
    std::vector<float> want(checked);
    reference::activation_forward<float>(checked, activation, z.data(), want.data());
    line(std::string(name) + " forward", 8.0 * count,
         through_abi(builtin::activation_forward,
                     perceptile_activation_forward_args{dims, {x_.data(), cols}, {out_.data(), cols}}),
         want);
    reference::activation_backward<float>(checked, activation, z.data(), tail(y_.data()).data(), want.data());
    line(std::string(name) + " backward", 12.0 * count,
         through_abi(builtin::activation_backward,
                     perceptile_activation_backward_args{
                         dims, {x_.data(), cols}, {y_.data(), cols}, {out_.data(), cols}}),
         want);
  }

  void loss(const char* name, Loss kind, int classes) {
    const std::int64_t samples = count / classes;
    std::vector<std::int32_t> labels(samples);
    for (std::int64_t i = 0; i < samples; ++i) labels[i] = static_cast<std::int32_t>(i * 7 % classes);
    const cuda::Buffer<std::int32_t> on_device(labels, stream_);
    const cuda::Buffer<float> losses(samples, stream_);
    std::vector<float> want(checked);
    std::vector<float> want_losses(checked);
    reference::loss_and_delta<float>(checked / classes, classes, kind, Activation::scaled_tanh, 0, 1,
                                     tail(x_.data()).data(), &labels[samples - checked / classes],
                                     want_losses.data(), want.data());
    const perceptile_loss_args args{{samples, 0, classes, PERCEPTILE_SCALED_TANH, static_cast<int>(kind)},
                                    {x_.data(), classes},
                                    on_device.data(),
                                    losses.data(),
                                    {out_.data(), classes},
                                    0,
                                    1};
    line(std::string(name) + ", " + std::to_string(classes) + " classes",
         8.0 * static_cast<double>(count + samples), through_abi(builtin::loss, args), want);
  }

  void optimizer(const char* name, const Optimizer& settings) {
    const int moments = reference::moment_count(settings);
    const auto step = reference::step_constants<float>(settings, 1e-3, 10);
    const cuda::Buffer<float> state(2 * count, stream_);
    std::vector<float> want = tail(out_.data());
    const std::vector<float> gradient = tail(x_.data());
    for (int i = 0; i < checked; ++i) {
      float first = 0;
      float second = 0;
      reference::with_moments(moments, [&](auto kind) {
        reference::optimizer_step<kind()>(step, gradient[i], want[i], first, second);
      });
    }
    line(
        name, (12.0 + 8 * moments) * count,
        [&] { elementwise::optimize(step, moments, x_.data(), out_.data(), state.data(), count, stream_); },
        want);
  }

 private:
  template <typename Args>
  [[nodiscard]] testbed::Enqueue through_abi(const perceptile_kernel& kernel, Args args) const {
    return [&kernel, args, this] {
      check(static_cast<cudaError_t>(kernel.launch(&args, nullptr, stream_)), "start a kernel");
    };
  }

  [[nodiscard]] std::vector<float> tail(const float* array) const {
    std::vector<float> values(checked);
    cuda::copy(values.data(), array + count - checked, checked, stream_);
    stream_.wait();
    return values;
  }

  /// `want` is what one call leaves at the end of the output.
  void line(const std::string& name, double bytes, const testbed::Enqueue& kernel,
            const std::vector<float>& want) {
    kernel();
    const bool right = std::ranges::equal(tail(out_.data()), want,
                                          [](float a, float b) { return std::abs(a - b) <= 1e-5F; });
    const auto timings = testbed::time_in_turns(
        stream_, {kernel, [&] { cuda::copy<float>(spare_.data(), y_.data(), count, stream_); }}, 4);
    const double ours = bytes / timings[0].median / 1e3;
    const double peer = 8.0 * count / timings[1].median / 1e3;
    fmt::print("{:30} {:7.1f} +-{:2.0f}% {:7.0f} {:10.0f} {:6.1f}%{}\n", name, timings[0].median,
               timings[0].spread(), ours, peer, 100 * ours / peer, right ? "" : "  WRONG");
    right_ = right_ && right;
  }

  cuda::Stream stream_;
  cuda::Matrix<float> x_ = random_matrix<float>(rows, cols, 1, stream_, 3);
  cuda::Matrix<float> y_ = random_matrix<float>(rows, cols, 2, stream_);
  cuda::Matrix<float> out_ = random_matrix<float>(rows, cols, 3, stream_);
  cuda::Matrix<float> spare_ = random_matrix<float>(rows, cols, 4, stream_);
  bool right_ = true;
};

}  // namespace

bool elementwise_kernels() {
  fmt::print("Arrays of {} MB, far beyond L2, beside a device-to-device copy.\n", 4 * count / 1'000'000);
  fmt::print("{:30}      us          GB/s  copy GB/s   share\n", "");
  Table table;
  for (const auto& [name, activation] : activation_names)
    table.activation(std::string(name).c_str(), activation);
  for (const int classes : {10, 100, 1000}) {
    table.loss("squared error", Loss::squared_error, classes);
    table.loss("cross-entropy", Loss::cross_entropy, classes);
  }
  table.optimizer("SGD", {});
  table.optimizer("SGD with momentum", {.momentum = 0.9F});
  table.optimizer("AdamW", {.kind = Optimizer::Kind::adamw, .weight_decay = 0.05F});
  return table.right();
}

}  // namespace perceptile::bench
