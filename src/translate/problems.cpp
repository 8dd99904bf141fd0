#include "translate/problems.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "testbed/function/function.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"
#include "util/text.hpp"

namespace perceptile::translate {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t max_code_bytes = 16 << 20;

std::string read_text(const fs::path& file) {
  const std::string text = read_file(file);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error(fmt::format("'{}' is in UTF-16; save it as UTF-8", file.string()));
  if (text.starts_with("\x1F\x8B"))
    throw Error(fmt::format("'{}' is compressed; unpack it first", file.string()));
  return std::string(without_bom(text));
}

std::string read_code(const fs::path& file) {
  if (fs::is_regular_file(file) && fs::file_size(file) > max_code_bytes)
    throw Error(fmt::format("'{}' is over 16 MB, too large for a source", file.string()));
  return read_text(file);
}

Problems read_folder(const fs::path& folder) {
  Problems problems;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    const std::string ending = lower_case(file.extension().string());
    if (fs::is_regular_file(file) && (ending == ".c" || ending == ".cc" || ending == ".cpp" ||
                                      ending == ".cxx" || direction_of(file) != Direction::to_cuda))
      problems.list.push_back(
          {.text = read_code(file), .path = file, .samples = {{file.lexically_relative(folder).string()}}});
  }
  std::ranges::sort(problems.list, {}, &Problem::path);
  return problems;
}

/// Throws an Error that says what is wrong with the line.
Problem read_record(const std::string& line, const std::string& label) {
  const auto record = nlohmann::ordered_json::parse(line, nullptr, false);
  if (!record.is_object()) throw Error("it is not a JSON object");
  const auto text = [&](const char* key) {
    if (!record.contains(key) || record[key].is_null()) return std::string();
    if (!record[key].is_string()) throw Error(fmt::format("{} is not a string", key));
    return record[key].get<std::string>();
  };
  Problem problem{.text = text("cpp_code"),
                  .function = text("function"),
                  .samples = {{label}},
                  .reference = text("reference")};
  if (problem.text.empty()) throw Error("it has no cpp_code");
  const std::string kernel = text("cuda_code");
  const std::string wrapper = text("cuda_wrapper");
  // An empty string is another translator's failed sample. Only a missing one asks us to translate.
  if (record.contains("cuda_code") && !record["cuda_code"].is_null()) problem.samples[0].candidate = kernel;
  if (!wrapper.empty())
    problem.samples[0].candidate =
        wrapper.find(kernel) != std::string::npos ? wrapper : kernel + "\n" + wrapper;
  return problem;
}

Problems read_lines(const fs::path& file) {
  Problems problems;
  std::map<std::pair<std::string, std::string>, std::size_t> index_of;
  std::istringstream lines(read_text(file));
  bool has_records = lower_case(file.extension().string()).starts_with(".json");
  std::int64_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string label = fmt::format("line {}", ++number);
    const std::size_t first = line.find_first_not_of(" \t\r");
    if (first == std::string::npos) continue;
    has_records = has_records || (line[first] == '{' && problems.list.empty());
    try {
      Problem problem = has_records || line[first] == '{' ? read_record(line, label)
                                                          : Problem{.text = line, .samples = {{label}}};
      const auto [entry, is_new] =
          index_of.try_emplace({problem.text, problem.function}, problems.list.size());
      if (is_new) {
        problems.list.push_back(std::move(problem));
      } else {
        problems.list[entry->second].samples.push_back(problem.samples[0]);
      }
    } catch (const Error& error) {
      problems.bad_lines.push_back({number, error.what()});
    }
  }
  return problems;
}

}  // namespace

Direction direction_of(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  for (const char* fortran : {".f", ".for", ".ftn", ".f90", ".f95", ".f03", ".f08"}) {
    if (extension == fortran) return Direction::from_fortran;
  }
  return extension == ".cu" ? Direction::from_cuda : Direction::to_cuda;
}

Problem read_problem(const fs::path& file, const std::string& function, const fs::path& candidate) {
  Problem problem{.text = read_code(file), .path = file, .function = function, .samples = {{file.string()}}};
  if (!candidate.empty()) problem.samples[0].candidate = with_local_headers(read_code(candidate), candidate);
  return problem;
}

Problems read_problems(const fs::path& path) {
  Problems problems = fs::is_directory(path) ? read_folder(path) : read_lines(path);
  if (!problems.list.empty()) return problems;
  const std::vector<BadLine>& bad = problems.bad_lines;
  throw Error(fmt::format("'{}' holds no function{}", path.string(),
                          bad.empty() ? "" : fmt::format("; line {}: {}", bad[0].line, bad[0].reason)));
}

void read_references(Problems& problems, const fs::path& references) {
  if (!fs::is_directory(references)) throw Error(fmt::format("'{}' is not a folder", references.string()));
  for (Problem& problem : problems.list) {
    fs::path file = references / problem.samples[0].label;
    problem.reference =
        read_code(file.replace_extension(direction_of(problem.path) == Direction::to_cuda ? ".cu" : ".cpp"));
  }
}

}  // namespace perceptile::translate
