// What is said of a GPU that cannot be used.
#include "engine/cuda/obstacle.hpp"

#include "support/catch.hpp"

namespace perceptile::test {
namespace {

cuda::LoadFailure without_code(int toolkit) { return {toolkit, true, "no kernel image"}; }

TEST_CASE("a card that the build has no code for is told the architecture to build") {
  const GpuObstacle obstacle = cuda::diagnose(without_code(13000), {13000, {61, 120}}, 1);
  CHECK(obstacle.wrong_build);
  CHECK_THAT(obstacle.reason, mentions("compute capability 12.0"));
  CHECK_THAT(obstacle.reason, mentions("-DCMAKE_CUDA_ARCHITECTURES=120"));
}

TEST_CASE("no rebuild is offered for a card that is too old") {
  for (const int driver : {12040, 13000}) {
    const GpuObstacle obstacle = cuda::diagnose(without_code(13000), {driver, {70, 75}}, 0);
    CHECK_FALSE(obstacle.wrong_build);
    CHECK_THAT(obstacle.reason, mentions("too old: it has compute capability 7.0"));
    CHECK(cuda::diagnose(without_code(13000), {driver, {70, 75}}, 1).wrong_build);
  }
}

TEST_CASE("an older toolkit is offered only to a driver that can run a supported one") {
  const cuda::LoadFailure failure{13000, false, "insufficient driver"};
  const GpuObstacle recent = cuda::diagnose(failure, {12020, {86}}, 0);
  CHECK(recent.wrong_build);
  CHECK_THAT(recent.reason, mentions("CUDA 12.2 and this build for CUDA 13.0"));
  CHECK(recent.reason.ends_with("rebuild with CUDA 12"));
  const GpuObstacle old = cuda::diagnose(failure, {11080, {86}}, 0);
  CHECK_FALSE(old.wrong_build);
  CHECK(old.reason.ends_with("update the driver"));
}

TEST_CASE("a build without CUDA is blamed only beside a card that another could use") {
  const cuda::LoadFailure failure{.message = "no GPU support"};
  CHECK(cuda::diagnose(failure, {12020, {86}}, 0).wrong_build);
  CHECK_THAT(cuda::diagnose(failure, {12020, {86}}, 0).reason, mentions("-DPERCEPTILE_CUDA=ON"));
  for (const cuda::Driver& driver : {cuda::Driver{}, {13000, {}}, {13000, {70}}, {11080, {86}}})
    CHECK_FALSE(cuda::diagnose(failure, driver, 0).wrong_build);
}

TEST_CASE("the build is not blamed for a busy or missing card") {
  const auto reason = [](int toolkit, const cuda::Driver& driver, int index) {
    const GpuObstacle obstacle = cuda::diagnose({toolkit, false, "the cause"}, driver, index);
    CHECK_FALSE(obstacle.wrong_build);
    return obstacle.reason;
  };
  CHECK(reason(12080, {12020, {86}}, 0) == "the GPU failed to start: the cause");
  CHECK(reason(13000, {}, 0) == "no NVIDIA driver was found");
  CHECK(reason(13000, {12020, {}}, 0) == "no GPU was found: the cause");
  CHECK(reason(13000, {13000, {86}}, 1) == "there is no GPU 1, only 1 in all");
}

}  // namespace
}  // namespace perceptile::test
