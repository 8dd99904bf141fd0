// A folder with a sequential function, its translation and their cases. docs/reference/translate.md gives the
// format.
#pragma once

#include "testbed/function/function.hpp"

namespace perceptile::testbed::function {

struct Bundle {
  Function function;
  std::string kernels;
  std::string launcher;   ///< as a file, it includes the kernels
  std::string operation;  ///< whose descriptor the launcher exports, if any
  std::vector<Input> cases;
  std::vector<Input> timed;  ///< large inputs, the largest first, which the function has not been tried on
};

/// Throws an Error unless `folder` is a bundle, is empty, or does not exist.
void require_room_for_bundle(const std::filesystem::path& folder);
/// Leaves alone any other files in the folder.
void save_bundle(const std::filesystem::path& folder, const Bundle& bundle);
/// Throws an Error that names the folder and the flaw.
Bundle load_bundle(const std::filesystem::path& folder);
/// The .cu file that holds, or includes, all of a bundle's CUDA.
std::filesystem::path launcher_file(const std::filesystem::path& folder);
/// A file as it is, or a bundle's launcher. Throws an Error if the bundle has no operation.
std::string kernel_file(const std::string& source);

}  // namespace perceptile::testbed::function
