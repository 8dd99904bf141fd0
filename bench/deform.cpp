#include <algorithm>
#include <cmath>
#include <cstdio>

#include "commands.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/feed.hpp"
#include "digits.hpp"
#include "race.hpp"
#include "train/initial_net.hpp"

namespace perceptile::bench {

bool deformation(const Dataset& data) {
  bool right = true;
  for (const char* name : {"paper-4", "fast"}) {
    const Recipe recipe = Recipe::preset(name);
    const Network net = network_of(recipe, 10);
    const auto split = cuda::make_backend(net, recipe, 0)->load(data.train, true);
    const auto& images = dynamic_cast<const cuda::DeviceImages&>(*split);
    const cuda::Training training{net, recipe, gemm::Card::current()};
    cuda::Feed feed(training, PERCEPTILE_FP32);
    const int count = static_cast<int>(images.count());
    cuda::Samples samples{};
    const Timing timing =
        race(training.stream, {[&] { samples = feed.next(images, {recipe.input, 0}, 0, count); }}, 2)[0];

    const int checked = std::min(count, 64);
    const Rows want = deformed(data.train, recipe, 0, count - checked, checked);
    std::vector<float> got(net.inputs());
    bool same = true;
    for (int row = 0; row < checked; ++row) {
      cuda::copy(got.data(), samples.inputs<float>().at(count - checked + row, 0), got.size(),
                 training.stream);
      training.stream.wait();
      same = same && std::ranges::equal(got, want.slice(row, 1).inputs,
                                        [](float a, float b) { return std::abs(a - b) <= 1e-3F; });
    }
    std::printf("%-8s %d images to fp32 in %.3f ms +-%.0f%%%s\n", name, count, timing.median / 1000,
                timing.spread(), same ? "" : "  WRONG");
    right = right && same;
  }
  return right;
}

}  // namespace perceptile::bench
