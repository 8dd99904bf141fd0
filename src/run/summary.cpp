#include "run/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "perceptile/committee.hpp"
#include "run/layout.hpp"
#include "train/evaluation.hpp"
#include "train/holdout.hpp"
#include "util/file_lock.hpp"
#include "util/json_file.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Member = MembersSummary::Member;

/// Version 2 gives each member a count of its own, and is written only for holdouts by group.
constexpr int groups_summary_version = 2;
constexpr JsonFormat summary_format{.description = "a summary of members",
                                    .newest_version = groups_summary_version};

double total_of(const std::vector<Member>& members, std::int64_t Member::* field) {
  double sum = 0;
  for (const Member& member : members) sum += static_cast<double>(member.*field);
  return sum;
}

}  // namespace

std::optional<std::int64_t> MembersSummary::count() const {
  const auto [smallest, largest] = std::ranges::minmax_element(members, {}, &Member::count);
  return smallest->count == largest->count ? std::optional(largest->count) : std::nullopt;
}

double MembersSummary::mean_errors() const {
  return total_of(members, &Member::errors) / static_cast<double>(members.size());
}

double MembersSummary::error_rate() const {
  return total_of(members, &Member::errors) / total_of(members, &Member::count);
}

std::pair<std::int64_t, std::int64_t> MembersSummary::error_range() const {
  const auto [best, worst] = std::ranges::minmax_element(members, {}, &Member::errors);
  return {best->errors, worst->errors};
}

std::pair<double, double> MembersSummary::rate_range() const {
  const auto rate = [](const Member& member) {
    return static_cast<double>(member.errors) / static_cast<double>(member.count);
  };
  const auto [best, worst] = std::ranges::minmax_element(members, {}, rate);
  return {rate(*best), rate(*worst)};
}

std::string MembersSummary::to_json() const {
  Json list = Json::array();
  for (const Member& member : members) {
    const Holdout& holdout = member.recipe.holdout;
    list.push_back({{"folder", member.folder},
                    {"recipe", member.recipe.name},
                    {"seed", member.recipe.seed},
                    {"fold", holdout.count > 0 ? Json(holdout.fold) : Json()},
                    {"best_epoch", member.best ? Json(member.best->epoch) : Json()},
                    {"errors", member.errors}});
    if (by_group) list.back()["count"] = member.count;
    if (member.rmse) list.back().update({{"errors", nullptr}, {"rmse", *member.rmse}});
  }
  const std::optional<std::int64_t> samples = count();
  const auto if_comparable = [&](auto errors) { return samples ? Json(errors) : Json(); };
  Json json{{"format_version", by_group ? groups_summary_version : 1},
            {"data", data},
            {"split", split},
            {"count", samples ? Json(*samples) : Json()},
            {"members", list},
            {"mean", if_comparable(mean_errors())},
            {"lowest", if_comparable(error_range().first)},
            {"highest", if_comparable(error_range().second)},
            {"committee", committee ? Json(*committee) : Json()}};
  if (members.front().rmse) {
    json.update({{"mean", nullptr}, {"lowest", nullptr}, {"highest", nullptr}});
    json["committee_rmse"] = committee_rmse ? Json(*committee_rmse) : Json();
  } else if (by_group) {
    const auto [lowest, highest] = rate_range();
    json.update({{"error_rate", error_rate()}, {"lowest_rate", lowest}, {"highest_rate", highest}});
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

MembersSummary score_members(const fs::path& folder, std::size_t count, const Dataset& data,
                             const Device& device) {
  MembersSummary summary;
  const auto score = [&](const Committee& models, const Holdout& holdout) {
    const bool on_holdout = !data.test && holdout.count > 0;
    const char* other_split = data.validation ? "validation" : "train";
    const char* usual_split = data.test ? "test" : other_split;
    summary.split = on_holdout ? "holdout" : usual_split;
    summary.by_group = on_holdout && !data.train.groups.empty();
    if (!data.test && data.validation) return evaluate_split(models, data, *data.validation, device);
    return on_holdout ? evaluate(models, hold_out(data, holdout), device) : evaluate(models, data, device);
  };

  std::optional<Committee> committee;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string name = run_layout::member(index);
    Model model = Model::load(folder / name / run_layout::best_model);
    Member member{.folder = name,
                  .recipe = Recipe::load(folder / name / run_layout::recipe),
                  .best = best_epoch(Run::read_history(folder / name))};
    const Evaluation evaluation = score(Committee(model), member.recipe.holdout);
    member.errors = evaluation.errors;
    member.count = evaluation.count;
    if (evaluation.is_regression()) member.rmse = evaluation.rmse();
    summary.members.push_back(std::move(member));
    if (committee) {
      committee->add(std::move(model));
    } else {
      committee.emplace(std::move(model));
    }
  }
  const Holdout& holdout = summary.members.at(0).recipe.holdout;
  const auto shares_it = [&](const Member& member) { return member.recipe.holdout == holdout; };
  if (committee && (data.test || std::ranges::all_of(summary.members, shares_it))) {
    const Evaluation together = score(*committee, holdout);
    if (together.is_regression()) {
      summary.committee_rmse = together.rmse();
    } else {
      summary.committee = together.errors;
    }
  }
  return summary;
}

bool publish_summary(const fs::path& folder, const MembersSummary& summary) {
  const fs::path file = folder / run_layout::summary;
  const std::string text = summary.to_json();
  const FileLock lock(folder / ".summary.lock");
  lock.lock();
  if (fs::exists(file) && read_file(file) == text) return false;
  write_atomically(file, text);
  return true;
}

std::vector<fs::path> Members::model_files(const fs::path& folder) {
  if (!fs::exists(folder / run_layout::summary)) {
    throw Error(fmt::format(
        "{} is a folder with neither a run's best.safetensors nor the summary.json of finished members",
        folder.string()));
  }
  return read_json_file(folder / run_layout::summary, summary_format, [&](const Json& json) {
    std::vector<fs::path> files;
    for (const Json& member : json.at("members"))
      files.push_back(folder / member.at("folder").get<std::string>() / run_layout::best_model);
    if (files.empty()) throw Error("it lists no member");
    return files;
  });
}

}  // namespace perceptile
