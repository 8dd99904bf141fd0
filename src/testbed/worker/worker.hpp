// The testbed's side of a worker: a fresh process of this program, which alone runs a kernel's code.
#pragma once

#include "testbed/worker/messages.hpp"
#include "testbed/worker/wire.hpp"

namespace perceptile::testbed {

class Worker {
 public:
  /// `command` holds the limits, and any tool to run it under. `gpu` is a card's index, or -1 for the host.
  Worker(Command command, int gpu);

  /// Throws a ProcessFailure if no answer comes, after which the worker is of no more use. `patience`
  /// multiplies the time limit.
  template <typename Question>
  typename Question::Answer ask(Question& question, double patience = 1) {
    process_.restart_clock(patience);
    const auto write = [&](std::span<std::byte> bytes) { process_.send(bytes); };
    const auto read = [&](std::span<std::byte> bytes) { process_.receive(bytes); };
    Request request = Question::request;
    wire::walk(request, write);
    wire::walk(question, write);
    std::string failure;
    wire::walk(failure, read);
    if (!failure.empty()) throw ProcessFailure("failed: " + failure, false);
    typename Question::Answer answer;
    wire::walk(answer, read);
    return answer;
  }

  [[nodiscard]] Process& process() { return process_; }

 private:
  Process process_;
};

/// The other side. If these are a worker's arguments, it serves until its socket closes and does not return.
void serve_if_worker(int argc, char** argv);

}  // namespace perceptile::testbed
