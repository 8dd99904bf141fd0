// Holdouts of whole groups.
#include "train/holdout.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "toy.hpp"

namespace perceptile::test {
namespace {

/// Each sample's label is the number of its group, and the groups take turns.
Dataset in_groups_of(const std::vector<int>& sizes) {
  Dataset data;
  for (int turn = 0; turn < std::ranges::max(sizes); ++turn) {
    for (int group = 0; group < std::ssize(sizes); ++group) {
      if (turn >= sizes[group]) continue;
      data.train.labels.push_back(group);
      data.train.groups.push_back(std::to_string(group));
    }
  }
  data.train.height = data.train.width = 1;
  data.train.pixels = std::vector<float>(data.train.count());
  return data;
}

std::vector<int> random_sizes(std::size_t groups, unsigned largest, std::mt19937& generator) {
  std::vector<int> sizes(groups);
  for (int& size : sizes) size = static_cast<int>(1 + generator() % largest);
  return sizes;
}

std::vector<std::int32_t> held_labels(const Dataset& data, const Holdout& holdout) {
  return hold_out(data, holdout).test.value_or(Split{}).labels;
}

std::set<std::int32_t> held_groups(const Dataset& data, const Holdout& holdout) {
  const std::vector<std::int32_t> labels = held_labels(data, holdout);
  return {labels.begin(), labels.end()};
}

TEST_CASE("folds by group share no group and cover the samples if the count divides them") {
  const int folds = GENERATE(2, 3, 5, 20);
  const int left_over = GENERATE(0, 1);
  std::mt19937 generator(folds);
  std::vector<int> sizes = random_sizes(300, 40, generator);
  const int count = std::reduce(sizes.begin(), sizes.end()) / folds + 1;
  sizes.push_back(count * folds - std::reduce(sizes.begin(), sizes.end()));
  if (left_over > 0) sizes.insert(sizes.end(), {3, 4});
  const Dataset data = in_groups_of(sizes);

  std::set<std::int32_t> seen;
  for (int fold = 1; fold <= folds; ++fold) {
    CHECK(std::ssize(held_labels(data, {count, fold})) == count);
    const std::vector<std::int32_t> trained = hold_out(data, {count, fold}).train.labels;
    CHECK(trained.size() + count == data.train.count());
    for (const std::int32_t group : held_groups(data, {count, fold})) {
      CHECK(std::ranges::count(trained, group) == 0);
      CHECK(seen.insert(group).second);
    }
  }
  CHECK((seen.size() == sizes.size()) == (left_over == 0));
}

TEST_CASE("one fold and the rest are as near to the count as any choice of groups") {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<int> sizes = random_sizes(8, 50, generator);
    const int samples = std::reduce(sizes.begin(), sizes.end());
    const int count = (samples + 1) / 2 + trial % 10;
    int nearest = samples;
    for (unsigned chosen = 0; chosen < 256; ++chosen) {
      int sum = 0;
      for (unsigned group = 0; group < 8; ++group) sum += (chosen >> group & 1U) != 0 ? sizes[group] : 0;
      nearest = std::min(nearest, std::abs(sum - count));
    }
    CHECK(std::abs(std::ssize(held_labels(in_groups_of(sizes), {count, 1})) - count) == nearest);
  }
}

TEST_CASE("a group that is larger than the count gets the last fold") {
  const Dataset data = in_groups_of({70, 5, 5, 5, 5, 5, 5});
  CHECK(held_labels(data, {25, 1}).size() == 10);
  CHECK(held_groups(data, {25, 4}) == std::set{0});
}

TEST_CASE("a count of one leaves one group out") {
  const Dataset data = in_groups_of({4, 2, 3});
  CHECK(held_groups(data, {1, 1}) == std::set{1});
  CHECK(held_groups(data, {1, 2}) == std::set{2});
  CHECK(held_groups(data, {1, 3}) == std::set{0});
  CHECK_THROWS_WITH(hold_out(data, {1, 4}), mentions("no fold 4: the samples have only 3 groups"));
}

TEST_CASE("the folds by group are those that saved runs had") {
  std::mt19937 generator(7);
  const Dataset data = in_groups_of(random_sizes(200, 90, generator));
  std::vector<std::string> digests;
  for (const Holdout holdout : {Holdout{4000, 1}, {4000, 2}, {1000, 3}, {200, 17}})
    digests.push_back(hold_out(data, holdout).train.digest());
  CHECK(digests == std::vector<std::string>{"ff5bd847", "d08dca06", "90612d7e", "53364bdb"});
}

TEST_CASE("the names of the groups change no fold and no digest") {
  const Dataset data = in_groups_of({3, 3, 3, 3, 3, 3});
  Dataset other = data;
  for (std::string& name : other.train.groups) name = std::string(1, static_cast<char>('z' - name[0] + '0'));
  CHECK(held_labels(other, {6, 2}) == held_labels(data, {6, 2}));
  CHECK(groups_digest(other.train) == groups_digest(data.train));
  other.train.groups.back() = other.train.groups.front();
  CHECK(groups_digest(other.train) != groups_digest(data.train));
  other.train.groups.clear();
  CHECK(other.train.digest() == data.train.digest());
}

TEST_CASE("a trainer validates on the same whole groups whatever its seed") {
  const Dataset data = toy_grouped_data();
  Recipe recipe = toy_batch_recipe();
  recipe.seed = GENERATE(1, 2);
  const Dataset parts = hold_out(data, {230, 2});
  Trainer on_the_rest(recipe, Device::cpu(1));
  recipe.holdout = {230, 2};
  Trainer trainer(recipe, Device::cpu(1));
  const EpochStats stats = trainer.train_epoch(data);
  CHECK(stats.train_loss == on_the_rest.train_epoch(parts).train_loss);
  CHECK(stats.validation_errors == evaluate(trainer.model(), parts, Device::cpu(1)).errors);
  CHECK(trainer.model().groups_digest() == groups_digest(data.train));
  CHECK(on_the_rest.model().groups_digest().empty());
}

TEST_CASE("groups that cannot be held out are refused") {
  CHECK_THROWS_WITH(hold_out(in_groups_of({10}), {5, 1}), mentions("at least 2 groups"));
  CHECK_THROWS_WITH(hold_out(in_groups_of({5, 5}), {9, 1}), mentions("takes all 2 groups"));

  Dataset data = toy_grouped_data();
  Recipe recipe = toy_recipe();
  CHECK_THROWS_WITH(Trainer(recipe, Device::cpu(1)).fit(data), mentions("no holdout"));
  recipe.holdout.count = 100;
  data.train.groups[3].clear();
  CHECK_THROWS_WITH(Trainer(recipe, Device::cpu(1)).fit(data), mentions("sample 3 has no name"));
  data.train.groups.pop_back();
  CHECK_THROWS_WITH(Trainer(recipe, Device::cpu(1)).fit(data),
                    mentions("1150 samples, but the groups of 1149"));
}

}  // namespace
}  // namespace perceptile::test
