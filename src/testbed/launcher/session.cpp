#include "testbed/launcher/session.hpp"

#include <cmath>

#include "testbed/sanitizers.hpp"

namespace perceptile::testbed::launcher {

using function::Buffer;
using function::Invoke;
using function::Operand;
using Slot = Binding::Slot;

std::vector<Operand> Convention::operands_of(const Case& test_case,
                                             const std::vector<Buffer>& buffers) const {
  const std::vector<Argument> arguments = domain->arguments_of(test_case, 0);
  std::vector<Operand> operands;
  auto scratch = static_cast<int>(arguments.size());
  for (const Slot& slot : binding->slots) {
    Operand& operand = operands.emplace_back();
    if (slot.kind == Slot::Kind::stream) {
      operand.buffer = Operand::stream;
    } else if (slot.kind == Slot::Kind::scratch) {
      operand.buffer = scratch++;
    } else if (slot.kind == Slot::Kind::value || !arguments[slot.parameter].is_array) {
      operand.real = slot.kind == Slot::Kind::value ? domain->value_of(slot.expression, test_case)
                                                    : test_case.scalars[slot.parameter];
      operand.whole = static_cast<long long>(clamped(Scalar::i64, operand.real));
    } else if (!arguments[slot.parameter].is_null) {
      operand.buffer = static_cast<int>(slot.parameter);
      operand.offset = buffers.empty() ? 0 : buffers[slot.parameter].lead;
    }
  }
  return operands;
}

Invoke Convention::stage(const Expectation& expectation) const {
  constexpr double max_scratch_elements = 1 << 28;
  Invoke question{
      .shared_object = "", .buffers = expectation.buffers(), .keeps_to_stream = binding->takes_stream()};
  question.operands = operands_of(expectation.source(), question.buffers);
  for (Buffer& buffer : question.buffers) buffer.on_device = on_device && !buffer.image.empty();
  if (binding->returns_result) question.buffers.back().on_device = false;
  for (const Slot& slot : binding->slots) {
    if (slot.kind != Slot::Kind::scratch) continue;
    const double elements =
        std::clamp(domain->value_of(slot.expression, expectation.source()), 1.0, max_scratch_elements);
    const std::int64_t bytes = std::llround(elements) * size_of(slot.type);
    question.buffers.push_back({.image = Bytes(bytes), .bytes = bytes, .on_device = on_device});
  }
  return question;
}

Session::Session(const PublishedFile& file, Kind kind, const Options& options)
    : builder_(file, kind == Kind::gpu ? options.gpu : std::nullopt,
               {.memory_bytes = options.memory_bytes,
                .is_beside_gpu = options.gpu.has_value() || kind == Kind::checked_shim}) {
  // Beside a GPU, a kernel that needs its blocks to run together would spin on the shim.
  const double default_seconds = options.gpu ? 10 : 60;
  setup_ = {.folder = builder_.folder(),
            .gpu = kind == Kind::gpu ? options.gpu->index : WorkerSetup::host,
            .seconds = options.seconds > 0 ? options.seconds : default_seconds,
            .memory_bytes = options.memory_bytes};
  if (kind != Kind::checked_shim) {
    built_ = builder_.build();
    return;
  }
  auto environment = builder_.checked_environment();
  if (!environment) throw NeedsGpu("the host's compiler has no AddressSanitizer");
  environment_ = *std::move(environment);
  built_.shared_object = builder_.build_checked();
}

void Session::load(Worker& worker) {
  Invoke question{built_.shared_object};
  std::vector<int> kinds = worker.ask(question, sanitizer_time_factor).kinds;
  if (kinds_.empty()) kinds_ = std::move(kinds);
}

Worker& Session::worker() try {
  if (!worker_) {
    worker_ = std::make_unique<Worker>(setup_, std::vector<std::string>{}, environment_);
    load(*worker_);
  }
  return *worker_;
} catch (const WorkerFailure& failure) {
  stop();
  if (failure.cause == Failure::missing_from_shim) throw NeedsGpu(failure.detail);
  throw BuildFailure("it does not load: the worker " + failure.predicate);
}

std::optional<Agreement> Session::check(const Convention& convention, Expectation& expectation,
                                        const std::function<void(Invoke&)>& adjust) {
  for (;;) {
    function::Invoked invoked;
    try {
      Invoke question = convention.stage(expectation);
      question.shared_object = built_.shared_object;
      if (adjust) adjust(question);
      invoked = worker().ask(question);
      if (invoked.fault) throw Rejection{invoked.fault.cause, invoked.fault.message};
      if (!invoked.error.empty() || !invoked.refusal.empty()) {
        if (invoked.cuda_error.empty()) return {};
        throw Rejection{Failure::bad_launch, "a CUDA call fails with " + invoked.cuda_error};
      }
      return question.sampled_blocks < 0 ? expectation.compare(invoked.images)
                                         : Agreement{.is_conclusive = false};
    } catch (Rejection& rejection) {
      const bool is_wrong = rejection.cause == Failure::wrong_result;
      if (!is_wrong) stop();
      // It may only show that a caller's arrays would be longer than this input needs.
      const bool may_overrun = is_wrong || rejection.cause == Failure::out_of_bounds ||
                               rejection.cause == Failure::worker_failed ||
                               rejection.cause == Failure::bad_launch;
      if (may_overrun && expectation.widen()) continue;
      if (is_wrong && !invoked.cuda_error.empty()) {
        rejection.cause = Failure::bad_launch;
        rejection.detail =
            fmt::format("a CUDA call fails with {}, and {}", invoked.cuda_error, rejection.detail);
      }
      throw;
    }
  }
}

function::Rehearse::Answer Session::rehearse(std::vector<std::vector<Operand>> calls, Probes* unreached) const
    try {
  constexpr double seconds_for_rehearsal = 10;
  WorkerSetup setup = setup_;
  setup.seconds = seconds_for_rehearsal;
  Worker worker(setup);
  function::Rehearse question{built_.shared_object, std::move(calls)};
  function::Rehearse::Answer routes = worker.ask(question);
  if (routes.size() != question.calls.size()) return {};
  if (unreached != nullptr) *unreached = unreached_in(worker, built_.shared_object, *unreached);
  return routes;
} catch (const WorkerFailure&) {
  return {};
}

const Probes& Session::unreached() {
  return built_.probes = unreached_in(worker(), built_.shared_object, built_.probes);
}

}  // namespace perceptile::testbed::launcher
