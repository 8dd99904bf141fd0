#include "testbed/worker/shim_probe.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "reference/operations.hpp"

namespace perceptile::testbed {
namespace {

using Answer = HugeCall::Answer;

constexpr int sampled_blocks = 16;
constexpr suseconds_t microseconds_for_a_call = 500'000;
/// Where a negative 32-bit index into an operand lands.
constexpr std::int64_t gap_bytes = std::int64_t{1} << 34U;
constexpr int first_exit_code = 100;

/// For the handler of a fault.
struct Watch {
  std::vector<std::byte*> starts;
  std::span<std::byte> head, tail;  ///< of the watched operand
  volatile std::sig_atomic_t has_touched_head = 0;
};
Watch* watch = nullptr;

[[noreturn]] void answer_with(Answer answer) { _exit(first_exit_code + static_cast<int>(answer)); }

// NOLINTBEGIN(bugprone-signal-handler): it reads memory and makes system calls
void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  const auto holds = [&](std::span<std::byte> range) {
    return address >= range.data() && address < range.data() + range.size();
  };
  if (holds(watch->tail)) answer_with(Answer::reaches_end);
  if (holds(watch->head) && mprotect(watch->head.data(), watch->head.size(), PROT_READ | PROT_WRITE) == 0) {
    watch->has_touched_head = 1;
    return;
  }
  for (std::byte* start : watch->starts) {
    if (holds({start - gap_bytes, start})) answer_with(Answer::underruns);
  }
  answer_with(Answer::inconclusive);
}
// NOLINTEND(bugprone-signal-handler)

/// Null if the machine refuses. Only the child maps these, so they are never unmapped.
std::byte* reserve(std::int64_t bytes, int protection) {
  void* start =
      mmap(nullptr, gap_bytes + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, gap_bytes + bytes, MADV_NOHUGEPAGE);
  std::byte* memory = static_cast<std::byte*>(start) + gap_bytes;
  return mprotect(memory, bytes, protection) == 0 ? memory : nullptr;
}

perceptile_dims dims_in(const Bytes& args) {
  perceptile_dims dims{};
  std::memcpy(&dims, args.data(), sizeof dims);
  return dims;
}

}  // namespace

ShimProbe::ShimProbe(const std::string& shared_object, const Kernel& kernel)
    : kernel_(kernel.descriptor()),
      shim_(static_cast<const perceptile_shim_control*>(symbol_of(shared_object, "perceptile_shim"))) {
  if (shim_ == nullptr) throw Error("the kernel was not built for the host");
}

Rehearsal::Answer ShimProbe::rehearse(Rehearsal& question) const {
  alignas(256) static std::array<std::byte, 256> workspace;
  shim_->sample_blocks(0);
  Rehearsal::Answer routes;
  const std::int64_t bytes = std::ssize(question.calls) / std::max<std::int64_t>(question.count, 1);
  for (auto first = question.calls.begin(); std::ssize(routes) < question.count; first += bytes) {
    const Bytes args(first, first + bytes);
    if (!reference::serves(kernel_, dims_in(args))) {
      routes.emplace_back();
      continue;
    }
    const int status = kernel_.launch(args.data(), workspace.data(), nullptr);
    routes.push_back({(shim_->take_route() + status) << 1U | 1U});
    shim_->take_grids(&routes.back().blocks, 1);
  }
  return routes;
}

Answer ShimProbe::call_in_child(HugeCall& question) const {
  Watch watched;
  watch = &watched;
  for (const auto [pointer_at, bytes] : question.operands) {
    const bool is_watched = watched.starts.size() == question.watched;
    std::byte* start =
        watched.starts.emplace_back(reserve(bytes, is_watched ? PROT_NONE : PROT_READ | PROT_WRITE));
    if (start == nullptr) return Answer::inconclusive;
    set_pointer(question.args, pointer_at, start);
    if (!is_watched) continue;
    const std::int64_t head_bytes = bytes / 4 * 3 / getpagesize() * getpagesize();
    watched.head = {start, start + head_bytes};
    watched.tail = {start + head_bytes, start + bytes};
  }
  const perceptile_dims dims = dims_in(question.args);
  void* workspace = reserve(kernel_.workspace_bytes(&dims), PROT_READ | PROT_WRITE);
  if (workspace == nullptr) return Answer::inconclusive;

  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = on_fault;
  sigaction(SIGSEGV, &action, nullptr);
  const itimerval limit{{}, {0, microseconds_for_a_call}};
  setitimer(ITIMER_PROF, &limit, nullptr);  // its signal ends the process
  shim_->sample_blocks(sampled_blocks);
  const bool has_run = kernel_.launch(question.args.data(), workspace, nullptr) == 0 && !take_fault(*shim_);
  return has_run && watched.has_touched_head != 0 ? Answer::falls_short : Answer::inconclusive;
}

Answer ShimProbe::call(HugeCall& question) const {
  const pid_t child = fork();
  if (child == 0) answer_with(call_in_child(question));
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status)) return Answer::inconclusive;
  const int code = WEXITSTATUS(status) - first_exit_code;
  return code >= 0 && code <= static_cast<int>(Answer::underruns) ? static_cast<Answer>(code)
                                                                  : Answer::inconclusive;
}

ReadProbes::Answer read_probes(const ReadProbes& question) {
  Dl_info object{};
  dladdr(symbol_of(question.shared_object, "perceptile_shim"), &object);
  Bytes flags;
  for (const std::uint64_t offset : question.offsets)
    flags.push_back(static_cast<const std::byte*>(object.dli_fbase)[offset]);
  return flags;
}

}  // namespace perceptile::testbed
