#include "testbed/search/archive.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::search {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* search_format = "perceptile-search";
constexpr int search_version = 1;
constexpr auto state_names =
    std::to_array<Named<Candidate::State>>({{"queued", Candidate::State::queued},
                                            {"verified", Candidate::State::verified},
                                            {"rejected", Candidate::State::rejected},
                                            {"no kernel", Candidate::State::no_kernel}});

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const Subject& subject) {
  return {{"operation", subject.operation}, {"shapes", subject.shapes}, {"card", subject.card}};
}

Json json_of(const Candidate& own) {
  Json json{{"number", own.number},          {"proposer", own.proposer},
            {"parents", own.parents},        {"settings", own.settings},
            {"verdict", name_of(own.state)}, {"gate", own.gate},
            {"reason", own.reason},          {"seed", own.seed}};
  if (const auto& ratio = own.to_builtin) {
    json["us"] = own.microseconds;
    json["to_builtin"] = {{"ratio", ratio->value}, {"low", ratio->low}, {"high", ratio->high}};
  }
  if (own.resources) {
    json["registers"] = own.resources->registers;
    json["shared_bytes"] = own.resources->shared_bytes;
  }
  if (!own.foreseen.empty()) json["judges"] = {{"foreseen", own.foreseen}, {"found", own.found}};
  return json;
}

Candidate candidate_in(const Json& json) {
  Candidate own;
  json.at("number").get_to(own.number);
  json.at("proposer").get_to(own.proposer);
  json.at("parents").get_to(own.parents);
  json.at("settings").get_to(own.settings);
  own.state = value_named(state_names, json.at("verdict").get<std::string>(), "verdict");
  json.at("gate").get_to(own.gate);
  json.at("reason").get_to(own.reason);
  json.at("seed").get_to(own.seed);
  if (json.contains("us")) {
    const Json& ratio = json.at("to_builtin");
    json.at("us").get_to(own.microseconds);
    own.to_builtin = {ratio.at("ratio"), ratio.at("low"), ratio.at("high")};
  }
  if (json.contains("registers")) own.resources = {json.at("registers"), json.at("shared_bytes")};
  if (json.contains("judges")) {
    json.at("judges").at("foreseen").get_to(own.foreseen);
    json.at("judges").at("found").get_to(own.found);
  }
  return own;
}

fs::path made(fs::path folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) throw Error("cannot make the folder '" + folder.string() + "': " + failure.message());
  return folder;
}

/// Another folder is refused before the lock puts its file there.
fs::path made_for_search(const fs::path& folder) {
  const auto is_left_over = [](const fs::path& file) {
    return is_unfinished_write(file) || file.filename() == FolderLock::file_name;
  };
  if (!std::ranges::all_of(fs::directory_iterator(made(folder)), is_left_over) &&
      !fs::exists(folder / "search.json"))
    throw Error("'" + folder.string() + "' exists and is not a search, so it was left alone");
  return folder;
}

}  // namespace

std::string_view name_of(Candidate::State state) { return perceptile::name_of(state_names, state); }

Archive::Archive(const fs::path& folder, Subject wanted, const std::string& start)
    : subject(std::move(wanted)), folder_(folder), lock_(made_for_search(folder)) {
  if (fs::exists(folder / "search.json")) naming(folder.string(), [&] { load(start); });
  save_header();
  remove_unfinished_writes(folder);
  remove_unfinished_writes(made(folder / "kernels"));
  if (!candidates_.contains(0)) save({.proposer = "start", .text = start});
}

void Archive::load(const std::string& start) try {
  const Json header = Json::parse(read_file(folder_ / "search.json"));
  if (header.at("format") != search_format) throw Error("it is not a search");
  if (header.at("format_version") != search_version)
    throw Error("its format version, " + header.at("format_version").dump() + ", needs a newer Perceptile");
  const Json wanted = json_of(subject);
  for (const auto& [key, value] : wanted.items()) {
    if (header.at(key) != value)
      throw Error(fmt::format("that search has the {} {}; name another folder", key, header.at(key).dump()));
  }
  header.at("seconds").get_to(seconds);
  std::istringstream lines(fs::exists(folder_ / "log.jsonl") ? read_file(folder_ / "log.jsonl") : "");
  for (std::string line; std::getline(lines, line);) {
    Candidate own = candidate_in(Json::parse(line));
    if (own.number < 0 || own.number == INT32_MAX) throw Error("its log has a bad number");
    if (own.state != Candidate::State::no_kernel) own.text = read_file(file_of(own.number));
    candidates_[own.number] = own;
  }
  if (candidates_.contains(0) && candidates_[0].text != start)
    throw Error("that search began from another kernel; name another folder");
} catch (const Json::exception& error) {
  throw Error(std::string("its JSON is damaged: ") + error.what());
}

void Archive::save_header() const {
  Json json{{"format", search_format}, {"format_version", search_version}, {"seconds", seconds}};
  json.update(json_of(subject));
  write_atomically(folder_ / "search.json", line_of(json));
}

void Archive::save(const Candidate& candidate) {
  if (!candidates_.contains(candidate.number) && candidate.state != Candidate::State::no_kernel)
    write_atomically(file_of(candidate.number), candidate.text);
  candidates_[candidate.number] = candidate;
  std::string log;
  for (const auto& [number, own] : candidates_) log += line_of(json_of(own));
  write_atomically(folder_ / "log.jsonl", log);
  save_header();
}

std::vector<const Candidate*> Archive::verified() const {
  std::vector<const Candidate*> found;
  for (const auto& [number, own] : candidates_) {
    if (own.state == Candidate::State::verified) found.push_back(&own);
  }
  std::ranges::sort(found, {}, [](const Candidate* own) {
    return std::pair(own->to_builtin ? own->to_builtin->value : HUGE_VAL, -own->number);
  });
  return found;
}

const Candidate* Archive::with_text(const std::string& text) const {
  const auto found = std::ranges::find(
      candidates_, text, [](const auto& entry) -> const std::string& { return entry.second.text; });
  return found == candidates_.end() ? nullptr : &found->second;
}

fs::path Archive::file_of(int number) const { return folder_ / "kernels" / fmt::format("{}.cu", number); }

std::string Archive::json_for(int number) const {
  Json json = json_of(subject);
  json["number"] = number;
  json["best"] = verified().at(0)->number;
  for (const auto& [each, own] : candidates_)
    json["candidates"].emplace_back(json_of(own))["source"] = own.text;
  return line_of(json);
}

}  // namespace perceptile::testbed::search
