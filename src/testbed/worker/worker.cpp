#include "testbed/worker/worker.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "testbed/bundle/messages.hpp"
#include "testbed/worker/lesson.hpp"
#include "testbed/worker/rig.hpp"

namespace perceptile::testbed {
namespace {

constexpr std::string_view worker_flag = "--as-worker";

Command worker_command(Command command, int gpu) {
  command.arguments.insert(command.arguments.end(), {std::filesystem::read_symlink("/proc/self/exe").string(),
                                                     std::string(worker_flag), std::to_string(gpu)});
  command.environment.insert(command.environment.end(), {"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"});
  return command;
}

template <auto Move>
void move_all(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = Move(Process::channel, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) std::exit(0);  // in the usual way, which a sanitizer needs to report
    bytes = bytes.subspan(count);
  }
}

/// If the testbed is killed while a kernel hangs, nobody else ends this process.
void leave_when_orphaned() {
  pollfd socket{Process::channel, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  std::this_thread::sleep_for(std::chrono::seconds(5));
  _exit(1);
}

template <typename Question, typename Respond>
void respond(Respond answer_to) {
  Question question;
  wire::walk(question, move_all<read>);
  std::string failure;
  typename Question::Answer answer;
  try {
    answer = answer_to(question);
  } catch (const std::exception& error) {
    failure = *error.what() != '\0' ? error.what() : "an exception";
  }
  static_cast<void>(std::fflush(stdout));
  wire::walk(failure, move_all<write>);
  if (failure.empty()) wire::walk(answer, move_all<write>);
}

[[noreturn]] void serve(int gpu) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::thread(leave_when_orphaned).detach();
  // Never freed: a kernel may have left the device unfit for that.
  static Rig* rig = nullptr;
  std::vector<Kernel> kernels;
  const auto load = [&](const Load& question) {
    if (rig == nullptr) rig = (gpu < 0 ? host_rig() : gpu_rig(gpu)).release();
    if (question.source.starts_with("cublas:") && !kernels.empty() && !rig->has_cublas())
      return Description{};
    const perceptile_kernel& own = kernels.emplace_back(rig->load(question.source)).descriptor();
    return Description{own.name,       own.operation,     own.storage,
                       own.arithmetic, own.deterministic, own.alignment};
  };
  const auto query = [&](const Query& question) {
    const perceptile_kernel& own = kernels.at(question.kernel).descriptor();
    Query::Answer answer;
    for (const perceptile_dims& dims : question.shapes)
      answer.push_back(own.supports(&dims) != 0 ? own.workspace_bytes(&dims) : Query::unsupported);
    return answer;
  };
  const auto device = [&] { return gpu < 0 ? Device::cpu(1) : Device::cuda(gpu); };
  for (;;) {
    Request request{};
    wire::walk(request, move_all<read>);
    switch (request) {
      case Request::load:
        respond<Load>(load);
        break;
      case Request::query:
        respond<Query>(query);
        break;
      case Request::call:
        respond<Call>([&](Call& call) { return rig->run(kernels.at(0).descriptor(), call); });
        break;
      case Request::lesson:
        respond<Lesson>([&](const Lesson& lesson) {
          return rig->watching([&] { return learn(lesson, device().with_kernel(kernels.at(0))); });
        });
        break;
      case Request::race:
        respond<Race>([&](const Race& race) { return rig->race(kernels, race); });
        break;
      case Request::step_race:
        respond<StepRace>([&](const StepRace& race) { return race_steps(race, device(), kernels); });
        break;
      case Request::trace:
        respond<bundle::Trace>(bundle::trace);
        break;
      case Request::invoke:
        respond<bundle::Invoke>([&](bundle::Invoke& call) { return bundle::invoke(call, gpu); });
        break;
    }
  }
}

}  // namespace

Worker::Worker(Command command, int gpu) : process_(worker_command(std::move(command), gpu)) {}

void serve_if_worker(int argc, char** argv) {
  if (argc == 3 && argv[1] == worker_flag) serve(std::stoi(argv[2]));
}

}  // namespace perceptile::testbed
