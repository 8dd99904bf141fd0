// The other programs that a benchmark runs.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "commands.hpp"

namespace perceptile::bench {

/// Runs `program` in `folder`, and throws an Error with its output if it fails. A bare name is sought in
/// $PATH.
void run_program(const std::filesystem::path& program, std::vector<std::string> arguments,
                 const std::filesystem::path& folder);

/// Runs `SCRIPT JOBS_JSON TIMES_JSON DEVICE THREADS`, and returns what it wrote to TIMES_JSON.
nlohmann::json run_script(const PythonScript& script, const nlohmann::json& jobs, const Device& device,
                          const std::filesystem::path& folder);

}  // namespace perceptile::bench
