// A training set's way to a net's inputs, in each interpolation. The CPU checks every input that was timed.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <string>
#include <vector>

#include "commands.hpp"
#include "digits.hpp"
#include "engine/backend.hpp"
#include "engine/cuda/feed.hpp"
#include "model/names.hpp"
#include "testbed/timing/timer.hpp"
#include "train/initial_net.hpp"

namespace perceptile::bench {
namespace {

/// The largest difference between the GPU's inputs and the CPU's; NaN if any is.
float largest_difference(const Batch& samples, const Rows& want, const cuda::Stream& stream) {
  const auto inputs = cuda::inputs_of<float>(samples);
  const std::int64_t pitch = cuda::pitch_for(inputs.cols);
  std::vector<float> got(inputs.rows * pitch);
  cuda::copy(got.data(), inputs.data, got.size(), stream);
  stream.wait();
  float largest = 0;
  for (std::int64_t row = 0; row < inputs.rows; ++row) {
    for (int pixel = 0; pixel < inputs.cols; ++pixel) {
      const float difference = std::abs(got[row * pitch + pixel] - want.inputs[row * inputs.cols + pixel]);
      if (std::isnan(difference)) return difference;
      largest = std::max(largest, difference);
    }
  }
  return largest;
}

/// The interpolations take turns.
bool time_interpolations(const char* title, Recipe recipe, const Split& split) {
  const Network net = network_of(recipe, 10);
  const auto backend = make_backend(net, recipe, Device::cuda());
  const auto images = backend->load(split, true);
  const int count = static_cast<int>(images->count);

  const cuda::Stream stream;
  std::deque<cuda::Feed> feeds;
  std::vector<Batch> samples(interpolation_names.size());
  std::vector<testbed::Enqueue> calls;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    recipe.input.interpolation = interpolation_names[i].value;
    feeds.emplace_back(net, recipe, stream, PERCEPTILE_FP32);
    calls.emplace_back([&, i] { samples[i] = feeds[i].fetch(*images, {.epoch = 0}, 0, count); });
  }
  const std::vector<testbed::Summary> timings = testbed::time_in_turns(stream, calls, 2);

  bool right = true;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    recipe.input.interpolation = interpolation_names[i].value;
    const float difference = largest_difference(samples[i], deformed(split, recipe, 0, 0, count), stream);
    const bool same = difference <= 1e-3F;
    fmt::print("{:11} {:8} {} images to fp32 in {:.3f} ms +-{:.0f}%, within {:.1e} of the CPU{}\n", title,
               std::string(interpolation_names[i].name), count, timings[i].median / 1000, timings[i].spread(),
               difference, same ? "" : "  WRONG");
    right = right && same;
  }
  return right;
}

}  // namespace

bool deformation(const Dataset& data) {
  Recipe undeformed;
  undeformed.deformation.enabled = false;
  bool right = time_interpolations("resize only", undeformed, data.train);
  for (const char* name : {"paper-4", "fast"})
    right = time_interpolations(name, Recipe::preset(name), data.train) && right;
  return right;
}

}  // namespace perceptile::bench
