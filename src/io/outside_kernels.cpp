#include "io/outside_kernels.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include "util/crc32.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"

namespace perceptile {
namespace {

constexpr const char* testbed_name = "perceptile-testbed";

/// The one that was built or installed with this program, or else a name for the PATH.
std::string find_testbed() {
  std::error_code unknown;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", unknown);
  const std::filesystem::path beside = self.parent_path() / testbed_name;
  return !unknown && access(beside.c_str(), X_OK) == 0 ? beside.string() : testbed_name;
}

/// While it lives, a signal that would end this program goes to a child, which can then clear up. The signal
/// takes its effect here afterwards.
class SignalRelay {
 public:
  SignalRelay() {
    struct sigaction relay{};
    relay.sa_handler = [](int signal) {
      received = signal;
      pass_on();
    };
    relay.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < signals.size(); ++i) {
      sigaction(signals[i], nullptr, &before_[i]);
      if (before_[i].sa_handler != SIG_IGN) sigaction(signals[i], &relay, nullptr);
    }
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() {
    child = 0;
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &before_[i], nullptr);
    if (received != 0) static_cast<void>(std::raise(received));
  }

  static void direct_to(pid_t process) {
    child = process;
    pass_on();
  }

 private:
  static void pass_on() {
    if (child > 0 && received != 0) kill(child, received);
  }

  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};
  static inline std::atomic<pid_t> child = 0;
  static inline std::atomic<int> received = 0;
  std::array<struct sigaction, signals.size()> before_{};
};

struct Outcome {
  int status = 0;  ///< as from `waitpid`
  std::string output;
};

/// Captures the child's standard output. Unlike a `Process`, the child shares this program's standard error
/// and receives its signals.
Outcome run_in_foreground(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const auto cannot_run = [&](int code) {
    return Error(fmt::format("--kernel needs {}, beside this program or in PATH, and cannot run it: {}",
                             words[0], std::generic_category().message(code)));
  };

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw cannot_run(errno);
  const auto [reading, writing] = ends;
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // if it came to us ignored, the status would be lost
  const SignalRelay relay;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing, STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0].c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(writing);
  if (failure == 0) SignalRelay::direct_to(child);

  Outcome outcome;
  std::array<char, 4096> chunk{};
  for (ssize_t count = 0; (count = read(reading, chunk.data(), chunk.size())) > 0;) {
    outcome.output.append(chunk.data(), count);
  }
  close(reading);
  if (failure != 0) throw cannot_run(failure);
  if (waitpid(child, &outcome.status, 0) != child) throw cannot_run(errno);
  return outcome;
}

std::filesystem::path verified_binary(const std::string& file, const Device& device) {
  auto [status, path] = run_in_foreground({find_testbed(), "prepare", "--device", device.name(), "--", file});
  if (WIFEXITED(status) && WEXITSTATUS(status) == 1) {
    throw KernelRejected(fmt::format("the testbed rejected the kernel {}, so nothing was trained", file));
  }
  if (path.ends_with('\n')) path.pop_back();
  if (status != 0 || path.empty()) {
    throw Error(fmt::format("the kernel {} could not be judged: {}{}", file, testbed_name,
                            WIFSIGNALED(status) ? fmt::format(" was ended by signal {}", WTERMSIG(status))
                            : status != 0       ? fmt::format(" exited with {}", WEXITSTATUS(status))
                                                : " named no binary"));
  }
  return path;
}

/// "SOURCE+WHOLE", where WHOLE covers the headers beside it too. Neither depends on the file's own name.
std::string digest_of(const std::filesystem::path& path) {
  const bool is_bundle = std::filesystem::exists(path / "bundle.json");
  const std::string text =
      is_bundle ? read_file(path / "kernel.cu") + read_file(path / "launcher.cu") : read_file(path);
  Crc32 source;
  source.add(text);
  Crc32 whole;
  whole.add(with_local_headers(text, (is_bundle ? path : path.parent_path()) / "the source"));
  return source.hex() + "+" + whole.hex();
}

}  // namespace

std::vector<OutsideKernel> prepare_kernels(const std::vector<std::string>& files, const Device& device) {
  // All are read first, so that a mistyped name costs no build.
  std::vector<std::string> digests(files.size());
  std::ranges::transform(files, digests.begin(), digest_of);
  std::vector<OutsideKernel> kernels;
  kernels.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    kernels.push_back({files[i], digests[i], Kernel::load(verified_binary(files[i], device))});
  }
  return kernels;
}

}  // namespace perceptile
