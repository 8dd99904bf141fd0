// Other programs, run within limits and never left behind.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace perceptile {

/// Thrown by whatever waits for a process, once `stop_on_signals` has seen one.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};
/// Makes SIGINT, SIGTERM and SIGHUP unwind the stack, which ends every process and removes every folder.
void stop_on_signals();
/// The signal that it has seen, or 0.
int stopping_signal();
void throw_if_stopped();

/// The process broke a limit, or ended while it was still needed.
struct ProcessFailure : std::runtime_error {
  ProcessFailure(const std::string& message, bool over) : std::runtime_error(message), broke_limit(over) {}
  bool broke_limit;
};

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Looks for a program in $PATH, then in `folders`.
std::optional<std::filesystem::path> find_program(const std::string& name,
                                                  const std::vector<std::filesystem::path>& folders = {});

struct Command {
  std::vector<std::string> arguments;      ///< no shell sees them; the first is the program's path
  std::filesystem::path folder;            ///< to run in, and for its temporary files
  std::vector<std::string> environment{};  ///< NAME=value, over this process's own
  double seconds = 10;                     ///< for each exchange
  std::int64_t memory_bytes = 0;           ///< resident, with its children's
};

/// A process and its children. It has a socket to this one as descriptor `channel`.
class Process {
 public:
  static constexpr int channel = 3;

  explicit Process(Command command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Gives it `factor` times its seconds, from now.
  void restart_clock(double factor = 1);
  void send(std::span<const std::byte> bytes);
  void receive(std::span<std::byte> bytes);
  /// Closes the socket, waits for the end, and returns the exit code.
  int finish();
  /// The start of what it has printed.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  struct Descriptor {
    int number = -1;
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { close(); }
    void close();
  };

  void wait_for(short events);
  void read_output();
  void check_limits();
  [[noreturn]] void report_end();

  Command command_;
  pid_t pid_ = 0;
  Descriptor socket_;
  Descriptor pipe_;
  std::string output_;
  std::size_t printed_ = 0;
  double seconds_ = 0;
  std::chrono::steady_clock::time_point started_, memory_checked_;
};

}  // namespace perceptile
