#include "testbed/search/search.hpp"

#include <fmt/format.h>

#include <mutex>
#include <set>

#include "sys/process.hpp"
#include "testbed/jobs.hpp"
#include "testbed/search/tunables.hpp"
#include "util/files.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr int max_misses = 10;  ///< in a row, before a proposer is given up
constexpr std::size_t max_finalists = 3;

Objective objective_of(const Plan& plan) {
  return {plan.operation != nullptr ? std::string(plan.operation->name) : plan.task, plan.options.timed,
          plan.options.gpu ? plan.options.gpu->name : "host", plan.operation == nullptr && !plan.torch_task,
          plan.torch_task};
}

std::string settings_in(const std::string& text) try {
  return Tunables(text).settings();
} catch (const Error&) {
  return "";
}

class Search {
 public:
  explicit Search(const Plan& plan)
      : plan_(plan),
        archive_(plan.folder, objective_of(plan), plan.start),
        evaluator_(plan.operation, plan.options, plan.verify),
        earlier_seconds_(archive_.seconds),
        last_number_(archive_.all().rbegin()->first),
        proposed_(std::ssize(archive_.all()) - 1),
        misses_(plan.proposers.size()) {}

  Result run() {
    Result result;
    Candidate start = archive_.all().at(0);
    if (has_start()) {
      start.settings = settings_in(start.text);
      evaluator_.evaluate_start(start, file_of(start));
      conclude(start);
    }
    if (start.state != Candidate::State::rejected) {
      for_each_job(plan_.jobs, plan_.jobs, [&](std::size_t) { work(); });
      confirm_finalists(result);
    }
    for (const auto& [number, candidate] : archive_.all()) result.candidates.push_back(candidate);
    result.seconds = spent();
    return result;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] bool has_start() const { return !plan_.start.empty(); }
  [[nodiscard]] double spent() const { return earlier_seconds_ + watch_.seconds(); }
  [[nodiscard]] std::string file_of(const Candidate& candidate) const {
    return archive_.file_of(candidate.number).string();
  }

  void save(const Candidate& candidate) {
    archive_.seconds = spent();
    archive_.save(candidate);
  }

  void conclude(const Candidate& candidate) {
    save(candidate);
    plan_.on_verdict(candidate);
  }

  /// The candidates with the fewest predicted failures come first, and then the oldest.
  [[nodiscard]] std::vector<const Candidate*> queue() const {
    std::vector<const Candidate*> waiting;
    for (const auto& [number, candidate] : archive_.all()) {
      if (candidate.state == Candidate::State::queued && !taken_.contains(number))
        waiting.push_back(&candidate);
    }
    std::ranges::sort(waiting, {}, [](const Candidate* candidate) {
      return std::pair(
          std::ranges::count_if(candidate->predicted, [](const auto& opinion) { return !opinion.second; }),
          candidate->number);
    });
    return waiting;
  }

  void work() try {
    // Predictions can only order a queue that holds several candidates.
    const std::size_t wanted = plan_.judges ? plan_.jobs + 1 : 1;
    for (Lock lock(mutex_); spent() < plan_.seconds && !has_failed_; throw_if_stopped()) {
      if (queue().size() < wanted && propose(lock)) continue;
      if (queue().empty()) return;
      Candidate candidate = *queue()[0];
      taken_.insert(candidate.number);
      lock.unlock();
      evaluator_.evaluate(candidate, file_of(candidate));
      lock.lock();
      conclude(candidate);
    }
  } catch (...) {
    has_failed_ = true;
    throw;
  }

