#include "sys/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_kept_output = 16 << 10;
constexpr std::size_t max_output = 1 << 20;

std::atomic<int> seen_signal = 0;

void require_success(bool done, const std::string& what) {
  if (!done) throw Error(fmt::format("cannot {}: {}", what, std::strerror(errno)));
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(variables, [&](const std::string& set) { return set.starts_with(name); }))
      variables.emplace_back(*entry);
  }
  return variables;
}

/// The memory of a process group. An rlimit is of no use, since CUDA and AddressSanitizer reserve terabytes
/// of addresses.
std::int64_t resident_bytes(pid_t group) {
  std::int64_t pages = 0;
  std::error_code ignored;
  for (fs::directory_iterator entry("/proc", ignored), end; entry != end; entry.increment(ignored)) {
    const int pid = static_cast<int>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (pid <= 0 || getpgid(pid) != group) continue;
    std::int64_t size = 0;
    std::int64_t resident = 0;
    if (std::ifstream(entry->path() / "statm") >> size >> resident) pages += resident;
  }
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

void stop_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    static_cast<void>(std::signal(number, [](int seen) { seen_signal = seen; }));
}

int stopping_signal() { return seen_signal; }

void throw_if_stopped() {
  if (const int number = seen_signal) throw Interrupted(number);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path() / "perceptile-XXXXXX").string();
  require_success(mkdtemp(name.data()) != nullptr, fmt::format("make the folder '{}'", name));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::optional<fs::path> find_program(const std::string& name, const std::vector<fs::path>& folders) {
  std::vector<fs::path> places;
  const char* path = std::getenv("PATH");
  std::istringstream list(name.find('/') != std::string::npos ? "." : path != nullptr ? path : "");
  for (std::string folder; std::getline(list, folder, ':');) places.emplace_back(folder);
  places.insert(places.end(), folders.begin(), folders.end());
  for (const fs::path& place : places) {
    std::error_code ignored;
    if (fs::is_regular_file(place / name, ignored) && access((place / name).c_str(), X_OK) == 0)
      return fs::absolute(place / name);
  }
  return {};
}

void Process::Descriptor::close() {
  if (number >= 0) ::close(number);
  number = -1;
}

Process::Process(Command command) : command_(std::move(command)) {
  // The child's orphans become our children, so that we can wait for them too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> ends{};
  Descriptor far_socket;
  Descriptor far_pipe;
  require_success(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "make a socket");
  socket_.number = ends[0];
  far_socket.number = ends[1];
  require_success(pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  pipe_.number = ends[0];
  far_pipe.number = ends[1];
  require_success(fcntl(pipe_.number, F_SETFL, O_NONBLOCK) == 0, "make a pipe");

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_pipe.number, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_pipe.number, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_socket.number, channel);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, command_.folder.c_str());
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  // A relative name, because nvcc passes its temporary files through a shell.
  command_.environment.emplace_back("TMPDIR=.");
  std::vector<std::string> environment = environment_with(command_.environment);
  errno = posix_spawn(&pid_, command_.arguments[0].c_str(), &actions, &attributes,
                      pointers_to(command_.arguments).data(), pointers_to(environment).data());
  const bool started = errno == 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  require_success(started, fmt::format("start '{}'", command_.arguments[0]));
  restart_clock();
  memory_checked_ = started_;
}

Process::~Process() {
  // The child has not been reaped yet, so its number cannot have gone to another process.
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0 || errno == EINTR) continue;
}

void Process::restart_clock(double factor) {
  seconds_ = factor * command_.seconds;
  started_ = Clock::now();
}

void Process::check_limits() {
  throw_if_stopped();
  const auto now = Clock::now();
  if (std::chrono::duration<double>(now - started_).count() > seconds_)
    throw ProcessFailure(fmt::format("did not finish within {:.0f} s", std::ceil(seconds_)), true);
  if (printed_ > max_output) throw ProcessFailure("flooded its output with over 1 MB", true);
  if (now - memory_checked_ < std::chrono::milliseconds(200)) return;
  memory_checked_ = now;
  if (resident_bytes(pid_) > command_.memory_bytes)
    throw ProcessFailure(fmt::format("took over {} MB of memory", command_.memory_bytes >> 20), true);
}

void Process::read_output() {
  std::array<char, 4096> buffer{};
  while (pipe_.number >= 0 && printed_ <= max_output) {
    const ssize_t count = read(pipe_.number, buffer.data(), buffer.size());
    if (count == 0) pipe_.close();
    if (count <= 0) return;
    printed_ += count;
    output_.append(buffer.data(), std::min<std::size_t>(count, max_kept_output - output_.size()));
  }
}

void Process::wait_for(short events) {
  std::array<pollfd, 2> watched{{{socket_.number, events, 0}, {pipe_.number, POLLIN, 0}}};
  poll(watched.data(), watched.size(), socket_.number >= 0 ? 50 : 5);
  if (watched[1].revents != 0) read_output();
  check_limits();
}

void Process::send(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.number, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) report_end();
    count < 0 ? wait_for(POLLOUT) : void(bytes = bytes.subspan(count));
  }
}

void Process::receive(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = recv(socket_.number, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) report_end();
    count < 0 ? wait_for(POLLIN) : void(bytes = bytes.subspan(count));
  }
}

int Process::finish() {
  socket_.close();
  siginfo_t end{};
  while (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0) wait_for(0);
  read_output();
  if (end.si_code != CLD_EXITED)
    throw ProcessFailure(fmt::format("crashed: {}", strsignal(end.si_status)), false);
  return end.si_status;
}

void Process::report_end() { throw ProcessFailure(fmt::format("ended with exit code {}", finish()), false); }

}  // namespace perceptile
