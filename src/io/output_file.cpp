#include "io/output_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "perceptile/error.hpp"

namespace perceptile {

void check_output(std::string_view flag, const std::filesystem::path& file, std::string_view signature) {
  namespace fs = std::filesystem;
  const auto refuse = [&](const std::string& cause) {
    throw Error(fmt::format("{}: cannot write {}: {}", flag, file.string(), cause));
  };
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(file, error), error);
  if (error) refuse(error.message());
  if (::access((target.parent_path() / ".").c_str(), W_OK) != 0)
    refuse(std::generic_category().message(errno));
  if (!fs::exists(target)) return;
  if (!fs::is_regular_file(target))
    refuse(fs::is_directory(target) ? "it is a folder" : "it is not a regular file");

  std::string head(128, '\0');
  std::ifstream(target, std::ios::binary).read(head.data(), std::ssize(head));
  if (fs::file_size(target) > 0 && head.find(signature) == std::string::npos)
    refuse("that would overwrite a file that is no earlier output of this kind; name another, or delete it");
}

bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code missing;
  return std::filesystem::equivalent(one, other, missing);
}

}  // namespace perceptile
