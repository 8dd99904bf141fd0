#include "testbed/bundle/session.hpp"

#include <utility>

#include "testbed/gates/sanitizer_tool.hpp"
#include "testbed/trial.hpp"

namespace perceptile::testbed::bundle {
namespace {

constexpr int timed_laps = 15;
constexpr double timing_patience = 4;
constexpr std::int64_t max_sanitized_steps = 300'000;

}  // namespace

Session::Session(Command command, int gpu, std::string shared_object, Entry entry)
    : worker_(std::move(command), gpu), shared_object_(std::move(shared_object)), entry_(std::move(entry)) {
  try {
    Invoke load{shared_object_};
    worker_.ask(load, gates::sanitizer_patience);
  } catch (const ProcessFailure& failure) {
    const std::string why = failure.what();
    if (gpu < 0 && why.find("undefined symbol: cuda") != std::string::npos)
      throw NeedsGpu("the host shim lacks " + why.substr(why.rfind("cuda")));
    throw BuildFailure("it does not load: the worker " + why);
  }
}

Invoke Session::stage(const Expectation& own) const {
  Invoke question = own.stage(entry_.on_device, entry_.on_device && !entry_.returns_result);
  question.shared_object = shared_object_;
  question.keeps_to_stream = entry_.takes_stream;
  return question;
}

Session::Outcome Session::check(Expectation& own, int laps, std::int64_t copied_bytes) {
  const std::string_view numbers = laps > 0 ? "timing" : own.is_exact() ? "exact" : "rounding";
  const auto failure = [&](std::string_view gate, const std::string& what, bool broke_limit = false) {
    return GateFailure{gate, what + "\non the input " + own.input().text(own.function()), broke_limit};
  };
  Invoked invoked;
  try {
    Invoke question = stage(own);
    question.laps = laps;
    question.copied_bytes = copied_bytes;
    invoked = worker_.ask(question, laps > 0 ? timing_patience : 1);
  } catch (const ProcessFailure& ended) {
    throw failure(numbers, Trial::rejection_for(ended, worker_).detail, ended.broke_limit);
  }
  if (invoked.fault.find("out of bounds") != std::string::npos && own.widen())
    return check(own, laps, copied_bytes);
  if (!invoked.fault.empty()) throw failure("sanitizers", invoked.fault);
  if (!invoked.error.empty()) throw failure(numbers, "the launch failed: " + invoked.error);
  const Comparison comparison = own.compare(std::exchange(invoked.images, {}));
  if (comparison.kind == Comparison::Kind::differs) throw failure(numbers, comparison.detail);
  if (comparison.kind == Comparison::Kind::overwrites) throw failure("memory", comparison.detail);
  return {comparison.kind == Comparison::Kind::agrees, std::move(invoked)};
}

Bandwidth Session::time(Expectation& own) {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < own.traced().arrays.size(); ++i) {
    const Footprint& array = own.traced().arrays[i];
    bytes += (array.read + array.written) * own.function().parameters[i].bytes;
  }
  // A copy moves each byte twice.
  const std::int64_t copied = (bytes / 2 + 256) / 256 * 256;
  Invoked invoked = check(own, timed_laps, copied).invoked;
  for (double& seconds : invoked.copy_seconds)
    seconds *= static_cast<double>(bytes) / static_cast<double>(2 * copied);
  return {static_cast<double>(bytes), 1e6 * median(invoked.seconds),
          ratio_of(invoked.copy_seconds, invoked.seconds)};
}

std::string Session::sanitize(const std::vector<Expectation*>& cases) {
  try {
    for (const Expectation* own : cases) {
      if (own->traced().steps > max_sanitized_steps) continue;
      Invoke question = stage(*own);
      worker_.ask(question, gates::sanitizer_patience);
    }
    process().restart_clock(gates::sanitizer_patience);
    process().finish();
  } catch (const ProcessFailure&) {
    if (gates::report_in(process().output()).empty()) throw;
  }
  return gates::report_in(process().output());
}

}  // namespace perceptile::testbed::bundle
