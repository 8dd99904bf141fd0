#include "translate/coverify/training.hpp"

#include <fmt/format.h>

#include "sys/shell.hpp"
#include "util/json_file.hpp"

namespace perceptile::translate {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr JsonFormat models_format{.description = "coverify's list of models", .name = "perceptile-models"};

/// The last line that is not blank, without its margins.
std::string last_line(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.find_first_not_of(" \t", text.find_last_of("\r\n") + 1));
}

}  // namespace

Training::Training(std::string command, const fs::path& folder, std::string first_model)
    : command_(std::move(command)), folder_(fs::absolute(folder)), first_model_(std::move(first_model)) {
  if (!fs::exists(folder_ / "models.json")) return;
  read_json_file(folder_ / "models.json", models_format, [&](const Json& json) {
    for (const Json& model : json.at("models"))
      models_.push_back({model.at("round"), model.at("name"), model.at("examples")});
  });
}

const std::string& Training::model_for(int round) const {
  const auto later = std::ranges::lower_bound(models_, round, {}, &TrainedModel::round);
  return later == models_.begin() ? first_model_ : std::prev(later)->name;
}

bool Training::is_due(int round, const Exports& exports) const {
  return exports.pairs > 0 && (models_.empty() || (models_.back().round < round &&
                                                   models_.back().examples != exports.pairs + exports.tests));
}

void Training::train(int round, const Exports& exports) {
  const fs::path out = folder_ / "models" / fmt::format("round-{}", round);
  const fs::path log = fs::path(out) += ".log";
  fs::create_directories(out);
  const Json request{{"round", round},
                     {"model", model_for(round)},
                     {"pairs", fs::absolute(exports.pairs_file).string()},
                     {"tests", fs::absolute(exports.tests_file).string()},
                     {"out", out.string()}};
  try {
    models_.push_back({round, last_line(shell_output(command_, json_text(request), {}, log)),
                       exports.pairs + exports.tests});
  } catch (const Error& failure) {
    throw Error(fmt::format("{}; see {}", failure.what(), log.string()));
  }
  Json json{{"format", models_format.name}, {"format_version", models_format.newest_version}};
  for (const TrainedModel& model : models_)
    json["models"].push_back({{"round", model.round}, {"name", model.name}, {"examples", model.examples}});
  write_atomically(folder_ / "models.json", json_text(json));
}

}  // namespace perceptile::translate
