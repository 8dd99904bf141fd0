#include "testbed/worker/worker.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "reference/operations.hpp"
#include "testbed/function/messages.hpp"
#include "testbed/launcher/messages.hpp"
#include "testbed/worker/device.hpp"
#include "testbed/worker/shim_probe.hpp"
#include "testbed/worker/training.hpp"

namespace perceptile::testbed {
namespace {

constexpr std::string_view worker_flag = "--as-worker";

Command worker_command(const WorkerSetup& setup, std::vector<std::string> arguments,
                       std::vector<std::string> environment) {
  arguments.insert(arguments.end(), {std::filesystem::read_symlink("/proc/self/exe").string(),
                                     std::string(worker_flag), fmt::to_string(setup.gpu)});
  environment.insert(environment.end(), {"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"});
  return {.arguments = std::move(arguments),
          .folder = setup.folder,
          .environment = std::move(environment),
          .seconds = setup.seconds,
          .memory_bytes = setup.memory_bytes};
}

GpuFound find_gpu(const FindGpu& question) {
  const Device device = Device::parse(question.device);
  if (device.is_cuda()) return {describe_gpu(device.cuda_index())};
  const GpuObstacle obstacle = Device::why_no_gpu();
  return {.obstacle = obstacle.reason, .wrong_build = obstacle.wrong_build};
}

template <auto Move>
void move_all(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = Move(Process::channel, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) std::exit(0);  // not _exit, since a sanitizer reports at an orderly end
    bytes = bytes.subspan(count);
  }
}

/// If the testbed is killed while a kernel hangs, nobody else ends this process.
void exit_when_orphaned() {
  pollfd socket{Process::channel, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  std::this_thread::sleep_for(std::chrono::seconds(5));
  _exit(1);
}

template <typename Question, typename Respond>
void respond(Respond answer_to) {
  Question question;
  wire::walk(question, move_all<read>);
  Fault fault;
  typename Question::Answer answer;
  try {
    answer = answer_to(question);
  } catch (const DeviceFault& error) {
    fault = {error.cause, error.what()};
  } catch (const std::exception& error) {
    fault.message = *error.what() != '\0' ? error.what() : "an exception";
  }
  static_cast<void>(std::fflush(stdout));
  wire::walk(fault, move_all<write>);
  if (!fault) wire::walk(answer, move_all<write>);
}

[[noreturn]] void serve(int gpu) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::thread(exit_when_orphaned).detach();
  // Never freed: a kernel may have left the device unfit for that.
  static WorkerDevice* worker_device = nullptr;
  std::vector<Kernel> kernels;
  std::string first_source;
  const auto load = [&](const Load& question) {
    if (worker_device == nullptr) worker_device = (gpu < 0 ? host_device() : gpu_device(gpu)).release();
    if (question.source.starts_with(Load::cublas_prefix) && !kernels.empty() && !worker_device->has_cublas())
      return Description{};
    if (kernels.empty()) first_source = question.source;
    const perceptile_kernel& descriptor =
        kernels.emplace_back(worker_device->load(question.source)).descriptor();
    return Description{.name = descriptor.name,
                       .operation = descriptor.operation,
                       .storage = descriptor.storage,
                       .arithmetic = descriptor.arithmetic,
                       .deterministic = descriptor.deterministic,
                       .alignment = descriptor.alignment,
                       .activations = descriptor.activations,
                       .omissions = descriptor.omissions};
  };
  const auto query = [&](const Query& question) {
    const perceptile_kernel& descriptor = kernels.at(question.kernel).descriptor();
    Query::Answer answer;
    for (const perceptile_dims& dims : question.shapes)
      answer.push_back(reference::serves(descriptor, dims) ? descriptor.workspace_bytes(&dims)
                                                           : Query::unsupported);
    return answer;
  };
  const auto device = [&] { return gpu < 0 ? Device::cpu(1) : Device::cuda(gpu); };
  for (;;) {
    Request request{};
    wire::walk(request, move_all<read>);
    switch (request) {
      case Request::find_gpu:
        respond<FindGpu>(find_gpu);
        break;
      case Request::load:
        respond<Load>(load);
        break;
      case Request::query:
        respond<Query>(query);
        break;
      case Request::call:
        respond<Call>([&](Call& call) { return worker_device->run(kernels.at(0).descriptor(), call); });
        break;
      case Request::training:
        respond<TrainingJob>([&](const TrainingJob& job) {
          return worker_device->reporting_faults(
              [&] { return run_training(job, device().with_kernel(kernels.at(0))); });
        });
        break;
      case Request::benchmark:
        respond<Benchmark>(
            [&](const Benchmark& benchmark) { return worker_device->measure(kernels, benchmark); });
        break;
      case Request::step_benchmark:
        respond<StepBenchmark>([&](const StepBenchmark& benchmark) {
          return time_training_steps(benchmark, device(), kernels);
        });
        break;
      case Request::rehearsal:
        respond<Rehearsal>(
            [&](Rehearsal& question) { return ShimProbe(first_source, kernels.at(0)).rehearse(question); });
        break;
      case Request::huge_call:
        respond<HugeCall>(
            [&](HugeCall& question) { return ShimProbe(first_source, kernels.at(0)).call(question); });
        break;
      case Request::probes:
        respond<ReadProbes>(read_probes);
        break;
      case Request::trace:
        respond<function::Trace>(function::trace);
        break;
      case Request::invoke:
        respond<function::Invoke>([&](function::Invoke& call) { return function::invoke(call, gpu); });
        break;
      case Request::rehearse:
        respond<function::Rehearse>(function::rehearse);
        break;
      case Request::evaluate:
        respond<launcher::Evaluate>(launcher::evaluate);
        break;
      case Request::time_launchers:
        respond<launcher::Time>([&](launcher::Time& question) { return launcher::time(question, gpu); });
        break;
    }
  }
}

}  // namespace

Worker::Worker(const WorkerSetup& setup, std::vector<std::string> tool, std::vector<std::string> environment)
    : process_(worker_command(setup, std::move(tool), std::move(environment))) {}

int Worker::finish(double time_factor) try {
  process_.restart_clock(time_factor);
  return process_.finish();
} catch (const ProcessFailure& failure) {
  fail(failure);
}

void Worker::fail(const ProcessFailure& failure) const {
  fail(failure.broke_limit ? Failure::limit_exceeded : Failure::worker_failed,
       fmt::format("the worker {}", failure.what()), failure.what());
}

void Worker::fail(Failure cause, std::string detail, std::string predicate) const {
  constexpr std::size_t max_quoted_bytes = 1000;
  if (!output().empty()) detail += "\n" + output().substr(0, max_quoted_bytes);
  if (cause == Failure::machine) throw Error("this machine cannot run the kernel's worker: " + detail);
  throw WorkerFailure{{.cause = cause, .detail = std::move(detail), .ended_worker = true},
                      std::move(predicate)};
}

void serve_if_worker(int argc, char** argv) {
  if (argc == 3 && argv[1] == worker_flag) serve(std::stoi(argv[2]));
}

}  // namespace perceptile::testbed
