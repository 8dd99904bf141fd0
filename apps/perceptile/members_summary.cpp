#include "members_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "output.hpp"
#include "report/history.hpp"
#include "train/epoch_loop.hpp"
#include "train/holdout.hpp"
#include "util/file_lock.hpp"
#include "util/files.hpp"

namespace perceptile::app {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> listed_folders(const std::string& text) try {
  const nlohmann::json json = nlohmann::json::parse(text);
  if (const nlohmann::json& version = json.at("format_version");
      version != 1 && version != newest_summary_version) {
    throw Error(fmt::format("its format_version is {}, and this program reads 1 to {}",
                            version.is_number() ? version.dump() : "no number", newest_summary_version));
  }
  std::vector<std::string> folders;
  for (const nlohmann::json& member : json.at("members")) folders.push_back(member.at("folder"));
  if (folders.empty()) throw Error("it lists no member");
  return folders;
} catch (const nlohmann::json::exception& error) {
  throw Error(fmt::format("it is not a summary of members: {}", error.what()));
}

double total_of(const std::vector<MemberResult>& members, std::int64_t MemberResult::* field) {
  double sum = 0;
  for (const MemberResult& member : members) sum += static_cast<double>(member.*field);
  return sum;
}

}  // namespace

std::optional<std::int64_t> MembersSummary::count() const {
  const auto [smallest, largest] = std::ranges::minmax_element(members, {}, &MemberResult::count);
  return smallest->count == largest->count ? std::optional(largest->count) : std::nullopt;
}

double MembersSummary::mean() const {
  return total_of(members, &MemberResult::errors) / static_cast<double>(members.size());
}

double MembersSummary::error_rate() const {
  return total_of(members, &MemberResult::errors) / total_of(members, &MemberResult::count);
}

std::int64_t MembersSummary::lowest() const {
  return std::ranges::min(members, {}, &MemberResult::errors).errors;
}
std::int64_t MembersSummary::highest() const {
  return std::ranges::max(members, {}, &MemberResult::errors).errors;
}

std::pair<double, double> MembersSummary::rate_range() const {
  const auto rate = [](const MemberResult& member) {
    return static_cast<double>(member.errors) / static_cast<double>(member.count);
  };
  const auto [best, worst] = std::ranges::minmax_element(members, {}, rate);
  return {rate(*best), rate(*worst)};
}

MembersSummary summarise(const fs::path& folder, const std::vector<std::string>& members, const Dataset& data,
                         const Device& device) {
  MembersSummary summary;
  summary.data = data.name;
  const auto score = [&](const auto& voter, const Holdout& holdout) {
    const bool blind = !data.test && holdout.count > 0;
    const char* usual_split = data.test ? "test" : "train";
    summary.split = blind ? "holdout" : usual_split;
    summary.by_group = blind && !data.train.groups.empty();
    return blind ? evaluate(voter, hold_out(data, holdout), device) : evaluate(voter, data, device);
  };

  std::optional<Committee> committee;
  for (const std::string& name : members) {
    Model model = Model::load(folder / name / "best.safetensors");
    MemberResult member{.folder = name, .recipe = Recipe::load(folder / name / "recipe.json"), .best = {}};
    const Progress progress{.history = report::read_history(folder / name / "metrics.csv"), .totals = {}};
    if (const EpochStats* best = progress.best()) member.best = *best;
    const Evaluation evaluation = score(model, member.recipe.holdout);
    member.errors = evaluation.errors;
    member.count = evaluation.count;
    summary.members.push_back(std::move(member));
    if (committee) {
      committee->add(std::move(model));
    } else {
      committee.emplace(std::move(model));
    }
  }
  const Holdout& holdout = summary.members.at(0).recipe.holdout;
  const auto shares_it = [&](const MemberResult& member) { return member.recipe.holdout == holdout; };
  if (committee && (data.test || std::ranges::all_of(summary.members, shares_it)))
    summary.committee = score(*committee, holdout).errors;
  return summary;
}

bool publish(const fs::path& folder, const MembersSummary& summary) {
  const fs::path file = summary_in(folder);
  const std::string text = to_json(summary);
  const FileLock turn(folder / ".summary.lock");
  turn.lock();
  if (fs::exists(file) && read_file(file) == text) return false;
  write_atomically(file, text);
  return true;
}

std::vector<std::string> summarised_models(const fs::path& folder) {
  const fs::path file = summary_in(folder);
  if (!fs::exists(file)) {
    throw Error(fmt::format(
        "{} is a folder without the summary.json of finished members; name a model's file", folder.string()));
  }
  const std::string text = read_file(file);
  std::vector<std::string> models = naming(file.string(), [&] { return listed_folders(text); });
  for (std::string& model : models) model = (folder / model / "best.safetensors").string();
  return models;
}

}  // namespace perceptile::app
