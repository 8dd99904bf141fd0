#include "translate/coverify/coverify.hpp"

#include <fmt/format.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "testbed/jobs.hpp"
#include "translate/coverify/examples.hpp"
#include "util/file_lock.hpp"
#include "util/files.hpp"

namespace perceptile::translate {
namespace {

namespace fs = std::filesystem;

/// Writes the verified exchanges as chat transcripts for fine-tuning, and returns their number.
std::int64_t export_exchanges(const std::vector<Record>& records,
                              std::initializer_list<Exchange Record::*> kinds, const fs::path& file) {
  std::string lines;
  for (const Record& record : records) {
    for (const auto kind : kinds) {
      const Exchange& exchange = record.*kind;
      if (!record.is_verified || exchange.answer.empty()) continue;
      nlohmann::ordered_json json;
      json["messages"] = {{{"role", "user"}, {"content", exchange.request}},
                          {{"role", "assistant"}, {"content", exchange.answer}}};
      lines += json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
    }
  }
  write_atomically(file, lines);
  return std::ranges::count(lines, '\n');
}

fs::path prepared_folder(const CoverifyRequest& request) {
  fs::path folder = request.out.empty() ? request.sources / "coverified" : request.out;
  const bool is_ours = fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / "records"));
  if (fs::exists(folder) && !is_ours)
    throw Error(fmt::format("'{}' exists and is not from coverify, so it was left alone", folder.string()));
  fs::create_directories(folder / "records");
  return folder;
}

class Loop {
 public:
  Loop(const CoverifyRequest& request, Settings settings)
      : request_(request),
        settings_(std::move(settings)),
        problems_(read_problems(request.sources).list),
        folder_(prepared_folder(request)),
        lock_(folder_) {
    for (const Problem& problem : problems_)
      records_.emplace_back(Record{&problem, folder_ / "records" / (problem.samples[0].label + ".json")})
          .load();
    if (!request.trainer.empty()) training_.emplace(request.trainer, folder_, settings_.endpoint.model);
  }

  Coverified run() {
    if (training_ && !settings_.skips_compiler) seed();
    for (int round = 1; round <= request_.rounds; ++round) {
      ask_model(round);
      result_.verified_by_round.push_back(std::ranges::count_if(
          records_, [&](const Record& record) { return record.is_verified_by(round); }));
      export_records();
      if (training_) train(round);
    }
    result_.total = std::ssize(records_);
    result_.seeds = std::ranges::count_if(records_, &Record::is_seed);
    result_.trains = training_.has_value();
    if (training_) result_.models = training_->models();
    return result_;
  }

 private:
  /// The compiler translates what it can, in the plain style that a model can learn.
  void seed() {
    Settings settings = settings_;
    settings.endpoint = {};
    settings.style = Style::plain;
    testbed::for_each_job(records_.size(), std::min(request_.jobs, testbed::usual_jobs()),
                          [&](std::size_t i) {
                            Record& record = records_[i];
                            if (!record.is_open() || direction_of(record.problem->path) != Direction::to_cuda)
                              return;
                            const Attempt compiled = attempt(*record.problem, settings).back();
                            const std::scoped_lock lock(mutex_);
                            request_.on_attempt(0, compiled);
                            if (compiled.is_verified()) keep(record, compiled, 1);
                          });
  }

  void ask_model(int round) {
    Settings settings = settings_;
    settings.skips_compiler = true;
    settings.round = round;
    if (training_) settings.endpoint.model = training_->model_for(round);
    // Examples come only from earlier rounds, so that a resumed run sends the prompts of an unbroken one.
    std::vector<Record> verified = records_;
    std::erase_if(verified, [&](const Record& record) { return !record.is_verified_by(round - 1); });
    testbed::for_each_job(records_.size(), request_.jobs, [&](std::size_t i) {
      Record& record = records_[i];
      if (!record.is_open() || record.rounds != round - 1) return;
      const Attempt last =
          attempt(*record.problem, with_examples(settings, *record.problem, verified)).back();
      const std::scoped_lock lock(mutex_);
      request_.on_attempt(round, last);
      result_.unanswered += last.is_unanswered ? 1 : 0;
      if (!last.is_unanswered) keep(record, last, round);
    });
  }

  void keep(Record& record, const Attempt& last, int round) const {
    record = {.problem = record.problem,
              .file = record.file,
              .rounds = round,
              .is_verified = last.is_verified(),
              .is_bad_input = last.is_bad_input,
              .is_seed = last.translator == Translator::compiler,
              .reason = last.outcome.reason,
              .translated = last.translated,
              .tested = last.tested,
              .reversed = training_ ? last.reversed : Exchange{}};
    record.save();
  }

  void export_records() {
    Exports& exports = result_.exports = {folder_ / "translator.jsonl", folder_ / "tester.jsonl"};
    exports.pairs = export_exchanges(records_, {&Record::translated, &Record::reversed}, exports.pairs_file);
    exports.tests = export_exchanges(records_, {&Record::tested}, exports.tests_file);
  }

  void train(int round) {
    // A training that failed is not repeated once the next round has begun without it.
    const bool is_past =
        std::ranges::any_of(records_, [&](const Record& record) { return record.rounds > round; });
    if (is_past || !training_->is_due(round, result_.exports)) return;
    request_.on_progress(fmt::format("round {}: training on {} pairs and {} tests", round,
                                     result_.exports.pairs, result_.exports.tests));
    try {
      training_->train(round, result_.exports);
    } catch (const Error& failure) {
      result_.failed_trainings.push_back(round);
      request_.on_progress(
          fmt::format("round {}: the model stays as it was, since {}", round, failure.what()));
    }
  }

  const CoverifyRequest& request_;
  const Settings settings_;
  const std::vector<Problem> problems_;
  const fs::path folder_;
  const FolderLock lock_;
  std::vector<Record> records_;
  std::optional<Training> training_;
  std::mutex mutex_;  ///< for the callbacks and the result
  Coverified result_;
};

}  // namespace

Coverified coverify(const CoverifyRequest& request, Settings settings) {
  if (!settings.has_model()) throw Error("coverify needs --endpoint and --model");
  if (!fs::is_directory(request.sources))
    throw Error(fmt::format("'{}' is not a folder", request.sources.string()));
  return Loop(request, std::move(settings)).run();
}

}  // namespace perceptile::translate
