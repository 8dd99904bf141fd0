#include "translate/coverify.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "testbed/jobs.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"
#include "util/json_file.hpp"

namespace perceptile::translate {
namespace {

namespace fs = std::filesystem;

constexpr JsonFormat record_format{.description = "a record of coverify", .name = "perceptile-coverify"};
constexpr std::size_t max_examples = 2;

/// The stored progress of one function.
struct Record {
  const Problem* problem;
  fs::path file;
  int rounds = 0;  ///< how many it has been through
  bool is_verified = false, is_bad_input = false;
  std::string reason{};
  Exchange translated{}, tested{};

  void load() {
    if (fs::exists(file)) read_json_file(file, record_format, [&](const auto& json) { decode(json); });
  }

  /// Ignores a record of another text, so that an edited source starts over.
  void decode(const nlohmann::ordered_json& json) {
    if (json.at("source_crc32") != digest()) return;
    const auto& count = json.at("rounds");
    rounds = count.is_number_integer() && count >= 1 && count <= INT32_MAX ? count.get<int>() : 0;
    if (rounds == 0) throw Error("it is damaged: its rounds are not a positive integer");
    is_verified = json.at("status") == "verified";
    is_bad_input = json.at("status") == "bad input";
    for (auto [key, exchange] : {std::pair("translated", &translated), {"tested", &tested}})
      *exchange = {json.at(key).at("request").get<std::string>(),
                   json.at(key).at("answer").get<std::string>()};
  }

  void save() const {
    nlohmann::ordered_json json{{"format", record_format.name},
                                {"format_version", record_format.newest_version},
                                {"source_crc32", digest()},
                                {"rounds", rounds},
                                {"status", is_verified    ? "verified"
                                           : is_bad_input ? "bad input"
                                                          : "not verified"},
                                {"reason", reason}};
    for (const auto& [key, exchange] : {std::pair("translated", &translated), {"tested", &tested}})
      json[key] = {{"request", exchange->request}, {"answer", exchange->answer}};
    fs::create_directories(file.parent_path());
    write_atomically(file, json_text(json));
  }

  [[nodiscard]] std::string digest() const {
    Crc32 hash;
    hash.add(problem->text);
    return hash.hex();
  }
};

/// The Jaccard similarity of two texts' sets of 4-grams.
double similarity(std::string_view one, std::string_view other) {
  std::set<std::string_view> ours;
  std::set<std::string_view> theirs;
  for (std::size_t at = 0; at < one.size(); ++at) ours.insert(one.substr(at, 4));
  for (std::size_t at = 0; at < other.size(); ++at) theirs.insert(other.substr(at, 4));
  const auto shared = std::ranges::count_if(ours, [&](std::string_view run) { return theirs.contains(run); });
  return static_cast<double>(shared) / static_cast<double>(ours.size() + theirs.size() - shared + 1);
}

/// Adds the verified functions that are most similar to `problem` as few-shot examples.
Settings with_examples(Settings settings, const Problem& problem, const std::vector<Record>& verified) {
  std::multimap<double, const Record*, std::greater<>> nearest;
  for (const Record& record : verified) {
    if (direction_of(record.problem->path) == direction_of(problem.path))
      nearest.emplace(similarity(problem.text, record.problem->text), &record);
  }
  for (const auto& [share, record] : nearest) {
    if (settings.translation_examples.size() < max_examples)
      settings.translation_examples.push_back(record->translated);
    if (settings.input_examples.size() < max_examples && !record->tested.answer.empty())
      settings.input_examples.push_back(record->tested);
  }
  return settings;
}

/// Writes the verified exchanges as chat transcripts for fine-tuning, and returns their number.
std::int64_t export_exchanges(const std::vector<Record>& records, Exchange Record::* kind,
                              const fs::path& file) {
  std::string lines;
  for (const Record& record : records) {
    const Exchange& exchange = record.*kind;
    if (!record.is_verified || exchange.answer.empty()) continue;
    nlohmann::ordered_json json;
    json["messages"] = {{{"role", "user"}, {"content", exchange.request}},
                        {{"role", "assistant"}, {"content", exchange.answer}}};
    lines += json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  }
  write_atomically(file, lines);
  return std::ranges::count(lines, '\n');
}

void prepare_folder(const fs::path& folder) {
  const bool is_ours = fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / "records"));
  if (fs::exists(folder) && !is_ours)
    throw Error(fmt::format("'{}' exists and is not from coverify, so it was left alone", folder.string()));
  fs::create_directories(folder / "records");
}

}  // namespace

Coverified coverify(const CoverifyRequest& request, Settings settings,
                    const std::function<void(int round, const Attempt&)>& on_attempt) {
  if (!settings.has_model()) throw Error("coverify needs --endpoint and --model");
  if (!fs::is_directory(request.sources))
    throw Error(fmt::format("'{}' is not a folder", request.sources.string()));
  settings.skips_compiler = true;
  const std::vector<Problem> problems = read_problems(request.sources).list;
  const fs::path folder = request.out.empty() ? request.sources / "coverified" : request.out;
  prepare_folder(folder);
  std::vector<Record> records;
  for (const Problem& problem : problems)
    records.emplace_back(Record{&problem, folder / "records" / (problem.samples[0].label + ".json")}).load();

  Coverified result{folder, std::ssize(records)};
  std::mutex result_mutex;
  for (int round = 1; round <= request.rounds; ++round) {
    settings.round = round;
    // Examples come only from earlier rounds, so that a resumed run sends the prompts of an unbroken one.
    std::vector<Record> verified = records;
    std::erase_if(verified,
                  [&](const Record& record) { return !record.is_verified || record.rounds >= round; });
    testbed::for_each_job(records.size(), request.jobs, [&](std::size_t i) {
      Record& record = records[i];
      if (record.is_verified || record.is_bad_input || record.rounds != round - 1) return;
      const Problem& problem = *record.problem;
      const Attempt last = attempt(problem, with_examples(settings, problem, verified)).back();
      const std::scoped_lock lock(result_mutex);
      on_attempt(round, last);
      result.unanswered += last.is_unanswered ? 1 : 0;
      if (last.is_unanswered) return;
      record = {.problem = record.problem,
                .file = record.file,
                .rounds = round,
                .is_verified = last.is_verified(),
                .is_bad_input = last.is_bad_input,
                .reason = last.outcome.reason,
                .translated = last.translated,
                .tested = last.tested};
      record.save();
    });
    result.verified_by_round.push_back(std::ranges::count_if(
        records, [&](const Record& record) { return record.is_verified && record.rounds <= round; }));
  }
  result.pairs = export_exchanges(records, &Record::translated, folder / "translator.jsonl");
  result.tests = export_exchanges(records, &Record::tested, folder / "tester.jsonl");
  return result;
}

}  // namespace perceptile::translate
