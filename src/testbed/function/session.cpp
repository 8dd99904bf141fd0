#include "testbed/function/session.hpp"

#include <utility>

#include "testbed/gpu_turn.hpp"

namespace perceptile::testbed::function {
namespace {

constexpr int rounds_to_time = 15;
constexpr double timing_time_factor = 4;
constexpr std::int64_t max_sanitized_steps = 300'000;

void name_input(Rejection& rejection, const Expectation& expectation) {
  rejection.detail += "\non the input " + expectation.input().text(expectation.function());
}

bool is_only_written(const Footprint& array) {
  return array.read == 0 && array.written > 0 && array.written == array.extent.count;
}

}  // namespace

Session::Session(WorkerSetup setup, std::vector<std::string> environment, std::string shared_object,
                 Entry entry, std::optional<Gpu> gpu)
    : setup_(std::move(setup)),
      environment_(std::move(environment)),
      shared_object_(std::move(shared_object)),
      entry_(std::move(entry)),
      gpu_(std::move(gpu)) {}

void Session::load(Worker& worker) const {
  Invoke question{shared_object_};
  worker.ask(question, sanitizer_time_factor);
}

void Session::start() try {
  if (worker_) return;
  worker_ = std::make_unique<Worker>(setup_, std::vector<std::string>{}, environment_);
  load(*worker_);
} catch (const WorkerFailure& failure) {
  stop();
  if (failure.cause == Failure::missing_from_shim) throw NeedsGpu(failure.detail);
  throw BuildFailure("it does not load: the worker " + failure.predicate);
}

Invoke Session::stage(const Expectation& expectation) const {
  Invoke question = expectation.stage(entry_.on_device, entry_.on_device && !entry_.returns_result);
  question.shared_object = shared_object_;
  question.keeps_to_stream = entry_.takes_stream;
  return question;
}

Session::Outcome Session::check(Expectation& expectation, const std::function<void(Invoke&)>& adjust) try {
  Invoked invoked;
  // An access out of bounds may only show that a caller's array would be longer than this input needs.
  do {
    Invoke question = stage(expectation);
    if (adjust) adjust(question);
    const GpuTurn turn(gpu_, question.timed_rounds > 0 ? GpuTurn::Kind::alone : GpuTurn::Kind::shared);
    start();
    try {
      invoked = worker_->ask(question, question.timed_rounds > 0 ? timing_time_factor : 1);
    } catch (const Rejection&) {
      stop();  // a kernel that hangs must not outlast its turn
      throw;
    }
  } while (invoked.fault.cause == Failure::out_of_bounds && expectation.widen());
  if (invoked.fault) throw Rejection{invoked.fault.cause, invoked.fault.message};
  if (!invoked.error.empty()) throw Rejection{Failure::bad_launch, "the launch failed: " + invoked.error};
  const Comparison comparison = expectation.compare(std::exchange(invoked.images, {}));
  if (comparison.kind == Comparison::Kind::differs) throw Rejection{Failure::wrong_result, comparison.detail};
  if (comparison.kind == Comparison::Kind::overwrites)
    throw Rejection{Failure::guard_violation, comparison.detail};
  return {comparison.kind == Comparison::Kind::agrees, std::move(invoked)};
} catch (Rejection& rejection) {
  if (rejection.cause != Failure::wrong_result) stop();
  name_input(rejection, expectation);
  throw;
}

std::vector<std::uint64_t> Session::grids_with(const Expectation& expectation, std::size_t parameter,
                                               std::int64_t value) try {
  start();
  Rehearse question{shared_object_, {stage(expectation).operands}};
  question.calls[0].at(parameter) = {value, static_cast<double>(value)};
  const Rehearse::Answer routes = worker_->ask(question);
  return routes.empty() ? std::vector<std::uint64_t>{} : routes[0].grids;
} catch (const WorkerFailure&) {
  stop();
  return {};
}

Bandwidth Session::time(Expectation& expectation) {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < expectation.traced().arrays.size(); ++i) {
    const Footprint& array = expectation.traced().arrays[i];
    bytes += (array.read + array.written) * expectation.function().parameters[i].bytes;
  }
  // A copy moves each byte twice.
  const std::int64_t copied = (bytes / 2 + 256) / 256 * 256;
  const auto to_timed = [&](Invoke& question) {
    question.timed_rounds = rounds_to_time;
    question.copied_bytes = copied;
  };
  Invoked invoked = check(expectation, to_timed).invoked;
  for (double& seconds : invoked.copy_seconds)
    seconds *= static_cast<double>(bytes) / static_cast<double>(2 * copied);
  return {static_cast<double>(bytes), 1e6 * median(invoked.seconds),
          ratio_of(invoked.copy_seconds, invoked.seconds)};
}

std::optional<std::string> Session::sanitize(const std::vector<Expectation*>& cases) const {
  const bool on_gpu = setup_.gpu != WorkerSetup::host;
  std::vector<const Expectation*> small;
  for (const Expectation* expectation : cases) {
    // The shim has seen every case already, with all of its arrays initialised.
    const bool adds_a_check = on_gpu || std::ranges::any_of(expectation->traced().arrays, is_only_written);
    if (adds_a_check && expectation->traced().steps <= max_sanitized_steps) small.push_back(expectation);
  }
  const auto call = [&](Worker& worker, std::size_t index) {
    Invoke question = stage(*small[index]);
    question.wants_images = false;
    for (std::size_t i = 0; i < question.buffers.size(); ++i) {
      Buffer& buffer = question.buffers[i];
      buffer.is_initialised = !buffer.on_device || !is_only_written(small[index]->traced().arrays[i]);
    }
    if (const Fault fault = worker.ask(question, sanitizer_time_factor).fault)
      throw Rejection{fault.cause, fault.message};
  };
  const SanitizedCalls calls{
      .load = [&](Worker& worker) { load(worker); },
      .count = small.size(),
      .call = call,
      .locate = [&](Rejection& rejection, std::size_t index) { name_input(rejection, *small[index]); }};
  const GpuTurn turn(gpu_, GpuTurn::Kind::shared);
  if (on_gpu) return run_compute_sanitizer(setup_, calls);
  Worker worker(setup_, {}, environment_);
  return run_sanitized(worker, "the shim", calls);
}

}  // namespace perceptile::testbed::function
