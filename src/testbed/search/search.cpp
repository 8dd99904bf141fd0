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

Subject subject_of(const Plan& plan) {
  Subject subject{std::string(plan.operation->name), {}, plan.options.gpu ? plan.options.gpu->name : "host"};
  for (const perceptile_dims& dims : plan.options.timed) subject.shapes.push_back(Case{dims}.text());
  return subject;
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
        archive_(plan.folder, subject_of(plan), plan.start),
        referee_(*plan.operation, plan.options, plan.verify),
        earlier_seconds_(archive_.seconds),
        last_number_(archive_.all().rbegin()->first),
        proposed_(std::ssize(archive_.all()) - 1),
        misses_(plan.proposers.size()) {}

  Result run() {
    Result result;
    Candidate start = archive_.all().at(0);
    start.settings = settings_in(start.text);
    referee_.judge_start(start, file_of(start));
    conclude(start);
    if (start.state == Candidate::State::verified) {
      for_each_job(plan_.jobs, plan_.jobs, [&](std::size_t) { work(); });
      hold_final(result);
    }
    for (const auto& [number, own] : archive_.all()) result.candidates.push_back(own);
    result.seconds = spent();
    return result;
  }

 private:
  using Turn = std::unique_lock<std::mutex>;

  [[nodiscard]] double spent() const { return earlier_seconds_ + watch_.seconds(); }
  [[nodiscard]] std::string file_of(const Candidate& own) const {
    return archive_.file_of(own.number).string();
  }

  void save(const Candidate& candidate) {
    archive_.seconds = spent();
    archive_.save(candidate);
  }

  void conclude(const Candidate& candidate) {
    save(candidate);
    plan_.on_verdict(candidate);
  }

  /// Those that the judges like best come first, and then the oldest.
  [[nodiscard]] std::vector<const Candidate*> queue() const {
    std::vector<const Candidate*> waiting;
    for (const auto& [number, own] : archive_.all()) {
      if (own.state == Candidate::State::queued && !taken_.contains(number)) waiting.push_back(&own);
    }
    std::ranges::sort(waiting, {}, [](const Candidate* own) {
      return std::pair(
          std::ranges::count_if(own->foreseen, [](const auto& opinion) { return !opinion.second; }),
          own->number);
    });
    return waiting;
  }

  void work() try {
    // Judges need several candidates to choose among.
    const std::size_t wanted = plan_.judges ? plan_.jobs + 1 : 1;
    for (Turn turn(mutex_); spent() < plan_.seconds && !has_failed_; throw_if_stopped()) {
      if (queue().size() < wanted && propose(turn)) continue;
      if (queue().empty()) return;
      Candidate candidate = *queue()[0];
      taken_.insert(candidate.number);
      turn.unlock();
      referee_.judge(candidate, file_of(candidate));
      turn.lock();
      conclude(candidate);
    }
  } catch (...) {
    has_failed_ = true;
    throw;
  }

  /// The proposers take turns. Returns false if none has anything to offer.
  bool propose(Turn& turn) {
    for (std::size_t tries = 0; tries < misses_.size() && proposed_ < plan_.candidates; ++tries) {
      const std::size_t own = turns_++ % misses_.size();
      const Order order{last_number_ + 1, static_cast<std::uint32_t>(plan_.options.seed + last_number_ + 1),
                        plan_.seconds - spent()};
      const auto draft =
          misses_[own] < max_misses ? plan_.proposers[own].draft(archive_, order) : std::nullopt;
      if (!draft) continue;
      ++last_number_;
      ++proposed_;
      const bool is_new = add(plan_.proposers[own].name, *draft, order, turn);
      misses_[own] = is_new && misses_[own] < max_misses ? 0 : misses_[own] + 1;
      if (misses_[own] == max_misses)
        plan_.on_news(fmt::format("the {} gave no new kernel {} times in a row, and is not asked again",
                                  plan_.proposers[own].name, max_misses));
      return true;
    }
    return false;
  }

  bool add(const std::string& proposer, const Draft& draft, const Order& order, Turn& turn) {
    Candidate candidate{order.number, proposer, draft.parents};
    if (!draft.is_instant) turn.unlock();
    try {
      candidate.text = draft.write();
    } catch (const Error& failure) {
      candidate.reason = failure.what();
    }
    if (!draft.is_instant) turn.lock();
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
    turn.unlock();
    candidate.foreseen = foresee(*plan_.judges, candidate.text, order);
    turn.lock();
    taken_.erase(candidate.number);
    save(candidate);
    return true;
  }

  /// The least of many noisy times is too low, so a gain counts only if it shows again.
  void hold_final(Result& result) {
    const Candidate start = archive_.all().at(0);
    std::vector<Candidate> finalists;
    for (const Candidate* own : archive_.verified()) {
      if (own->number == 0 || !own->to_builtin || finalists.size() == max_finalists) break;
      finalists.push_back(*own);
    }
    finalists.push_back(start);
    for (Candidate& own : finalists) {
      result.gain.reset();
      if (own.number != 0) {
        plan_.on_news(fmt::format("candidate {} faces the gates again", own.number));
        result.gain = referee_.retry(own, file_of(own), file_of(start));
        if (!result.gain) conclude(own);
        if (!result.gain || !(result.gain->tuned.overall.to_baseline.high < 1)) continue;
      }
      if (plan_.options.gpu) result.beside_builtin = referee_.time_beside_builtin(own, file_of(own));
      own.state == Candidate::State::verified ? save(own) : conclude(own);
      if (own.state != Candidate::State::verified) continue;
      result.winner = own;
      result.file = plan_.folder / "best.cu";
      return write_atomically(result.file, own.text);
    }
  }

  const Plan& plan_;
  const Stopwatch watch_;
  Archive archive_;
  Referee referee_;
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

std::map<std::string, std::pair<int, int>> Result::judges() const {
  std::map<std::string, std::pair<int, int>> scores;
  for (const Candidate& own : candidates) {
    for (const auto& [topic, opinion] : own.foreseen) {
      if (!own.found.contains(topic)) continue;
      scores[topic].first += own.found.at(topic) == opinion ? 1 : 0;
      ++scores[topic].second;
    }
  }
  return scores;
}

Result run(const Plan& plan) { return Search(plan).run(); }

}  // namespace perceptile::testbed::search
