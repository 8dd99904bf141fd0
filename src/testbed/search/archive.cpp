#include "testbed/search/archive.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "util/json_file.hpp"

namespace perceptile::testbed::search {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr JsonFormat search_format{"a search", "perceptile-search", 1};
constexpr auto state_names =
    std::to_array<Named<Candidate::State>>({{"queued", Candidate::State::queued},
                                            {"verified", Candidate::State::verified},
                                            {"rejected", Candidate::State::rejected},
                                            {"no kernel", Candidate::State::no_kernel}});

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const Objective& objective) {
  Json shapes = Json::array();
  for (const auto [rows, inputs, outputs, activation, variant] : objective.shapes)
    shapes.push_back(fmt::format(
        "rows={},inputs={},outputs={},activation={},variant={},values=signed,spacing=dense,form=0", rows,
        inputs, outputs, activation, variant));
  return {{"operation", objective.operation}, {"shapes", shapes}, {"card", objective.card}};
}

Json json_of(const Candidate& candidate) {
  Json json{{"number", candidate.number},          {"proposer", candidate.proposer},
            {"parents", candidate.parents},        {"settings", candidate.settings},
            {"verdict", name_of(candidate.state)}, {"gate", candidate.gate},
            {"reason", candidate.reason},          {"seed", candidate.seed}};
  if (const auto& ratio = candidate.to_builtin) {
    json["us"] = candidate.microseconds;
    json["to_builtin"] = {{"ratio", ratio->value}, {"low", ratio->low}, {"high", ratio->high}};
  }
  if (candidate.resources) {
    json["registers"] = candidate.resources->registers;
    json["shared_bytes"] = candidate.resources->shared_bytes;
  }
  if (!candidate.predicted.empty())
    json["judges"] = {{"foreseen", candidate.predicted}, {"found", candidate.found}};
  return json;
}

Candidate candidate_in(const Json& json) {
  Candidate candidate;
  json.at("number").get_to(candidate.number);
  json.at("proposer").get_to(candidate.proposer);
  json.at("parents").get_to(candidate.parents);
  json.at("settings").get_to(candidate.settings);
  candidate.state = value_named(state_names, json.at("verdict").get<std::string>(), "verdict");
  json.at("gate").get_to(candidate.gate);
  json.at("reason").get_to(candidate.reason);
  json.at("seed").get_to(candidate.seed);
  if (json.contains("us")) {
    const Json& ratio = json.at("to_builtin");
    json.at("us").get_to(candidate.microseconds);
    candidate.to_builtin = {ratio.at("ratio"), ratio.at("low"), ratio.at("high")};
  }
  if (json.contains("registers")) candidate.resources = {json.at("registers"), json.at("shared_bytes")};
  if (json.contains("judges")) {
    json.at("judges").at("foreseen").get_to(candidate.predicted);
    json.at("judges").at("found").get_to(candidate.found);
  }
  return candidate;
}

fs::path made(fs::path folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure)
    throw Error(fmt::format("cannot make the folder '{}': {}", folder.string(), failure.message()));
  return folder;
}

/// Another folder is refused before the lock puts its file there.
fs::path made_for_search(const fs::path& folder) {
  const auto is_left_over = [](const fs::path& file) {
    return is_unfinished_write(file) || file.filename() == FolderLock::file_name;
  };
  if (!std::ranges::all_of(fs::directory_iterator(made(folder)), is_left_over) &&
      !fs::exists(folder / "search.json"))
    throw Error(fmt::format("'{}' exists and is not a search, so it was left alone", folder.string()));
  return folder;
}

}  // namespace

std::string_view name_of(Candidate::State state) { return perceptile::name_of(state_names, state); }

Archive::Archive(const fs::path& folder, Objective wanted, const std::string& start)
    : objective(std::move(wanted)), folder_(folder), lock_(made_for_search(folder)) {
  if (fs::exists(folder / "search.json")) naming(folder.string(), [&] { load(start); });
  save_header();
  remove_unfinished_writes(folder);
  remove_unfinished_writes(made(folder / "kernels"));
  if (candidates_.contains(0)) return;
  save(start.empty() ? Candidate{.proposer = "start", .state = Candidate::State::no_kernel}
                     : Candidate{.proposer = "start", .text = start});
}

void Archive::load(const std::string& start) try {
  const Json header = Json::parse(read_file(folder_ / "search.json"));
  check_json_format(header, search_format);
  const Json wanted = json_of(objective);
  for (const auto& [key, value] : wanted.items()) {
    if (header.at(key) != value)
      throw Error(fmt::format("that search has the {} {}; name another folder", key, header.at(key).dump()));
  }
  header.at("seconds").get_to(seconds);
  std::istringstream lines(fs::exists(folder_ / "log.jsonl") ? read_file(folder_ / "log.jsonl") : "");
  for (std::string line; std::getline(lines, line);) {
    Candidate candidate = candidate_in(Json::parse(line));
    if (candidate.number < 0 || candidate.number == INT32_MAX) throw Error("its log has a bad number");
    if (candidate.state != Candidate::State::no_kernel) candidate.text = read_file(file_of(candidate.number));
    candidates_[candidate.number] = candidate;
  }
  if (candidates_.contains(0) && candidates_[0].text != start)
    throw Error("that search began from another kernel; name another folder");
} catch (const Json::exception& error) {
  refuse_json(search_format, error);
}

void Archive::save_header() const {
  Json json{
      {"format", search_format.name}, {"format_version", search_format.newest_version}, {"seconds", seconds}};
  json.update(json_of(objective));
  write_atomically(folder_ / "search.json", line_of(json));
}

void Archive::save(const Candidate& candidate) {
  if (!candidates_.contains(candidate.number) && candidate.state != Candidate::State::no_kernel)
    write_atomically(file_of(candidate.number), candidate.text);
  candidates_[candidate.number] = candidate;
  std::string log;
  for (const auto& [number, each] : candidates_) log += line_of(json_of(each));
  write_atomically(folder_ / "log.jsonl", log);
  save_header();
}

std::vector<const Candidate*> Archive::verified() const {
  std::vector<const Candidate*> found;
  for (const auto& [number, candidate] : candidates_) {
    if (candidate.state == Candidate::State::verified) found.push_back(&candidate);
  }
  std::ranges::sort(found, {}, [](const Candidate* candidate) {
    return std::pair(candidate->to_builtin ? candidate->to_builtin->value : HUGE_VAL, -candidate->number);
  });
  return found;
}

const Candidate* Archive::with_text(const std::string& text) const {
  const auto found = std::ranges::find(
      candidates_, text, [](const auto& entry) -> const std::string& { return entry.second.text; });
  return found == candidates_.end() ? nullptr : &found->second;
}

fs::path Archive::file_of(int number) const {
  return folder_ / "kernels" / fmt::format("{}{}", number, extension());
}

std::string Archive::json_for(int number) const {
  Json json = json_of(objective);
  json["number"] = number;
  json["best"] = verified().empty() ? Json() : Json(verified()[0]->number);
  if (objective.torch_task) json["task"] = objective.torch_task->source;
  for (const auto& [each, candidate] : candidates_)
    json["candidates"].emplace_back(json_of(candidate))["source"] = candidate.text;
  return line_of(json);
}

}  // namespace perceptile::testbed::search
