#include "translate/score.hpp"

#include <mutex>

#include "testbed/jobs.hpp"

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

}  // namespace

Score score(const Problems& problems, Settings settings, int jobs,
            const std::function<void(const Attempt&)>& on_attempt) {
  settings.wants_all_samples = true;
  std::vector<std::vector<Attempt>> by_problem(problems.list.size());
  std::mutex callback_mutex;
  testbed::for_each_job(by_problem.size(), jobs, [&](std::size_t i) {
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
  return result;
}

}  // namespace perceptile::translate
