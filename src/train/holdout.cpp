#include "train/holdout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "reference/random.hpp"
#include "train/group_folds.hpp"
#include "util/crc32.hpp"

namespace perceptile {
namespace {

/// Files are often sorted by class or by writer, so the folds are cut from a shuffled order. Saved runs
/// depend on that order: it is the shuffle of an epoch that no run reaches.
std::size_t shuffled_place(std::size_t index, std::size_t count) {
  constexpr std::uint32_t epoch = 0xFFFFFFFF;
  return reference::shuffled(0, epoch, static_cast<std::uint32_t>(count), static_cast<std::uint32_t>(index));
}

/// Each sample's group, numbered from 0 in the order of first appearance.
std::vector<std::int32_t> group_numbers(const Split& split) {
  std::unordered_map<std::string_view, std::int32_t> number_of;
  std::vector<std::int32_t> numbers;
  numbers.reserve(split.groups.size());
  for (const std::string& name : split.groups)
    numbers.push_back(number_of.try_emplace(name, static_cast<std::int32_t>(number_of.size())).first->second);
  return numbers;
}

/// Whether each sample's group is in the fold.
std::vector<bool> held_by_group(const Split& split, const Holdout& holdout) {
  const std::vector<std::int32_t> numbers = group_numbers(split);
  const std::size_t groups = std::ranges::max(numbers) + 1;
  if (groups < 2) throw Error("a holdout by group needs at least 2 groups, and all the samples are in one");
  std::vector<std::size_t> place(groups);
  for (std::size_t group = 0; group < groups; ++group) place[group] = shuffled_place(group, groups);
  std::vector<std::int64_t> sizes(groups);
  for (const std::int32_t group : numbers) ++sizes[place[group]];

  const std::vector<std::vector<std::size_t>> folds = group_folds(sizes, holdout.count);
  if (holdout.fold > std::ssize(folds))
    throw Error(fmt::format("there is no fold {}: the samples have only {} groups", holdout.fold, groups));
  const std::vector<std::size_t>& fold = folds[holdout.fold - 1];
  if (fold.size() == groups) {
    throw Error(fmt::format("a holdout of {} takes all {} groups, and leaves none to train on", holdout.count,
                            groups));
  }
  std::vector<bool> in_fold(groups), held;
  for (const std::size_t group : fold) in_fold[group] = true;
  held.reserve(numbers.size());
  for (const std::int32_t group : numbers) held.push_back(in_fold[place[group]]);
  return held;
}

}  // namespace

Dataset hold_out(const Dataset& data, const Holdout& holdout) {
  const std::size_t samples = data.train.count();
  const std::size_t count = holdout.count;
  const std::size_t fold = holdout.fold;
  if (count >= samples) {
    throw Error(fmt::format("a holdout of {} leaves none of the {} samples to train on", count, samples));
  }
  if (fold > samples / count) {
    throw Error(fmt::format("there is no fold {}: {} samples make only {} of {}", fold, samples,
                            samples / count, count));
  }
  const bool grouped = !data.train.groups.empty();
  const std::vector<bool> by_group = grouped ? held_by_group(data.train, holdout) : std::vector<bool>();
  std::vector<std::size_t> kept, held;
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const bool is_held = grouped ? by_group[sample] : shuffled_place(sample, samples) / count + 1 == fold;
    (is_held ? held : kept).push_back(sample);
  }
  return {.name = data.name,
          .class_names = data.class_names,
          .train = subset(data.train, kept),
          .test = subset(data.train, held),
          .target_names = data.target_names,
          .format = data.format};
}

std::string groups_digest(const Split& split) {
  if (split.groups.empty()) return "";
  Crc32 crc;
  crc.add(group_numbers(split));
  return crc.hex();
}

}  // namespace perceptile
