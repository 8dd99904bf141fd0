#include "coverify.hpp"

#include <fmt/format.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "common/console.hpp"
#include "reports.hpp"
#include "testbed/jobs.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile::translate {
namespace {

constexpr const char* record_format = "perceptile-coverify";
constexpr int record_version = 1;
constexpr std::size_t max_examples = 2;

/// How far one function has got.
struct Record {
  const Problem* problem;
  std::filesystem::path file;
  int rounds = 0;  ///< that it has been through
  bool is_verified = false, is_bad_input = false;
  std::string reason{};
  Exchange translated{}, tested{};

  /// A file about another text, as after an edit, counts for nothing.
  void load() try {
    if (!std::filesystem::exists(file)) return;
    const auto json = nlohmann::ordered_json::parse(read_file(file));
    if (json.at("format") != record_format || json.at("format_version") != record_version)
      throw Error("'" + file.string() + "' is not a record of coverify that this version can read");
    if (json.at("source_crc32") != digest()) return;
    const auto& count = json.at("rounds");
    rounds = count.is_number_integer() && count >= 1 && count <= INT32_MAX ? count.get<int>() : 0;
    if (rounds == 0) throw Error("'" + file.string() + "' is damaged: its rounds are no count");
    is_verified = json.at("status") == "verified";
    is_bad_input = json.at("status") == "bad input";
    for (auto [key, exchange] : {std::pair("translated", &translated), {"tested", &tested}})
      *exchange = {json.at(key).at("request").get<std::string>(),
                   json.at(key).at("answer").get<std::string>()};
  } catch (const nlohmann::json::exception& error) {
    throw Error("'" + file.string() + "' is damaged: " + error.what());
  }

  void save() const {
    nlohmann::ordered_json json{{"format", record_format},
                                {"format_version", record_version},
                                {"source_crc32", digest()},
                                {"rounds", rounds},
                                {"status", is_verified    ? "verified"
                                           : is_bad_input ? "bad input"
                                                          : "not verified"},
                                {"reason", reason}};
    for (const auto& [key, exchange] : {std::pair("translated", &translated), {"tested", &tested}})
      json[key] = {{"request", exchange->request}, {"answer", exchange->answer}};
    std::filesystem::create_directories(file.parent_path());
    write_atomically(file, json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  }

  [[nodiscard]] std::string digest() const {
    Crc32 hash;
    hash.add(problem->text);
    return hash.hex();
  }
};

/// The share of their runs of four characters that two texts have in common.
double likeness(std::string_view one, std::string_view other) {
  std::set<std::string_view> ours;
  std::set<std::string_view> theirs;
  for (std::size_t at = 0; at < one.size(); ++at) ours.insert(one.substr(at, 4));
  for (std::size_t at = 0; at < other.size(); ++at) theirs.insert(other.substr(at, 4));
  const auto shared = std::ranges::count_if(ours, [&](std::string_view run) { return theirs.contains(run); });
  return static_cast<double>(shared) / static_cast<double>(ours.size() + theirs.size() - shared + 1);
}

/// With the verified functions that are most like this one as examples.
Settings taught(Settings settings, const Problem& problem, const std::vector<Record>& verified) {
  std::multimap<double, const Record*, std::greater<>> nearest;
  for (const Record& record : verified) {
    if (direction_of(record.problem->path) == direction_of(problem.path))
      nearest.emplace(likeness(problem.text, record.problem->text), &record);
  }
  for (const auto& [share, record] : nearest) {
    if (settings.translation_examples.size() < max_examples)
      settings.translation_examples.push_back(record->translated);
    if (settings.input_examples.size() < max_examples && !record->tested.answer.empty())
      settings.input_examples.push_back(record->tested);
  }
  return settings;
}

std::int64_t export_exchanges(const std::vector<Record>& records, Exchange Record::* kind,
                              const std::filesystem::path& file) {
  std::string lines;
  for (const Record& record : records) {
    const Exchange& own = record.*kind;
    if (!record.is_verified || own.answer.empty()) continue;
    nlohmann::ordered_json json;
    json["messages"] = {{{"role", "user"}, {"content", own.request}},
                        {{"role", "assistant"}, {"content", own.answer}}};
    lines += json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  }
  write_atomically(file, lines);
  return std::ranges::count(lines, '\n');
}

}  // namespace

Coverified coverify(const std::vector<Problem>& problems, const std::filesystem::path& folder,
                    const Settings& settings, int rounds, int jobs) {
  if (std::filesystem::exists(folder) &&
      !(std::filesystem::is_directory(folder) &&
        (std::filesystem::is_empty(folder) || std::filesystem::exists(folder / "records"))))
    throw Error("'" + folder.string() + "' exists and is not from coverify, so it was left alone");
  std::filesystem::create_directories(folder / "records");
  std::vector<Record> records;
  for (const Problem& problem : problems)
    records.emplace_back(Record{&problem, folder / "records" / (problem.samples[0].label + ".json")}).load();

  Coverified result{std::ssize(records), {}};
  std::mutex speaking;
  for (int round = 1; round <= rounds; ++round) {
    // Only earlier rounds teach, so that a run that was stopped asks what it would have asked.
    std::vector<Record> verified = records;
    std::erase_if(verified,
                  [&](const Record& record) { return !record.is_verified || record.rounds >= round; });
    testbed::for_each_job(records.size(), jobs, [&](std::size_t i) {
      Record& record = records[i];
      if (record.is_verified || record.is_bad_input || record.rounds != round - 1) return;
      Settings own = taught(settings, *record.problem, verified);
      own.round = round;
      const Attempt last = attempt(*record.problem, own).back();
      const std::scoped_lock turn(speaking);
      app::say(fmt::format("round {}: {}{}", round, attempt_line(last),
                           last.is_unanswered ? ": " + app::printable(last.judgement.reason) : ""));
      result.unanswered += last.is_unanswered ? 1 : 0;
      if (last.is_unanswered) return;
      record = {
          record.problem,    record.file,           round,           last.is(Judgement::Status::verified),
          last.is_bad_input, last.judgement.reason, last.translated, last.tested};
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
