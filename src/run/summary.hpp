// summary.json, in a folder of members. docs/reference/formats.md describes it.
#pragma once

#include <cstddef>
#include <filesystem>

#include "perceptile/run.hpp"

namespace perceptile {

/// Scores the first `count` members, which must be finished.
MembersSummary score_members(const std::filesystem::path& folder, std::size_t count, const Dataset& data,
                             const Device& device);

/// Writes the summary, unless the folder has it already. Of ranks that try at once, one gets true.
bool publish_summary(const std::filesystem::path& folder, const MembersSummary& summary);

}  // namespace perceptile
