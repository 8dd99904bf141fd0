#include "run_record.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "util/files.hpp"

namespace perceptile::app {
namespace {

/// Version 1 had one more key, which is passed over. Only a run with groups needs version 3.
constexpr int record_version = 3;

RunRecord parse_record(const std::string& text) try {
  const nlohmann::json json = nlohmann::json::parse(text);
  const int version = json.at("format_version");
  if (version < 1 || version > record_version) {
    throw Error(
        fmt::format("its format_version is {}, and this program reads 1 to {}", version, record_version));
  }
  RunRecord record;
  json.at("arguments").get_to(record.arguments);
  json.at("directory").get_to(record.directory);
  json.at("devices").get_to(record.devices);
  json.at("train_count").get_to(record.train_count);
  json.at("train_digest").get_to(record.train_digest);
  json.at("test_digest").get_to(record.test_digest);
  if (version >= 3) {
    json.at("groups_digest").get_to(record.groups_digest);
    json.at("holdout_count").get_to(record.holdout_count);
  }
  return record;
} catch (const nlohmann::json::exception& error) {
  throw Error(fmt::format("it is not the record of a run: {}", error.what()));
}

}  // namespace

std::vector<std::string> without_flags(const std::vector<std::string>& words,
                                       const std::set<std::string>& flags) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (flags.contains(words[i])) {
      ++i;
    } else if (!flags.contains(words[i].substr(0, words[i].find('=')))) {
      kept.push_back(words[i]);
    }
  }
  return kept;
}

std::optional<RunRecord> RunRecord::load(const std::filesystem::path& folder) {
  const std::filesystem::path file = file_in(folder);
  if (!std::filesystem::exists(file)) return std::nullopt;
  const std::string text = read_file(file);
  return naming(file.string(), [&] { return parse_record(text); });
}

void RunRecord::save(const std::filesystem::path& folder) const {
  nlohmann::ordered_json json{{"format_version", groups_digest.empty() ? 2 : record_version},
                              {"arguments", arguments},
                              {"directory", directory},
                              {"devices", devices},
                              {"train_count", train_count},
                              {"train_digest", train_digest},
                              {"test_digest", test_digest}};
  if (!groups_digest.empty())
    json.update({{"groups_digest", groups_digest}, {"holdout_count", holdout_count}});
  // A path need not be UTF-8, and must not cost the run.
  write_atomically(file_in(folder),
                   json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace perceptile::app
