#include "translate/score.hpp"

#include <fmt/format.h>

#include <mutex>

#include "sys/shell.hpp"
#include "testbed/jobs.hpp"
#include "util/display.hpp"
#include "util/json_file.hpp"

namespace perceptile::translate {
namespace {

/// The unbiased estimate of Pass@k: one minus the chance that k samples, drawn without replacement, all miss.
/// A function with fewer samples, such as the compiler's one, has them all drawn.
double pass_at_k(const std::vector<Attempt>& samples, int k) {
  const auto count = static_cast<double>(samples.size());
  const double misses = count - static_cast<double>(std::ranges::count_if(samples, &Attempt::is_verified));
  double all_miss = 1;
  for (int i = 0; i < k && i < count; ++i) all_miss *= std::max(misses - i, 0.0) / (count - i);
  return 1 - all_miss;
}

Similarity similarity_of(const std::vector<std::string>& translations,
                         const std::vector<std::string>& references, const std::string& python) try {
  const auto scores = nlohmann::json::parse(
      shell_output(shell_word(python) + " -m perceptile.metrics",
                   json_text({{"translations", translations}, {"references", references}})));
  return {scores.at("bleu"), scores.at("codebleu")};
} catch (const Error& failure) {
  throw Error(fmt::format("BLEU needs a Python with perceptile[metrics], which --python can name: {}",
                          failure.what()));
}

/// Fails before the translations are made, and not after.
void require_references(const Problems& problems, const std::string& python) {
  for (const Problem& problem : problems.list) {
    if (problem.reference.empty())
      throw Error(fmt::format("{} has no reference translation, which BLEU needs", problem.samples[0].label));
  }
  similarity_of({""}, {problems.list[0].reference}, python);
}

}  // namespace

Score score(const Problems& problems, Settings settings, const ScoreRequest& request,
            const std::function<void(const Attempt&)>& on_attempt) {
  if (request.measures_similarity) require_references(problems, request.python);
  settings.wants_all_samples = true;
  std::vector<std::vector<Attempt>> by_problem(problems.list.size());
  std::mutex callback_mutex;
  testbed::for_each_job(by_problem.size(), request.jobs, [&](std::size_t i) {
    by_problem[i] = attempt(problems.list[i], settings);
    const std::scoped_lock lock(callback_mutex);
    for (const Attempt& sample : by_problem[i]) on_attempt(sample);
  });

  Score result{{}, problems.bad_lines};
  result.total = result.refused = std::ssize(problems.bad_lines);
  int max_samples = 0;
  for (const std::vector<Attempt>& samples : by_problem) {
    result.attempts.insert(result.attempts.end(), samples.begin(), samples.end());
    max_samples = std::max(max_samples, static_cast<int>(samples.size()));
  }
  for (const Attempt& sample : result.attempts) {
    ++result.total;
    result.compiled += sample.outcome.compiles ? 1 : 0;
    result.parallel += sample.bundle ? 1 : 0;
    ++(sample.is_verified()                 ? result.verified
       : sample.is(Outcome::Status::serial) ? result.serial
       : sample.is(Outcome::Status::wrong)  ? result.wrong
                                            : result.refused);
  }
  const auto functions = static_cast<double>(by_problem.size() + problems.bad_lines.size());
  for (const int k : {1, 5, 10, 100, max_samples}) {
    if (k == 0 || k > max_samples) continue;
    double sum = 0;
    for (const std::vector<Attempt>& samples : by_problem) sum += pass_at_k(samples, k);
    result.pass_at[k] = sum / functions;
  }
  if (!request.measures_similarity) return result;
  std::vector<std::string> translations;
  std::vector<std::string> references;
  for (std::size_t i = 0; i < by_problem.size(); ++i) {
    for (const Attempt& sample : by_problem[i]) translations.push_back(sample.code);
    references.resize(translations.size(), problems.list[i].reference);
  }
  result.similarity = similarity_of(translations, references, request.python);
  return result;
}

}  // namespace perceptile::translate
