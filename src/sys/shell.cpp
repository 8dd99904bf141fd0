#include "sys/shell.hpp"

#include <fmt/format.h>

#include "perceptile/error.hpp"
#include "sys/process.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

constexpr std::size_t max_output_bytes = 1 << 20;
constexpr std::size_t max_reported_bytes = 1000;

/// Descriptor 3 closes when this process dies, and a watcher then kills the command's process group.
constexpr const char* script = R"(export TMPDIR="$PWD"
{ read -r _ <&3; kill -s KILL 0; } &
{ (cd "$1" && { [ -z "$4" ] || exec 2>>"$4"; } && exec /bin/sh -c "$2") 3>&-; echo $? >status; } <input |
  head -c "$3" >output
kill $!
echo >&3)";

}  // namespace

std::string shell_output(const std::string& command, const std::string& input, const ShellLimits& limits,
                         const std::filesystem::path& log) {
  const TemporaryFolder folder;
  write_atomically(folder.path() / "input", input);
  Process process({.arguments = {"/bin/sh", "-c", script, "sh", std::filesystem::current_path().string(),
                                 command, fmt::to_string(max_output_bytes + 1), log.string()},
                   .folder = folder.path(),
                   .seconds = limits.seconds,
                   .memory_bytes = limits.memory_bytes});
  const auto failure = [&](const std::string& what) {
    return Error(fmt::format("the command {}{}{}", what, process.output().empty() ? "" : "\n",
                             process.output().substr(0, max_reported_bytes)));
  };
  try {
    std::byte has_ended{};
    process.receive({&has_ended, 1});
    process.finish();
  } catch (const ProcessFailure& ended) {
    throw failure(ended.what());
  }
  std::string text = read_file(folder.path() / "output");
  if (text.size() > max_output_bytes) throw failure("printed over 1 MB");
  const std::string status = read_file(folder.path() / "status");
  if (status != "0\n") throw failure("ended with exit code " + status.substr(0, status.find('\n')));
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw failure("printed nothing");
  return text;
}

}  // namespace perceptile
