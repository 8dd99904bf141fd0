// The fused kernels' plans, for cards that need not be there.
#include <random>

#include "fused/plan.hpp"
#include "support/catch.hpp"

namespace perceptile::test {
namespace {

constexpr gemm::Card h100{.multiprocessors = 132, .shared_bytes = 227 * 1024, .path = gemm::Path::wgmma};
constexpr gemm::Card geforce{.multiprocessors = 28, .shared_bytes = 99 * 1024, .path = gemm::Path::mma};

TEST_CASE("every fused plan fits its card and gives each of its row blocks rows") {
  std::mt19937 generator(1);
  const auto draw = [&](double most) {
    return static_cast<int>(std::pow(most + 1, std::uniform_real_distribution<double>()(generator)));
  };
  int plans = 0;
  for (int turn = 0; turn < 2000; ++turn) {
    const gemm::Card& card = turn % 2 == 0 ? h100 : geforce;
    Network net{{draw(4000)}, turn % 3 == 0 ? Activation::relu : Activation::silu};
    for (int hidden = draw(11); hidden > 0; --hidden) net.widths.push_back(draw(128));
    net.widths.push_back(draw(1000));
    const int rows = draw(1e6);
    CAPTURE(net.widths, rows, card.multiprocessors);
    for (const fused::Plan& plan : fused::training_candidates(card, net, rows)) {
      ++plans;
      REQUIRE(plan.shared_bytes + 3072 <= card.shared_bytes);  // with the kernel's static arrays
      REQUIRE(plan.blocks + plan.head.blocks <= card.multiprocessors);
      REQUIRE(plan.first_updater < plan.blocks);
      REQUIRE(plan.row_blocks <= plan.blocks);
      REQUIRE((plan.row_blocks - 1) * plan.rows < rows);
      REQUIRE((plan.head.parts == 0 || plan.row_blocks * plan.rows >= rows));
      const int steps = fused::steps_in_launch(card, plan, rows);
      REQUIRE((steps == 1 || steps * fused::estimate(card, plan, rows) <= 2e5));
      // An epoch's last step may be of any smaller size.
      REQUIRE(fused::plan_training(card, net, draw(rows)).has_value());
    }
  }
  CHECK(plans >= 2000);
}

TEST_CASE("a first layer with many inputs gets a head at a small batch alone") {
  const Network net{{841, 128, 10}, Activation::relu};
  CHECK(fused::plan_training(h100, net, 64).value().head.parts == 4);
  CHECK_FALSE(fused::plan_training(h100, net, 4096).has_value());
}

}  // namespace
}  // namespace perceptile::test
