// The translator's input: functions, each with the samples to make or to verify for it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace perceptile::translate {

enum class Direction : std::uint8_t { to_cuda, from_cuda, from_fortran };

/// The file's extension decides which way it is translated.
Direction direction_of(const std::filesystem::path& file);

/// One translation of a function.
struct Sample {
  std::string label;                       ///< names a file, or a line of one
  std::optional<std::string> candidate{};  ///< if this is empty, the compiler or the model translates
};

struct Problem {
  std::string text;
  std::filesystem::path path = "source.cpp";
  std::string function{};
  std::vector<Sample> samples{};
  std::string reference{};  ///< a translation to compare texts with
};

struct BadLine {
  std::int64_t line;
  std::string reason;
};

struct Problems {
  std::vector<Problem> list;  ///< lines that hold the same function are samples of one problem
  std::vector<BadLine> bad_lines;
};

/// Reads one source file. `function` may be empty, and so may `candidate`, the file of a given translation.
Problem read_problem(const std::filesystem::path& file, const std::string& function,
                     const std::filesystem::path& candidate);

/// Reads a folder of sources, or a file whose lines are JSON records or whole functions.
Problems read_problems(const std::filesystem::path& path);

/// Gives each problem of a folder its reference: the file in `references` with the same name, and .cu or
/// .cpp.
void read_references(Problems& problems, const std::filesystem::path& references);

}  // namespace perceptile::translate
