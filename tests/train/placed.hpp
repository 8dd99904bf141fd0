// A Net's matrices in either memory, and the oracle that its results are compared with.
#pragma once

#include <cstring>
#include <functional>
#include <memory>

#include "engine/host_matrix.hpp"
#include "perceptile/net.hpp"
#include "reference/backprop.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

/// Where a test's net and its matrices are.
struct Place {
  Device device = Device::cpu(3);
  Precision precision = Precision::fp32;
  Memory memory = Memory::host;
  void* stream = nullptr;
  std::function<std::shared_ptr<void>(std::size_t)> allocate = [](std::size_t bytes) {
    return std::shared_ptr<void>(std::malloc(bytes), std::free);
  };
  /// It waits for the stream.
  std::function<void(void*, const void*, std::size_t)> copy = std::memcpy;

  /// As a share of a result's largest value. It allows a few roundings to the operands' type.
  [[nodiscard]] double tolerance() const {
    return precision == Precision::bf16 ? 0x1p-5 : precision == Precision::fp16 ? 0x1p-8 : 1e-4;
  }
  [[nodiscard]] Recipe recipe(std::vector<int> layers, int batch = 32) const {
    Recipe made;
    made.layers = std::move(layers);
    made.activation = Activation::silu;
    made.loss = Loss::cross_entropy;
    made.initialization.kind = Initialization::Kind::fan_in;
    made.batch = batch;
    made.precision = precision;
    return made;
  }
};

/// A matrix with `padding` after each row, and a spare row. Those hold NaN, or -1, and must stay so.
class Placed {
 public:
  Placed(const Place& place, const std::vector<float>& values, std::int64_t columns,
         Element element = Element::fp32, int padding = 0)
      : place_(place),
        view_{nullptr, std::ssize(values) / columns, columns, columns + padding, element, place.memory},
        bytes_((view_.rows + 1) * view_.stride * bytes_of(element)),
        memory_(place.allocate(bytes_)) {
    view_.data = memory_.get();
    set(values);
  }
  /// For a result.
  Placed(const Place& place, std::int64_t rows, std::int64_t columns, Element element = Element::fp32,
         int padding = 0)
      : Placed(place, std::vector<float>(rows * columns, 77), columns, element, padding) {}

  operator MatrixView() const { return view_; }
  operator ConstMatrixView() const { return view_; }
  [[nodiscard]] MatrixView view() const { return view_; }

  void set(const std::vector<float>& values) const {
    std::vector<unsigned char> stored(bytes_, 0xff);
    convert_on_host({on_host(values.data(), view_.rows, view_.columns), in(stored)});
    place_.copy(view_.data, stored.data(), bytes_);
  }

  [[nodiscard]] std::vector<float> values() const {
    std::vector<unsigned char> stored(bytes_);
    place_.copy(stored.data(), view_.data, bytes_);
    std::vector<float> result(view_.rows * view_.columns);
    convert_on_host({in(stored), on_host(result.data(), view_.rows, view_.columns)});
    const std::size_t size = bytes_of(view_.element);
    for (std::int64_t row = 0; row < view_.rows; ++row)
      std::fill_n(&stored[row * view_.stride * size], view_.columns * size, 0xff);
    CHECK(std::ranges::count(stored, 0xff) == std::ssize(stored));
    return result;
  }

 private:
  [[nodiscard]] MatrixView in(std::vector<unsigned char>& stored) const {
    return {stored.data(), view_.rows, view_.columns, view_.stride, view_.element};
  }

  Place place_;
  MatrixView view_;
  std::size_t bytes_;
  std::shared_ptr<void> memory_;
};

inline std::vector<float> parameters_of(const Net& net) {
  const Model model = net.model();
  return {model.parameters().begin(), model.parameters().end()};
}

/// Its weights are large enough for every layer to show in the outputs.
inline Net lively_net(const Place& place, const Recipe& recipe, int inputs, int outputs) {
  Net net(recipe, place.device, inputs, outputs);
  std::vector<float> parameters = parameters_of(net);
  for (float& value : parameters) value *= 2.5F;
  net.set_parameters(Placed(place, parameters, std::ssize(parameters)), place.stream);
  REQUIRE(same_bits(parameters_of(net), parameters));
  return net;
}

inline double relative_error(const std::vector<float>& got, const std::vector<double>& want) {
  double largest = 1e-30;
  for (const double value : want) largest = std::max(largest, std::abs(value));
  return max_error(got, want) / largest;
}

/// The change from `start`, compared in the same way.
inline double error_of_change(const std::vector<float>& start, std::vector<float> got,
                              std::vector<double> want) {
  for (std::size_t i = 0; i < start.size(); ++i) {
    got[i] -= start[i];
    want[i] -= start[i];
  }
  return relative_error(got, want);
}

/// A pass in double.
struct DoublePass {
  Network network;
  std::vector<double> parameters;
  reference::Pass<double> pass;

  DoublePass(const Net& net, const std::vector<float>& x)
      : network(net.network()), parameters(widened(parameters_of(net))), pass(network, widened(x)) {
    reference::forward_pass<double>(network, parameters, pass, [](int, auto&) {});
  }

  [[nodiscard]] const std::vector<double>& y() const { return pass.z.back(); }

  std::vector<double> gradient(const std::vector<double>& dy) {
    pass.delta.back() = dy;
    reference::backward_pass<double>(network, parameters, pass, [](int, auto&) {});
    std::vector<double> flat(parameters.size());
    reference::add_gradient<double>(network, pass, 1, 0, flat);
    return flat;
  }

  /// After `gradient`.
  [[nodiscard]] std::vector<double> dx() const {
    std::vector<double> result(pass.input[0].size());
    reference::linear_backward(pass.rows(), network.inputs(), network.outputs(0), pass.delta[0].data(),
                               parameters.data(), result.data());
    return result;
  }

  /// The parameters after a step of plain SGD.
  [[nodiscard]] std::vector<double> stepped(const std::vector<double>& flat, double rate) const {
    std::vector<double> result = parameters;
    for (std::size_t i = 0; i < result.size(); ++i) result[i] -= rate * flat[i];
    return result;
  }
};

}  // namespace perceptile::test
