// The testbed's side of a worker: a fresh process of this program, which alone runs the code under test.
#pragma once

#include "testbed/worker/messages.hpp"
#include "testbed/worker/wire.hpp"

namespace perceptile::testbed {

struct WorkerSetup {
  static constexpr int host = -1;

  std::filesystem::path folder;
  int gpu = host;       ///< a card's index
  double seconds = 10;  ///< for each question
  std::int64_t memory_bytes = std::int64_t{8} << 30U;
};

/// No answer came, and the worker is of no more use.
struct WorkerFailure : Rejection {
  std::string predicate;  ///< completes "the worker ...", as in "crashed: Segmentation fault"
};

/// For an answer that does not fit its question.
inline Rejection garbled_answer() { return {Failure::worker_failed, "the worker sent a garbled message"}; }

class Worker {
 public:
  /// `tool` is the start of a command line to run it under, and `environment` holds NAME=value.
  explicit Worker(const WorkerSetup& setup, std::vector<std::string> tool = {},
                  std::vector<std::string> environment = {});

  /// Throws a WorkerFailure if no answer comes within `time_factor` times the limit.
  template <typename Question>
  typename Question::Answer ask(Question& question, double time_factor = 1) try {
    process_.restart_clock(time_factor);
    const auto write = [&](std::span<std::byte> bytes) { process_.send(bytes); };
    const auto read = [&](std::span<std::byte> bytes) { process_.receive(bytes); };
    Request request = Question::request;
    wire::walk(request, write);
    wire::walk(question, write);
    Fault fault;
    wire::walk(fault, read);
    if (fault) fail(fault.cause, fault.message, "failed: " + fault.message);
    typename Question::Answer answer;
    wire::walk(answer, read);
    return answer;
  } catch (const ProcessFailure& failure) {
    fail(failure);
  }

  /// Lets it end in the usual way, and returns its exit code. Throws a WorkerFailure if it does not.
  int finish(double time_factor);
  /// The start of what it has printed.
  [[nodiscard]] const std::string& output() const { return process_.output(); }

 private:
  [[noreturn]] void fail(const ProcessFailure& failure) const;
  [[noreturn]] void fail(Failure cause, std::string detail, std::string predicate) const;

  Process process_;
};

/// The other side. If these are a worker's arguments, it serves until its socket closes and does not return.
void serve_if_worker(int argc, char** argv);

}  // namespace perceptile::testbed
