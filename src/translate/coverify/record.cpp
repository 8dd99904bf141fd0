#include "translate/coverify/record.hpp"

#include "util/crc32.hpp"
#include "util/json_file.hpp"

namespace perceptile::translate {
namespace {

using Json = nlohmann::ordered_json;

constexpr JsonFormat record_format{.description = "a record of coverify", .name = "perceptile-coverify"};

std::string digest_of(const Problem& problem) {
  Crc32 hash;
  hash.add(problem.text);
  return hash.hex();
}

Exchange exchange_in(const Json& json) { return {json.at("request"), json.at("answer")}; }

Json json_of(const Exchange& exchange) {
  return {{"request", exchange.request}, {"answer", exchange.answer}};
}

}  // namespace

void Record::load() {
  if (!std::filesystem::exists(file)) return;
  read_json_file(file, record_format, [&](const Json& json) {
    if (json.at("source_crc32") != digest_of(*problem)) return;
    const Json& count = json.at("rounds");
    rounds = count.is_number_integer() && count >= 1 && count <= INT32_MAX ? count.get<int>() : 0;
    if (rounds == 0) throw Error("it is damaged: its rounds are not a positive integer");
    is_verified = json.at("status") == "verified";
    is_bad_input = json.at("status") == "bad input";
    is_seed = json.value("seed", false);
    translated = exchange_in(json.at("translated"));
    tested = exchange_in(json.at("tested"));
    if (json.contains("reversed")) reversed = exchange_in(json.at("reversed"));
  });
}

void Record::save() const {
  Json json{{"format", record_format.name},
            {"format_version", record_format.newest_version},
            {"source_crc32", digest_of(*problem)},
            {"rounds", rounds},
            {"status", is_verified    ? "verified"
                       : is_bad_input ? "bad input"
                                      : "not verified"},
            {"reason", reason},
            {"translated", json_of(translated)},
            {"tested", json_of(tested)}};
  if (is_seed) json["seed"] = true;
  if (!reversed.answer.empty()) json["reversed"] = json_of(reversed);
  std::filesystem::create_directories(file.parent_path());
  write_atomically(file, json_text(json));
}

}  // namespace perceptile::translate
