#include "io/pictures/decode.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "io/pictures/jpeg_segments.hpp"
#include "io/pictures/netpbm.hpp"
#include "io/pictures/orientation.hpp"
#include "io/pictures/png_chunks.hpp"
#include "io/pictures/transparency.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

/// stb unpacks a PNG's data to its end, however few pixels the header promised. Its hook takes no context.
thread_local std::size_t max_stb_growth = 0;

void* grow_stb_block(void* block, std::size_t size) {
  return size <= max_stb_growth ? std::realloc(block, size) : nullptr;
}

}  // namespace
}  // namespace perceptile

#define STBI_MALLOC(size) std::calloc(size, 1)  // a damaged file can leave pixels unwritten
#define STBI_REALLOC(block, size) perceptile::grow_stb_block(block, size)
#define STBI_FREE(block) std::free(block)
// Static, so that a program with its own copy of stb still links.
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#include <fmt/format.h>
#include <stb_image.h>
#include <zlib.h>

namespace perceptile {
namespace {

struct PictureFormat {
  std::string_view name;
  bool readable = true;
};

std::optional<PictureFormat> picture_format(std::string_view head) {
  using namespace std::string_view_literals;
  const auto has = [&](std::size_t offset, std::string_view text) {
    return head.size() >= offset && head.substr(offset).starts_with(text);
  };
  if (has(0, "\x89PNG")) return {{"PNG"}};
  if (has(0, "\xFF\xD8\xFF")) return {{"JPEG"}};
  if (has(0, "GIF87a") || has(0, "GIF89a")) return {{"GIF"}};
  // Two letters could also start a table's header, so these two formats must show more.
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return {{"BMP"}};
  if ((has(0, "P2") || has(0, "P3") || has(0, "P5") || has(0, "P6")) && head.size() > 3 &&
      std::isspace(static_cast<unsigned char>(head[2])) != 0) {
    const std::size_t next = head.find_first_not_of(" \t\r\n", 2);
    if (next != std::string_view::npos && "#0123456789"sv.find(head[next]) != std::string_view::npos)
      return {{"PNM"}};
  }
  if (has(0, "RIFF") && has(8, "WEBP")) return {{"WebP", false}};
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return {{"TIFF", false}};
  if (has(4, "ftyphei") || has(4, "ftypmif1")) return {{"HEIC", false}};
  if (has(4, "ftypavif")) return {{"AVIF", false}};
  return std::nullopt;
}

/// The format's name.
std::string check_picture(std::string_view head, std::uint64_t length) {
  const std::optional<PictureFormat> format = picture_format(head);
  if (!format) {
    const std::optional<std::string> what = sniff(head);
    throw Error(fmt::format("not a picture: {}",
                            what ? "it is " + *what : "it is not PNG, JPEG, BMP, GIF, PGM or PPM"));
  }
  std::string name(format->name);
  if (!format->readable) throw Error(fmt::format("{} pictures cannot be read: save it as PNG or JPEG", name));
  if (length > max_picture_bytes) {
    throw Error(fmt::format("a picture's file may have at most {} MiB", max_picture_bytes >> 20));
  }
  return name;
}

/// Before version 2.28, stb writes past its arrays if a Huffman table has more than 256 codes.
void check_huffman_tables(std::string_view jpeg) {
  constexpr int huffman_tables = 0xC4;
  for_each_jpeg_segment(jpeg, [](int kind, std::size_t length, std::string_view rest) {
    // A table is its number, how many codes it has of each of 16 lengths, and a value for each code.
    for (std::size_t at = 0; kind == huffman_tables && at < std::min(length, rest.size());) {
      std::size_t codes = 0;
      for (const unsigned char count : rest.substr(at + 1, 16)) codes += count;
      if (codes > 256) throw Error("its JPEG data is damaged (a Huffman table has too many codes)");
      at += 17 + codes;
    }
  });
}

/// stb checks neither the chunks' CRCs nor zlib's checksum.
void check_png_chunks(std::string_view png) {
  const bool complete = for_each_png_chunk(png, [](std::string_view chunk, std::uint32_t checksum) {
    if (crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) != checksum)
      throw Error("its PNG data is damaged (a chunk fails its CRC)");
  });
  if (!complete) throw Error("cut off: its PNG data ends early");
}

/// Call this once stb has shown that the data unpacks to a bounded size.
void check_png_checksum(std::string_view png) {
  std::string packed;
  bool has_checksum = true;  // Apple's variant has none
  for_each_png_chunk(png, [&](std::string_view chunk, std::uint32_t /*checksum*/) {
    if (chunk.starts_with("IDAT")) packed += chunk.substr(4);
    has_checksum &= !chunk.starts_with("CgBI");
  });
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  std::array<Bytef, 1 << 15> unused{};
  int status = inflateInit(&stream);
  while (status == Z_OK) {
    stream.next_out = unused.data();
    stream.avail_out = unused.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (has_checksum && status != Z_STREAM_END)
    throw Error("its PNG data is damaged (it fails zlib's checksum)");
}

/// Hands stb the bytes, and notices if it wants more than there are. It would take zeros for them.
struct StbFeed {
  std::string_view rest;
  bool starved = false;

  static int read(void* user, char* buffer, int size) {
    StbFeed& feed = *static_cast<StbFeed*>(user);
    const auto count = static_cast<int>(feed.rest.copy(buffer, size));
    feed.rest.remove_prefix(count);
    const bool reading_ahead = size == sizeof(stbi__context::buffer_start) && count > 0;
    if (count < size && !reading_ahead) feed.starved = true;
    return count;
  }
  static void skip(void* user, int count) {
    std::string_view& rest = static_cast<StbFeed*>(user)->rest;
    rest.remove_prefix(std::min<std::size_t>(std::max(count, 0), rest.size()));
  }
  static int eof(void* user) { return static_cast<int>(static_cast<StbFeed*>(user)->rest.empty()); }

  static constexpr stbi_io_callbacks callbacks{read, skip, eof};
};

Picture with_channels(Picture picture, int channels) {
  if (picture.channels == channels) return picture;
  const std::size_t count = picture.pixels.size() / picture.channels;
  std::vector<std::uint8_t> converted(count * channels);
  for (std::size_t i = 0; i < count; ++i) {
    if (channels == 1) {
      converted[i] = luminance(&picture.pixels[3 * i]);
    } else {
      std::fill_n(&converted[3 * i], 3, picture.pixels[i]);
    }
  }
  return {picture.height, picture.width, channels, std::move(converted)};
}

/// With the channels that the file has: grey or RGB, with or without alpha.
Picture stored_picture(std::string_view bytes) {
  const std::string format = check_picture(bytes.substr(0, sniff_length), bytes.size());
  if (format == "PNM") return decode_netpbm(bytes);
  if (format == "PNG") check_png_chunks(bytes);
  if (format == "JPEG") check_huffman_tables(bytes);
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto length = static_cast<int>(bytes.size());
  Picture picture;
  if (stbi_info_from_memory(data, length, &picture.width, &picture.height, nullptr) == 0) {
    throw Error(
        fmt::format("its {} header is damaged or cut off, or gives an impossible size or kind", format));
  }
  const std::size_t count = checked_area(picture);

  constexpr std::size_t widest_pixel = 8;
  max_stb_growth = 4 * (widest_pixel * count + bytes.size() + 4096);  // its buffers grow by doubling
  StbFeed feed{bytes};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&StbFeed::callbacks, &feed, &picture.width, &picture.height, &picture.channels,
                               0),
      stbi_image_free);
  if (feed.starved) throw Error(fmt::format("cut off: its {} data ends early", format));
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    throw Error(fmt::format("its {} data is damaged, or of a rare kind ({})", format,
                            reason ? reason : "no reason given"));
  }
  if (format == "PNG") check_png_checksum(bytes);
  picture.pixels.assign(pixels.get(), pixels.get() + count * picture.channels);
  return picture;
}

}  // namespace

