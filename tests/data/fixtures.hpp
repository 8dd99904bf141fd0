// Files for the readers to read, made with no help from them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace perceptile::test {

enum class IdxType : char { u8 = 0x08, i8, i16 = 0x0B, i32, f32, f64 };

std::string idx(const std::vector<std::uint32_t>& shape, const std::vector<double>& values,
                IdxType type = IdxType::u8);
std::string gzip(const std::string& content);

/// The grey levels of a PNG file, as stb_image decodes it.
std::vector<std::uint8_t> decode_png(const std::string& png, int& height, int& width);

/// $PERCEPTILE_DATA/name. Skips the test if it is not there.
std::filesystem::path real_data(const std::filesystem::path& name);

/// Sets an environment variable, or with a null `value` removes it, until the end of the scope.
class Variable {
 public:
  Variable(const char* name, const char* value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::optional<std::string> original_;
};

}  // namespace perceptile::test
