#include <fmt/format.h>

#include "sys/process.hpp"
#include "testbed/search/proposers.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr std::size_t max_kernel_bytes = 1 << 20;

/// The command runs in the user's folder, and its temporary files go with ours.
constexpr const char* proposer_script =
    R"(export TMPDIR="$PWD"; { (cd "$1" && exec /bin/sh -c "$2"); echo $? >status; } <archive.json | head -c "$3" >kernel.cu)";

std::string kernel_from(const std::string& command, const std::string& archive, double seconds,
                        std::int64_t memory_bytes) {
  const TemporaryFolder folder;
  write_atomically(folder.path() / "archive.json", archive);
  Process process(
      {.arguments = {"/bin/sh", "-c", proposer_script, "sh", std::filesystem::current_path().string(),
                     command, fmt::format("{}", max_kernel_bytes + 1)},
       .folder = folder.path(),
       .seconds = seconds,
       .memory_bytes = memory_bytes});
  const auto failure = [&](const std::string& what) {
    return Error(fmt::format("the command {}{}{}", what, process.output().empty() ? "" : "\n",
                             process.output().substr(0, 1000)));
  };
  try {
    process.finish();
  } catch (const ProcessFailure& ended) {
    throw failure(ended.what());
  }
  std::string text = read_file(folder.path() / "kernel.cu");
  if (text.size() > max_kernel_bytes) throw failure("printed over 1 MB");
  const std::string status = read_file(folder.path() / "status");
  if (status != "0\n") throw failure("ended with exit code " + status.substr(0, status.find('\n')));
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw failure("printed nothing");
  return text;
}

}  // namespace

Proposer command_proposer(const std::string& command, double seconds, std::int64_t memory_bytes) {
  return {"command", [=](const Archive& archive, const Ticket& ticket) {
            return Draft{{archive.verified().at(0)->number}, [=, json = archive.json_for(ticket.number)] {
                           return kernel_from(command, json, std::min(seconds, ticket.seconds_left()),
                                              memory_bytes);
                         }};
          }};
}

}  // namespace perceptile::testbed::search
