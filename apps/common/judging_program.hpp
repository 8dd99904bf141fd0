// The `main` of the two programs that run other people's code in workers: the testbed and the translator.
#pragma once

#include <algorithm>
#include <csignal>
#include <iostream>
#include <span>

#include "common/api_key.hpp"
#include "common/console.hpp"
#include "common/json_document.hpp"
#include "sys/process.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::app {

inline constexpr int exit_not_judged = 2;

/// The GPU that --device names, or nothing for the host shim. If `auto` finds no usable GPU, this says why.
inline std::optional<testbed::Gpu> chosen_gpu(const std::string& device) {
  const testbed::GpuChoice choice = testbed::choose_gpu(device);
  if (!choice.why_not.empty()) say("using the host shim, because " + choice.why_not);
  return choice.gpu;
}

inline int run_judging_program(std::string_view name, int argc, char** argv,
                               int (*run)(int argc, char** argv, const std::string& api_key)) {
  const auto fail = [&](int code, std::string_view message) {
    std::cerr << name << ": " << printable_lines(message, "  ") << '\n';
    // --json is looked for here and not by the parser, so that a mistake in another flag is reported in JSON
    // too.
    if (std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0)
      std::cout << document({{"error", message}});
    return code;
  };
  try {
    testbed::serve_if_worker(argc, argv);
    // A closed pipe should fail a write, and not leave workers and folders behind.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    return run(argc, argv, take_api_key());
  } catch (const Interrupted& stop) {
    return fail(exit_stopped + stop.signal, "stopped by a signal");
  } catch (const std::exception& error) {
    return fail(exit_not_judged, error.what());
  }
}

}  // namespace perceptile::app