  /// The proposers take turns. Returns false if none has anything to offer.
  bool propose(Lock& lock) {
    for (std::size_t tries = 0; tries < misses_.size() && proposed_ < plan_.candidates; ++tries) {
      const std::size_t proposer = turns_++ % misses_.size();
      const Ticket ticket{last_number_ + 1, static_cast<std::uint32_t>(plan_.options.seed + last_number_ + 1),
                          plan_.seconds - spent()};
      const auto draft =
          misses_[proposer] < max_misses ? plan_.proposers[proposer].draft(archive_, ticket) : std::nullopt;
      if (!draft) continue;
      ++last_number_;
      ++proposed_;
      const bool is_new = add(plan_.proposers[proposer].name, *draft, ticket, lock);
      misses_[proposer] = is_new && misses_[proposer] < max_misses ? 0 : misses_[proposer] + 1;
      if (misses_[proposer] == max_misses)
        plan_.on_progress(fmt::format("the {} gave no new kernel {} times in a row, and is not asked again",
                                      plan_.proposers[proposer].name, max_misses));
      return true;
    }
    return false;
  }

  bool add(const std::string& proposer, const Draft& draft, const Ticket& ticket, Lock& lock) {
    Candidate candidate{ticket.number, proposer, draft.parents};
    if (!draft.is_instant) lock.unlock();
    try {
      candidate.text = draft.write();
    } catch (const Error& failure) {
      candidate.reason = failure.what();
    }
    if (!draft.is_instant) lock.lock();
    if (const Candidate* twin = archive_.with_text(candidate.text);
        twin != nullptr && candidate.reason.empty())
      candidate.reason = fmt::format("it is the same as candidate {}", twin->number);
    if (!candidate.reason.empty()) {
      candidate.state = Candidate::State::no_kernel;
      candidate.text.clear();
      conclude(candidate);
      return false;
    }
    candidate.settings = settings_in(candidate.text);
    save(candidate);
    if (!plan_.judges || draft.is_instant) return true;

    taken_.insert(candidate.number);
    lock.unlock();
    candidate.predicted = predict(*plan_.judges, candidate.text, ticket);
    lock.lock();
    taken_.erase(candidate.number);
    save(candidate);
    return true;
  }

  /// The least of many noisy times is too low, so a gain counts only if it shows again.
  void confirm_finalists(Result& result) {
    const Candidate start = archive_.all().at(0);
    std::vector<Candidate> finalists;
    for (const Candidate* candidate : archive_.verified()) {
      if (has_start() && (candidate->number == 0 || !candidate->to_builtin)) break;
      if (finalists.size() < max_finalists) finalists.push_back(*candidate);
    }
    if (has_start()) finalists.push_back(start);
    for (Candidate& candidate : finalists) {
      result.gain.reset();
      if (candidate.number != 0) {
        plan_.on_progress(fmt::format("candidate {} faces the gates again", candidate.number));
        const std::optional<Confirmation> confirmed =
            evaluator_.confirm(candidate, file_of(candidate), has_start() ? file_of(start) : "");
        if (!confirmed) conclude(candidate);
        if (!confirmed || (has_start() && !(confirmed->tuned.overall.to_baseline.high < 1))) continue;
        if (has_start()) result.gain = confirmed;
      }
      if (plan_.options.gpu && !archive_.objective.is_launcher)
        result.beside_builtin = evaluator_.time_beside_builtin(candidate, file_of(candidate));
      candidate.state == Candidate::State::verified ? save(candidate) : conclude(candidate);
      if (candidate.state != Candidate::State::verified) continue;
      result.winner = candidate;
      result.file = archive_.winners_file();
      return write_atomically(result.file, candidate.text);
    }
  }

  const Plan& plan_;
  const Stopwatch watch_;
  Archive archive_;
  Evaluator evaluator_;
  const double earlier_seconds_;

  std::mutex mutex_;  ///< for the archive and all below
  int last_number_;
  std::int64_t proposed_;
  std::size_t turns_ = 0;
  std::vector<int> misses_;
  std::set<int> taken_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

std::map<std::string, Result::Score> Result::judge_scores() const {
  std::map<std::string, Score> scores;
  for (const Candidate& candidate : candidates) {
    for (const auto& [topic, opinion] : candidate.predicted) {
      if (!candidate.found.contains(topic)) continue;
      scores[topic].right += candidate.found.at(topic) == opinion ? 1 : 0;
      ++scores[topic].checked;
    }
  }
  return scores;
}

Result run(const Plan& plan) { return Search(plan).run(); }

}  // namespace perceptile::testbed::search
