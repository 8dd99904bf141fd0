// Training with outside kernels on a GPU. tests/abi runs the same checks on the CPU.
#include "abi/outside_checks.hpp"
#include "engine/cuda/gpu_machine.hpp"
#include "gpu/guarded.hpp"

namespace perceptile::test {
namespace {

Platform on_gpu() {
  require_gpu();
  return {Device::cuda(), [](void* stream) -> std::unique_ptr<abi::Machine> {
            return std::make_unique<cuda::GpuMachine>(static_cast<cudaStream_t>(stream));
          }};
}

}  // namespace

TEST_CASE("each operation can come from outside in any storage type and alignment") {
  check_each_operation(on_gpu());
}

TEST_CASE("kernels for all eight operations train together") {
  check_all_together(on_gpu(), Lesson(GENERATE(1, 32)));
}

TEST_CASE("a call goes to the first outside kernel that supports it") { check_choice_of_kernel(on_gpu()); }

TEST_CASE("outside kernels are asked for a step or a gradient and for the identity as promised") {
  check_arguments(on_gpu());
}

TEST_CASE("a wrong outside kernel changes the result") { check_wrong_kernels(on_gpu()); }

TEST_CASE("an outside kernel that would serve no call is refused before any step") {
  check_idle_kernels(on_gpu());
}

TEST_CASE("an outside kernel that cannot run is an error that says why") { check_errors(on_gpu()); }

TEST_CASE("outside kernels serve the caller's own rows and epochs in turn") {
  check_steps_and_epochs(on_gpu());
}

TEST_CASE("on-line steps with an outside kernel are replayed from a graph") {
  const Platform platform = on_gpu();
  Lesson lesson(1, {}, 256);
  lesson.recipe.rate.last = lesson.recipe.rate.first;
  int calls = 0;
  const auto count = [&](void* /*args*/) {
    ++calls;
    return 0;
  };
  const Kernel loss = wrapped(platform, {.operation = PERCEPTILE_LOSS, .before = count});
  CHECK(Plain(platform, lesson).error_with({loss}) <= change_bound(PERCEPTILE_FP32));
  CHECK(calls == 64);
  CHECK(loss.launches() == lesson.steps());
}

TEST_CASE("copies for outside kernels stay within their memory", "[sanitize]") {
  check_all_together(on_gpu(), Lesson(GENERATE(1, 4), {}, 6));
}

}  // namespace perceptile::test
