// Sharing whole groups among the folds of a holdout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace perceptile {

/// The groups of each fold, as indices into `sizes`, with about `count` samples in a fold. There are as many
/// folds as `count` goes into the samples, but no more than there are groups, and those nearest to `count`
/// come first. If `count` divides the samples, every group is in a fold. Ties go by the order of `sizes`.
///
/// Saved runs depend on the result, so it must never change.
std::vector<std::vector<std::size_t>> group_folds(std::span<const std::int64_t> sizes, std::int64_t count);

}  // namespace perceptile
