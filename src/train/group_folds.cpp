#include "train/group_folds.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

namespace perceptile {
namespace {

using GroupSizes = std::span<const std::int64_t>;

/// A fold, or the samples that are left over when the count does not divide them.
struct Bin {
  std::int64_t excess = 0;  ///< its samples, less those that it should have
  std::vector<std::size_t> groups{};

  void add(std::size_t group, GroupSizes sizes) {
    groups.push_back(group);
    excess += sizes[group];
  }
};

/// The largest group first, each into the bin with the most room, as in scikit-learn's GroupKFold.
void fill_greedily(std::vector<Bin>& bins, GroupSizes sizes) {
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t group) { return sizes[group]; });
  using Entry = std::pair<std::int64_t, std::size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> emptiest;
  for (std::size_t bin = 0; bin < bins.size(); ++bin) emptiest.emplace(bins[bin].excess, bin);
  for (const std::size_t group : order) {
    const std::size_t bin = emptiest.top().second;
    emptiest.pop();
    bins[bin].add(group, sizes);
    emptiest.emplace(bins[bin].excess, bin);
  }
}

/// Shares out the first groups of two bins anew, by subset sum, if that brings their excesses closer.
bool rebalance(Bin& one, Bin& other, GroupSizes sizes) {
  // So many groups make nearly every sum, and more would only cost time.
  constexpr std::size_t max_moved = 64;
  const std::int64_t gap = std::abs(one.excess - other.excess);
  if (gap <= 1) return false;

  std::vector<std::size_t> pool = one.groups;
  pool.insert(pool.end(), other.groups.begin(), other.groups.end());
  std::ranges::sort(pool);
  pool.resize(std::min(pool.size(), max_moved));
  const auto without_pool = [&](const Bin& bin) {
    Bin rest{bin.excess};
    for (const std::size_t group : bin.groups) {
      rest.excess -= sizes[group];
      if (group > pool.back()) rest.add(group, sizes);
    }
    return rest;
  };
  Bin first = without_pool(one), second = without_pool(other);

  // needed[sum] is the length of the shortest start of the pool that has a subset with that sum.
  constexpr std::uint8_t unreachable = max_moved + 1;
  std::vector<std::uint8_t> needed{0};
  for (std::size_t k = 0; k < pool.size(); ++k) {
    const std::int64_t size = sizes[pool[k]];
    needed.resize(needed.size() + size, unreachable);
    for (std::int64_t sum = std::ssize(needed) - 1; sum >= size; --sum) {
      if (needed[sum] == unreachable && needed[sum - size] != unreachable)
        needed[sum] = static_cast<std::uint8_t>(k + 1);
    }
  }
  const std::int64_t total = std::ssize(needed) - 1;
  const auto gap_at = [&](std::int64_t sum) {
    return std::abs(first.excess + sum - (second.excess + total - sum));
  };
  std::int64_t best = 0;
  for (std::int64_t sum = 1; sum <= total; ++sum) {
    if (needed[sum] != unreachable && gap_at(sum) < gap_at(best)) best = sum;
  }
  if (gap_at(best) >= gap) return false;

  for (std::size_t k = pool.size(); k-- > 0;) {
    const bool taken = needed[best] == k + 1;
    (taken ? first : second).add(pool[k], sizes);
    if (taken) best -= sizes[pool[k]];
  }
  one = std::move(first);
  other = std::move(second);
  return true;
}

}  // namespace

std::vector<std::vector<std::size_t>> group_folds(GroupSizes sizes, std::int64_t count) {
  const std::int64_t samples = std::reduce(sizes.begin(), sizes.end());
  const std::size_t fold_count = std::min<std::size_t>(samples / count, sizes.size());
  std::vector<Bin> bins(fold_count, Bin{-count});
  if (samples % count > 0) bins.push_back({-(samples % count)});
  fill_greedily(bins, sizes);

  // Every gain lowers the sum of the squared excesses, so this ends. The window keeps many folds affordable.
  constexpr std::size_t window = 16;
  for (bool gained = true; gained;) {
    gained = false;
    for (std::size_t one = 0; one < bins.size(); ++one) {
      for (std::size_t other = one + 1; other < std::min(bins.size(), one + window); ++other)
        gained |= rebalance(bins[one], bins[other], sizes);
    }
  }

  bins.resize(fold_count);
  std::ranges::stable_sort(bins, {}, [](const Bin& bin) { return std::abs(bin.excess); });
  std::vector<std::vector<std::size_t>> folds;
  folds.reserve(fold_count);
  for (Bin& bin : bins) folds.push_back(std::move(bin.groups));
  return folds;
}

}  // namespace perceptile
