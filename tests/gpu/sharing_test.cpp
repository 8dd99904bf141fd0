// A trainer shares its process with other trainers, and its machine with other programs.
#include "embed/together.hpp"
#include "engine/cuda/driver.hpp"
#include "gpu/problems.hpp"

namespace perceptile::test {

TEST_CASE("two trainers that need different amounts of shared memory run side by side") {
  const std::array problems{Problem::random({{4000, 40, 10}}, 1), Problem::random({{13, 20, 10}}, 1)};
  const auto train = [&](int index) {
    const Problem& problem = problems[index];
    const auto backend = problem.backend(Engine::resident);
    for (int step = 0; step < 3000; ++step) backend->train_rows(problem.inputs, problem.labels, 1e-4F);
    return backend->parameters(Weights::current);
  };
  const auto side_by_side = together(2, train);
  for (const int index : {0, 1}) REQUIRE(same_bits(side_by_side[index], train(index)));
}

TEST_CASE("the driver describes the card as the runtime does and knows of its context") {
  require_gpu();
  cudaDeviceProp properties{};
  REQUIRE(cudaGetDeviceProperties(&properties, 0) == cudaSuccess);
  REQUIRE(cuda::Driver::installed().capabilities.at(0) == 10 * properties.major + properties.minor);
  REQUIRE(cuda::has_context(0));
}

TEST_CASE("training on the second GPU opens no context on the first") {
  if (cuda::Driver::installed().capabilities.size() < 2) skip("it needs two GPUs");
  if (cuda::has_context(1)) FAIL("the second GPU is said to have a context before its first use");
  if (cuda::has_context(0)) skip("it needs a process of its own");
  if (const std::string reason = cuda::why_unusable(1); !reason.empty()) skip(reason);
  const auto current_after_training = [] {
    make_backend({{13, 20, 10}}, {}, Device::cuda(1))
        ->train_rows(random_values(13, 1), random_labels(1, 10, 2), 1e-3F);
    int device = -1;
    REQUIRE(cudaGetDevice(&device) == cudaSuccess);
    return device;
  };
  REQUIRE(current_after_training() == 1);
  REQUIRE_FALSE(cuda::has_context(0));

  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  REQUIRE(current_after_training() == 0);
}

}  // namespace perceptile::test
