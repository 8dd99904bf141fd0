#include "data/fixtures.hpp"

#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#include <stb_image.h>
#include <zlib.h>

#include <bit>
#include <cstdlib>

#include "support/catch.hpp"

namespace perceptile::test {
namespace {

void append_big_endian(std::string& bytes, std::uint64_t bits, int length) {
  for (int byte = length - 1; byte >= 0; --byte) bytes += static_cast<char>(bits >> (8 * byte));
}

void set_variable(const char* name, const char* value) {
  if (value != nullptr) {
    setenv(name, value, 1);
  } else {
    unsetenv(name);
  }
}

}  // namespace

std::string idx(const std::vector<std::uint32_t>& shape, const std::vector<double>& values, IdxType type) {
  std::string bytes{0, 0, static_cast<char>(type), static_cast<char>(shape.size())};
  for (const std::uint32_t extent : shape) append_big_endian(bytes, extent, 4);
  for (const double value : values) {
    if (type == IdxType::f64) {
      append_big_endian(bytes, std::bit_cast<std::uint64_t>(value), 8);
    } else if (type == IdxType::f32) {
      append_big_endian(bytes, std::bit_cast<std::uint32_t>(static_cast<float>(value)), 4);
    } else {
      const int length = type == IdxType::i32 ? 4 : type == IdxType::i16 ? 2 : 1;
      append_big_endian(bytes, static_cast<std::int64_t>(value), length);
    }
  }
  return bytes;
}

std::string gzip(const std::string& content) {
  z_stream state{};
  deflateInit2(&state, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&state, content.size()), '\0');
  state.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(content.data()));
  state.avail_in = content.size();
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = packed.size();
  deflate(&state, Z_FINISH);
  packed.resize(state.total_out);
  deflateEnd(&state);
  return packed;
}

std::vector<std::uint8_t> decode_png(const std::string& png, int& height, int& width) {
  stbi_uc* pixels = stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(png.data()),
                                          static_cast<int>(png.size()), &width, &height, nullptr, 1);
  if (pixels == nullptr) return {};
  std::vector<std::uint8_t> copy(pixels, pixels + height * width);
  stbi_image_free(pixels);
  return copy;
}

std::filesystem::path real_data(const std::filesystem::path& name) {
  const char* folder = std::getenv("PERCEPTILE_DATA");
  if (folder == nullptr || !std::filesystem::exists(folder / name))
    skip("no " + name.string() + " in $PERCEPTILE_DATA");
  return folder / name;
}

Variable::Variable(const char* name, const char* value) : name_(name) {
  if (const char* original = std::getenv(name)) original_ = original;
  set_variable(name, value);
}

Variable::~Variable() { set_variable(name_, original_ ? original_->c_str() : nullptr); }

}  // namespace perceptile::test
