#include <array>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "commands.hpp"

namespace perceptile::app {
namespace {

/// A safetensors file opens with a 64-bit length, whose upper half is zero, and then a JSON object. The name
/// counts too, so that a damaged model is refused as a model.
bool is_model(const std::filesystem::path& path) {
  if (path.extension() == ".safetensors") return true;
  if (!std::filesystem::is_regular_file(path)) return false;
  std::array<char, 9> head{};
  std::ifstream(path, std::ios::binary).read(head.data(), head.size());
  return std::string_view(head.data(), head.size()).ends_with(std::string_view("\0\0\0\0{", 5));
}

}  // namespace

InspectResult inspect(const DataFlags& flags) {
  if (is_model(flags.source)) return Model::load(flags.source);
  return load_data(flags);
}

}  // namespace perceptile::app
