// A trainer shares its process with other trainers, and its machine with other programs.
#include "embed/together.hpp"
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

}  // namespace perceptile::test
