#include "score.hpp"

#include <mutex>

#include "common/console.hpp"
#include "reports.hpp"
#include "testbed/jobs.hpp"

namespace perceptile::translate {
namespace {

/// The unbiased estimate: one less the chance that k of the samples, drawn without replacement, all miss.
/// A function with fewer samples, such as the compiler's one, has them all drawn.
double pass_chance(const std::vector<Attempt>& samples, int k) {
  const auto count = static_cast<double>(samples.size());
  const auto misses = static_cast<double>(std::ranges::count_if(
      samples, [](const Attempt& own) { return !own.is(Judgement::Status::verified); }));
  double all_miss = 1;
  for (int i = 0; i < k && i < count; ++i) all_miss *= std::max(misses - i, 0.0) / (count - i);
  return 1 - all_miss;
}

}  // namespace

Score score(const Problems& problems, const Settings& settings, int jobs) {
  std::vector<std::vector<Attempt>> by_problem(problems.list.size());
  std::mutex speaking;
  testbed::for_each_job(by_problem.size(), jobs, [&](std::size_t i) {
    by_problem[i] = attempt(problems.list[i], settings);
    const std::scoped_lock turn(speaking);
    for (const Attempt& own : by_problem[i]) app::say(attempt_line(own));
  });

  Score result{{}, problems.bad_lines};
  result.total = result.refused = std::ssize(problems.bad_lines);
  for (const std::vector<Attempt>& samples : by_problem)
    result.attempts.insert(result.attempts.end(), samples.begin(), samples.end());
  for (const Attempt& own : result.attempts) {
    ++result.total;
    result.compiled += own.judgement.compiles ? 1 : 0;
    result.parallel += own.bundle ? 1 : 0;
    ++(own.is(Judgement::Status::verified) ? result.verified
       : own.is(Judgement::Status::serial) ? result.serial
       : own.is(Judgement::Status::wrong)  ? result.wrong
                                           : result.refused);
  }
  const auto functions = static_cast<double>(by_problem.size() + problems.bad_lines.size());
  const auto most = std::ssize(*std::ranges::max_element(by_problem, {}, &std::vector<Attempt>::size));
  for (const int k : {1, 5, 10, 100, static_cast<int>(most)}) {
    if (k > most) continue;
    double sum = 0;
    for (const std::vector<Attempt>& samples : by_problem) sum += pass_chance(samples, k);
    result.pass_at[k] = sum / functions;
  }
  return result;
}

}  // namespace perceptile::translate
