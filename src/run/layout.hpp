// The names in a run's folder, and in a folder of members.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace perceptile::run_layout {

inline constexpr const char* state = "state.safetensors";
inline constexpr const char* best_model = "best.safetensors";
inline constexpr const char* last_model = "last.safetensors";
inline constexpr const char* recipe = "recipe.json";
inline constexpr const char* metrics = "metrics.csv";
inline constexpr const char* record = "run.json";
inline constexpr const char* summary = "summary.json";

/// "member-1" for the index 0.
std::string member(std::size_t index);
/// The highest K of the sub-folders `member-K`, or 0.
int last_member_in(const std::filesystem::path& folder);

/// Makes the folder if need be. Returns false if it was there already.
bool make_folder(const std::filesystem::path& folder);
/// Makes the first `parent`/NAME-N that does not exist yet, and returns its path.
std::filesystem::path make_numbered(const std::filesystem::path& parent, std::string_view name);

}  // namespace perceptile::run_layout