std::size_t checked_area(const Picture& picture) {
  // A BMP that is stored from the top down has a negative height.
  const std::size_t count = std::llabs(std::int64_t{picture.width} * picture.height);
  if (count == 0 || count > max_picture_pixels) {
    throw Error(fmt::format("it is {} by {} pixels, and a picture may have from 1 to {}", picture.width,
                            std::llabs(picture.height), max_picture_pixels));
  }
  return count;
}

bool is_picture(std::string_view head) { return picture_format(head).has_value(); }

Picture decode_picture(std::string_view bytes, Colour colour) {
  return upright(with_channels(opaque(stored_picture(bytes)), static_cast<int>(colour)),
                 exif_orientation(bytes));
}

Picture read_picture(const std::filesystem::path& file, Colour colour) {
  std::ifstream stream = open_file(file);
  return naming(file.string(), [&] {
    const std::uint64_t length = stream_size(stream);
    std::string bytes(std::min<std::uint64_t>(length, sniff_length), '\0');
    stream.read(bytes.data(), std::ssize(bytes));
    check_picture(bytes, length);
    bytes.resize(length);
    if (!stream.seekg(0).read(bytes.data(), std::ssize(bytes)))
      throw Error("it could not be read to its end");
    return decode_picture(bytes, colour);
  });
}

}  // namespace perceptile
