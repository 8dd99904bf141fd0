// summary.json, in the folder of `train --members`. docs/reference/formats.md describes it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands.hpp"

namespace perceptile::app {

/// Version 2 gives each member a count of its own, and is written only for holdouts by group.
inline constexpr int newest_summary_version = 2;

inline std::filesystem::path summary_in(const std::filesystem::path& folder) {
  return folder / "summary.json";
}

/// Scores the finished runs in those sub-folders, alone and together: on the test split, or else on what they
/// validated on.
MembersSummary summarise(const std::filesystem::path& folder, const std::vector<std::string>& members,
                         const Dataset& data, const Device& device);

/// Writes the summary, unless the folder has it already. Of ranks that try at once, one gets true.
bool publish(const std::filesystem::path& folder, const MembersSummary& summary);

/// The model file of each member that the folder's summary lists.
std::vector<std::string> summarised_models(const std::filesystem::path& folder);

}  // namespace perceptile::app
