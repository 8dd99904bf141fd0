#include "run/record.hpp"

#include <fmt/format.h>

#include <utility>

#include "run/layout.hpp"
#include "run/run_folder.hpp"
#include "util/json_file.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

/// Only a run with groups needs version 3.
constexpr int plain_record_version = 2;
constexpr int groups_record_version = 3;
constexpr JsonFormat record_format{.description = "the record of a run",
                                   .newest_version = groups_record_version};

RunRecord decode_record(const nlohmann::ordered_json& json) {
  RunRecord record;
  json.at("arguments").get_to(record.arguments.words);
  json.at("directory").get_to(record.directory);
  json.at("devices").get_to(record.devices);
  json.at("train_count").get_to(record.train_count);
  json.at("train_digest").get_to(record.train_digest);
  json.at("test_digest").get_to(record.test_digest);
  if (json.at("format_version") >= groups_record_version) {
    json.at("groups_digest").get_to(record.groups_digest);
    json.at("holdout_count").get_to(record.holdout_count);
  }
  record.validation_count = json.value("validation_count", std::size_t{0});
  record.validation_digest = json.value("validation_digest", "");
  return record;
}

}  // namespace

std::vector<std::string> TrainArguments::values(std::string_view flag) const {
  const std::string joined_flag = fmt::format("{}=", flag);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with(joined_flag)) {
      found.push_back(words[i].substr(joined_flag.size()));
    } else if (words[i] == flag && i + 1 < words.size()) {
      found.push_back(words[++i]);
    }
  }
  return found;
}

std::optional<std::string> TrainArguments::value(std::string_view flag) const {
  const std::vector<std::string> found = values(flag);
  return found.empty() ? std::nullopt : std::optional(found.back());
}

bool TrainArguments::is_on(std::string_view flag) const {
  const std::set<std::string> off{"0", "-", "f", "n", "no", "off", "false", "disable"};
  const std::string joined_flag = fmt::format("{}=", flag);
  bool on = false;
  for (const std::string& word : words) {
    if (word == flag) on = true;
    if (word.starts_with(joined_flag)) on = !off.contains(lower_case(word.substr(joined_flag.size())));
  }
  return on;
}

void TrainArguments::add(std::string_view flag, std::string_view value) {
  words.emplace_back(flag);
  words.emplace_back(value);
}

void TrainArguments::remove(const std::set<std::string>& flags) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (flags.contains(words[i])) {
      ++i;
    } else if (!flags.contains(words[i].substr(0, words[i].find('=')))) {
      kept.push_back(words[i]);
    }
  }
  words = std::move(kept);
}

std::optional<RunRecord> RunRecord::load(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / run_layout::record;
  if (!std::filesystem::exists(file)) return std::nullopt;
  return read_json_file(file, record_format, decode_record);
}

RunRecord RunRecord::from_checkpoint(const std::filesystem::path& folder) {
  RunRecord record;
  if (const std::optional<RunIdentity> identity = RunFolder::stored_identity(folder)) {
    record.train_digest = identity->data_digest;
    record.validation_digest = identity->validation_digest;
  }
  return record;
}

void RunRecord::save(const std::filesystem::path& folder) const {
  nlohmann::ordered_json json{
      {"format_version", groups_digest.empty() ? plain_record_version : groups_record_version},
      {"arguments", arguments.words},
      {"directory", directory},
      {"devices", devices},
      {"train_count", train_count},
      {"train_digest", train_digest},
      {"test_digest", test_digest}};
  if (!groups_digest.empty())
    json.update({{"groups_digest", groups_digest}, {"holdout_count", holdout_count}});
  if (validation_count > 0)
    json.update({{"validation_count", validation_count}, {"validation_digest", validation_digest}});
  write_atomically(folder / run_layout::record, json_text(json));
}

}  // namespace perceptile
