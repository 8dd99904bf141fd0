// What the host decides for the GPU's kernels. None of it needs a GPU.
#include "gemm/plan.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <tuple>

#include "engine/cuda/costs.hpp"
#include "online/resident_plan.hpp"
#include "support/catch.hpp"

namespace perceptile::test {
namespace {

using tile::Shape;

constexpr gemm::Card hopper{132, 232448, 50 << 20, gemm::Path::wgmma, {132, 66, 30, 15}};
constexpr gemm::Card ampere{68, 101376, 5 << 20, gemm::Path::mma, {}, 256};
const Network net_4{{841, 2500, 2000, 1500, 1000, 500, 10}};

gemm::Plan plan_for(const gemm::Card& card, Shape shape, gemm::Layout layout = gemm::Layout::nt) {
  return gemm::choose(card, {.shapes = {&shape, 1}, .layout = layout, .only_stores = true});
}

int blocks_of(const gemm::Plan& plan, Shape shape) { return plan.tiling().count(shape) * plan.cluster(); }

}  // namespace

TEST_CASE("a schedule gives each tile of each product once") {
  const bool lower = GENERATE(false, true);
  const Shape shapes[] = {{1, 1, 1, lower}, {4200, 700, 5}, {4200, 700, 5, lower}, {300, 300, 9, lower}};
  tile::Schedule<4> schedule{.tiling = {256, 96}, .bottom_up = GENERATE(false, true)};
  std::set<std::tuple<int, int, int>> want;
  for (int product = 0; const Shape& shape : shapes) {
    schedule.add(shape);
    for (int row = 0; row < shape.rows; row += 256) {
      for (int col = 0; col < shape.cols && (!shape.lower || col < row + 256); col += 96)
        want.emplace(product, row, col);
    }
    ++product;
  }
  REQUIRE(schedule.tiles == std::ssize(want));
  for (int index = 0; index < schedule.tiles; ++index) {
    const auto [product, row, col] = schedule[index];
    REQUIRE(want.erase({product, row, col}) == 1);
  }
}

TEST_CASE("a large product gets the widest tile and a pair of blocks") {
  REQUIRE(plan_for(hopper, {8192, 8192, 8192}) == gemm::Plan{128, 256, 2, 1});
  REQUIRE(plan_for(ampere, {4096, 4096, 4096}) == gemm::Plan{128, 128, 1, 1});
}

TEST_CASE("a divisor agrees with division up to the largest number") {
  for (const int value : {1, 2, 3, 7, 16, 127, 65535, 1 << 30, INT_MAX}) {
    for (const int number :
         {0, 1, value - 1, value, INT_MAX / value * value - 1, INT_MAX / value * value, INT_MAX}) {
      const auto [quotient, remainder] = tile::Divisor(value).divide(number);
      REQUIRE(quotient == number / value);
      REQUIRE(remainder == number % value);
    }
  }
}

TEST_CASE("a product of few rows is spread over a third of the card or more in one wave") {
  const Shape shape = GENERATE(Shape{128, 2000, 2500}, Shape{2, 4096, 4096}, Shape{64, 1024, 4096});
  const int blocks = blocks_of(plan_for(hopper, shape, GENERATE(gemm::Layout::nt, gemm::Layout::nn)), shape);
  REQUIRE(blocks > hopper.multiprocessors / 3);
  REQUIRE(blocks <= hopper.multiprocessors);
}

TEST_CASE("the gradient of a narrow layer at a large batch splits its depth as far as each path can") {
  const Shape shape{64, 72, 16384};
  REQUIRE(plan_for(hopper, shape, gemm::Layout::tn).split == 8);
  REQUIRE(plan_for(ampere, shape, gemm::Layout::tn).split == 4);
}

TEST_CASE("a product just over one wave of square tiles gets a tile that needs only one") {
  const Shape shape = GENERATE(Shape{2504, 848, 2048}, Shape{1024, 2504, 2000});
  const int blocks = blocks_of(plan_for(hopper, shape, gemm::Layout::tn), shape);
  REQUIRE(blocks_of({128, 128}, shape) > hopper.multiprocessors);
  REQUIRE(blocks <= hopper.multiprocessors);
}

TEST_CASE("a small layer occupies most of a card without wgmma") {
  const Shape shape{128, 500, 1000};
  REQUIRE(plan_for(ampere, shape).tiling().count(shape) > ampere.multiprocessors * 3 / 4);
}

TEST_CASE("the estimate of a group does not depend on which product comes first") {
  const gemm::Card card = GENERATE(hopper, ampere);
  const Shape deep_first[] = {{512, 512, 4096}, {512, 512, 64}};
  const Shape deep_last[] = {deep_first[1], deep_first[0]};
  const Shape shallow[] = {deep_first[1], deep_first[1]};
  for (const gemm::Plan& plan : gemm::candidates(card, {})) {
    const double time = gemm::estimate(card, {.shapes = deep_last}, plan);
    REQUIRE(std::abs(time - gemm::estimate(card, {.shapes = deep_first}, plan)) <= 1e-9);
    REQUIRE(time > gemm::estimate(card, {.shapes = shallow}, plan));
  }
}

TEST_CASE("two blocks of every mma.sync tile fit in the shared memory of an sm_86 multiprocessor") {
  constexpr int reserved_per_block = 1024;
  for (const tile::BlockShape& block : gemm::mma_tiles) {
    REQUIRE(2 * (block.shared_bytes() + reserved_per_block) <= 100 * 1024);
    REQUIRE(block.stages() >= 3);
  }
}

TEST_CASE("every plan fits in shared memory with a pipeline of three stages or more") {
  const gemm::Work work =
      GENERATE(gemm::Work{.widest = 320}, gemm::Work{.exit = gemm::Exit::fragments, .fetched_bytes = 2048});
  const std::vector<gemm::Plan> plans = gemm::candidates(hopper, work);
  REQUIRE(std::ranges::count(plans, gemm::Plan{128, work.widest, 2, 1}) == 1);
  for (const gemm::Plan& plan : plans) {
    const auto shared = gemm::SharedPlan::of(hopper, work, plan);
    REQUIRE(shared.bytes <= hopper.shared_bytes);
    REQUIRE(shared.stages >= 3);
  }
}

TEST_CASE("a card without large clusters is offered none") {
  gemm::Card card = hopper;
  card.clusters = {14, 7, 0, 0};
  const Shape shape{128, 16, 8192};
  for (const gemm::Plan& plan : gemm::candidates(card, {.shapes = {&shape, 1}})) REQUIRE(plan.cluster() <= 2);
}

TEST_CASE("net 4 stays wholly on a Hopper chip and overflows a smaller one") {
  const auto whole = online::ResidentPlan::of(net_4.widths, hopper);
  REQUIRE(whole->overflow_bytes() == 0);
  REQUIRE(4 * whole->shared_floats <= hopper.shared_bytes);
  REQUIRE(cuda::resident_cost(*whole, hopper) < cuda::step_cost(net_4, hopper));

  const auto part = online::ResidentPlan::of(net_4.widths, ampere);
  REQUIRE(part->overflow_bytes() > ampere.l2_bytes);
  REQUIRE(part->blocks <= ampere.multiprocessors);
  REQUIRE(4 * part->shared_floats <= ampere.shared_bytes);
  REQUIRE(cuda::resident_cost(*part, ampere) > cuda::step_cost(net_4, ampere));
}

TEST_CASE("a resident launch is short on a small card and never empty") {
  const auto rows = [](const Network& net, const gemm::Card& card) {
    const auto plan = online::ResidentPlan::of(net.widths, card);
    const int count = cuda::resident_launch_rows(plan.value(), card);
    REQUIRE((count == 1 || count * cuda::resident_cost(*plan, card) <= 2e5));
    return count;
  };
  REQUIRE(rows(net_4, hopper) >= 10000);
  REQUIRE(rows(net_4, ampere) < 1000);
  REQUIRE(rows({{20000, 20000, 10}}, {1, 8 << 20, 0}) == 1);
}

TEST_CASE("there is no resident plan for a net whose vectors overflow shared memory") {
  REQUIRE_FALSE(online::ResidentPlan::of(std::vector{841, 10}, hopper));
  REQUIRE_FALSE(online::ResidentPlan::of(std::vector{841, 100000, 100, 10}, hopper));
  REQUIRE_FALSE(online::ResidentPlan::of(std::vector{841, 1 << 24, 10}, hopper));
  REQUIRE_FALSE(online::ResidentPlan::of(std::vector(online::max_hidden_layers + 3, 10), hopper));
}

}  // namespace perceptile::test
