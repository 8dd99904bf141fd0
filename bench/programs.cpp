#include "programs.hpp"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "sys/process.hpp"
#include "util/files.hpp"

namespace perceptile::bench {

void run_program(const std::filesystem::path& program, std::vector<std::string> arguments,
                 const std::filesystem::path& folder) {
  const std::optional<std::filesystem::path> found = find_program(program);
  if (!found) throw Error(fmt::format("there is no program '{}'", program.string()));
  arguments.insert(arguments.begin(), *found);
  // Each of a peer's processes counts the libraries that they share, so the limit on memory is a wide one.
  Process process({.arguments = std::move(arguments),
                   .folder = folder,
                   .seconds = 3600,
                   .memory_bytes = std::int64_t{256} << 30});
  if (process.finish() != 0) throw Error(fmt::format("{} failed:\n{}", program.string(), process.output()));
}

nlohmann::json run_script(const PythonScript& script, const nlohmann::json& jobs, const Device& device,
                          const std::filesystem::path& folder) {
  write_atomically(folder / "jobs.json", jobs.dump());
  run_program(script.python,
              {std::filesystem::absolute(script.file), "jobs.json", "times.json", device.name(),
               std::to_string(device.threads())},
              folder);
  return nlohmann::json::parse(read_file(folder / "times.json"));
}

}  // namespace perceptile::bench
