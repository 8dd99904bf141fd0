#include "run/rank.hpp"

#include <unistd.h>

#include <map>
#include <string>

#include "support/catch.hpp"

namespace perceptile::test {
namespace {

using Variables = std::map<std::string, std::string>;

Rank rank_in(const Variables& variables) {
  return read_rank(
      [&](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; });
}

TEST_CASE("a rank comes from the nearest launcher") {
  Variables variables{{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}, {"PMI_SIZE", ""}};
  CHECK((rank_in(variables) == Rank{0, 1, 0}));  // a script under sbatch
  variables = {
      {"SLURM_NTASKS", "8"}, {"SLURM_STEP_NUM_TASKS", "6"}, {"SLURM_PROCID", "5"}, {"SLURM_LOCALID", "2"}};
  CHECK((rank_in(variables) == Rank{5, 6, 2}));
  variables.insert({{"PMI_SIZE", "12"}, {"PMI_RANK", "11"}});
  CHECK((rank_in(variables) == Rank{11, 12, 2}));
  variables.insert({"MPI_LOCALRANKID", "3"});
  CHECK((rank_in(variables) == Rank{11, 12, 3}));
  variables.insert(
      {{"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"}});
  CHECK((rank_in(variables) == Rank{3, 4, 1}));
  CHECK((rank_in({{"PMI_SIZE", "4"}, {"PMI_RANK", "2"}}) == Rank{2, 4, 2}));
}

TEST_CASE("step variables that were only inherited make no rank") {
  Variables variables{{"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}};
  if (GENERATE(false, true)) variables.insert({{"PMI_SIZE", "4"}, {"PMI_RANK", "0"}});
  REQUIRE(rank_in(variables).count == 4);
  const auto [name, value] = GENERATE(table<std::string, std::string>(
      {{"SLURM_PTY_PORT", "40123"}, {"SLURM_STEP_ID", "4294967290"}, {"SLURM_STEP_ID", "-5"}}));
  variables[name] = value;
  CHECK(rank_in(variables) == Rank{});

  SECTION("but MPICH's launcher called from there does") {
    variables.insert({{"PMI_SIZE", "4"}, {"PMI_RANK", "0"}, {"MPI_LOCALRANKID", "0"}});
    CHECK(rank_in(variables).count == 4);
  }
  SECTION("and so does Open MPI's") {
    variables.insert(
        {{"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_RANK", "0"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "0"}});
    CHECK(rank_in(variables).count == 4);
  }
  SECTION("and so does srun") {
    variables["SLURM_STEP_ID"] = "1";
    variables["SLURM_TASK_PID"] = std::to_string(getpid());
    CHECK(rank_in(variables).count == 4);
  }
}

TEST_CASE("a launcher's variables that make no rank are refused") {
  CHECK_THROWS_WITH(rank_in({{"PMI_SIZE", "2"}}), mentions("PMI_RANK is not a number below it"));
  CHECK_THROWS_WITH(rank_in({{"PMI_SIZE", "2"}, {"PMI_RANK", "2"}}), mentions("PMI_SIZE is 2"));
  CHECK_THROWS_WITH(rank_in({{"PMI_SIZE", "2"}, {"PMI_RANK", "-1"}}), mentions("PMI_RANK is '-1'"));
  CHECK_THROWS_WITH(rank_in({{"PMI_SIZE", "2x"}}), mentions("PMI_SIZE is '2x'"));
}

TEST_CASE("each rank of a machine gets its own GPU while they last") {
  const auto gpu = [](int on_node, int cards) {
    int probes = 0;
    const auto card = choose_gpu(on_node, cards, [&](int /*card*/) { return ++probes > 0; });
    CHECK(probes == std::min(cards, 1));
    return card.value_or(-1);
  };
  for (int on_node = 0; on_node < 8; ++on_node) {
    CHECK(gpu(on_node, 8) == on_node);
    CHECK(gpu(on_node, 3) == on_node % 3);
    CHECK(gpu(on_node, 1) == 0);
    CHECK(gpu(on_node, 0) == -1);
    CHECK(choose_gpu(on_node, 3, [](int card) { return card == 1; }) == 1);
  }
}

TEST_CASE("a step of one task ignores the PMI variables of the shell that started it") {
  const Rank rank = rank_in({{"PMI_SIZE", "4"},
                             {"PMI_RANK", "0"},
                             {"SLURM_STEP_NUM_TASKS", "1"},
                             {"SLURM_PROCID", "0"},
                             {"SLURM_PTY_PORT", "40123"},
                             {"SLURM_TASK_PID", std::to_string(getpid())}});
  CHECK(rank.count == 1);
}

}  // namespace
}  // namespace perceptile::test
