#include "double_sgd.hpp"

#include <algorithm>

#include "reference/loss.hpp"
#include "testbed/timing/cublas.hpp"

namespace perceptile::bench {

std::vector<double> double_sgd(const Network& net, std::span<const float> start, const Rows& rows,
                               const reference::OnlineStep<double>& step) {
  using Vector = std::vector<double>;
  const cuda::Stream stream;
  const testbed::Cublas blas(testbed::Cublas::at_its_best, stream);
  const cuda::Buffer<double> parameters(Vector(start.begin(), start.end()), stream);
  std::vector<cuda::Buffer<double>> inputs;
  std::vector<cuda::Buffer<double>> outputs;
  for (int layer = 0; layer < net.layers(); ++layer) {
    inputs.emplace_back(net.inputs(layer), stream);
    outputs.emplace_back(net.outputs(layer), stream);
  }
  const cuda::Buffer<double> gradient(std::ranges::max(net.widths), stream);
  const double one = 1;
  const double zero = 0;
  const double factor = -step.rate;
  const double keep = step.keep(1);

  for (std::int64_t row = 0; row < std::ssize(rows.labels); ++row) {
    const Rows sample = rows.slice(row, 1);
    Vector values(sample.inputs.begin(), sample.inputs.end());
    std::vector<Vector> z;
    for (int layer = 0; layer < net.layers(); ++layer) {
      const int in = net.inputs(layer);
      const int out = net.outputs(layer);
      inputs[layer].upload(values, stream);
      cuda::copy<double>(outputs[layer].data(), parameters.data() + net.bias_offset(layer), out, stream);
      testbed::check_cublas(cublasDgemv(blas, CUBLAS_OP_T, in, out, &one,
                                        parameters.data() + net.weight_offset(layer), in,
                                        inputs[layer].data(), 1, &one, outputs[layer].data(), 1));
      z.push_back(values = outputs[layer].download(stream));
      reference::activation_forward(out, net.activation, z.back().data(), values.data());
    }
    double loss = 0;
    reference::loss_and_delta(1, net.classes(), net.loss, net.output_activation(), step.smoothing, 1.0,
                              z.back().data(), sample.labels.data(), &loss, values.data());
    for (int layer = net.layers() - 1; layer >= 0; --layer) {
      const int in = net.inputs(layer);
      const int out = net.outputs(layer);
      double* weights = parameters.data() + net.weight_offset(layer);
      const double* delta = outputs[layer].data();
      outputs[layer].upload(values, stream);
      if (layer > 0) {
        testbed::check_cublas(
            cublasDgemv(blas, CUBLAS_OP_N, in, out, &one, weights, in, delta, 1, &zero, gradient.data(), 1));
        values = gradient.download(stream);
        values.resize(in);
        reference::activation_backward(in, net.activation, z[layer - 1].data(), values.data(), values.data());
      }
      if (keep != 1)
        testbed::check_cublas(
            cublasDscal(blas, (in + 1) * out, &keep, weights, 1));  // the biases follow the weights
      testbed::check_cublas(
          cublasDger(blas, in, out, &factor, inputs[layer].data(), 1, delta, 1, weights, in));
      testbed::check_cublas(
          cublasDaxpy(blas, out, &factor, delta, 1, parameters.data() + net.bias_offset(layer), 1));
    }
  }
  return parameters.download(stream);
}

}  // namespace perceptile::bench
