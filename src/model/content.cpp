#include "model/content.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <sstream>
#include <utility>

#include "model/limits.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

constexpr std::size_t chunk_length = 1 << 16;
constexpr int gzip_magic = 0x1F;
constexpr std::uint64_t usual_deflate_ratio = 10;
constexpr std::uint64_t best_deflate_ratio = 1032;

std::size_t read_bytes(std::istream& stream, std::span<std::byte> buffer) {
  stream.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
  if (stream.bad()) throw Error("it could not be read to its end");
  return stream.gcount();
}

}  // namespace

/// zlib's own gzread takes only files, and the sample and downloads are in memory.
class Content::Gunzip {
 public:
  Gunzip() {
    constexpr int gzip_only = 16;
    if (inflateInit2(&state_, MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc();
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&state_); }

  std::size_t read(std::istream& stream, std::span<std::byte> buffer) {
    std::size_t filled = 0;
    while (filled < buffer.size()) {
      if (state_.avail_in == 0) {
        state_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        state_.avail_in = read_bytes(stream, packed_);
        taken_ += state_.avail_in;
      }
      // Another member may follow, as `cat` and bgzip write them. Like gzip, ignore anything else.
      if (member_ended_ && (state_.avail_in == 0 || *state_.next_in != gzip_magic)) break;
      if (member_ended_) inflateReset(&state_);

      const std::size_t room = std::min(buffer.size() - filled, chunk_length * 16);
      state_.next_out = reinterpret_cast<Bytef*>(&buffer[filled]);
      state_.avail_out = room;
      const int status = inflate(&state_, Z_NO_FLUSH);
      filled += room - state_.avail_out;
      given_ += room - state_.avail_out;
      limits::check_unpacking(taken_, given_);
      member_ended_ = status == Z_STREAM_END;
      if (status == Z_BUF_ERROR) throw Error("cut off: its gzip data ends early, as after a broken download");
      if (status != Z_OK && !member_ended_) {
        throw Error(fmt::format("its gzip data is damaged: {}", state_.msg ? state_.msg : zError(status)));
      }
    }
    return filled;
  }

 private:
  z_stream state_{};
  bool member_ended_ = false;
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
  std::array<std::byte, chunk_length> packed_{};
};

Content::Content(const std::filesystem::path& file)
    : Content(file.string(), std::make_unique<std::ifstream>(open_file(file))) {}

Content::Content(std::string name, std::string bytes)
    : Content(std::move(name), std::make_unique<std::istringstream>(std::move(bytes))) {}

Content::Content(std::string name, std::unique_ptr<std::istream> stream)
    : name_(std::move(name)), stream_(std::move(stream)) {
  if (stream_->get() == gzip_magic && stream_->get() == 0x8B) gunzip_ = std::make_unique<Gunzip>();
  rewind();
}

Content::Content(Content&&) noexcept = default;
Content& Content::operator=(Content&&) noexcept = default;
Content::~Content() = default;

void Content::rewind() {
  stream_->clear();
  stream_->seekg(0);
  if (gunzip_) gunzip_ = std::make_unique<Gunzip>();
}

std::size_t Content::read(std::span<std::byte> buffer) {
  return gunzip_ ? gunzip_->read(*stream_, buffer) : read_bytes(*stream_, buffer);
}

std::string Content::head(std::size_t count) {
  rewind();
  std::string bytes(count, '\0');
  bytes.resize(read(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

std::uint64_t Content::length(std::uint64_t expected) {
  rewind();
  const std::uint64_t stored = stream_size(*stream_);
  if (!gunzip_) return stored;

  // gzip ends with the low 32 bits of its last member's length, which `read` holds it to.
  std::uint32_t trailer = 0;
  read_bytes(stream_->seekg(-4, std::ios::end), std::as_writable_bytes(std::span(&trailer, 1)));
  if (trailer == static_cast<std::uint32_t>(expected) && expected <= stored * best_deflate_ratio)
    return expected;

  rewind();
  std::array<std::byte, chunk_length> discarded{};
  std::uint64_t total = 0;
  while (const std::size_t count = total <= expected ? read(discarded) : 0) total += count;
  return total;
}

std::optional<std::string> Content::all(std::uint64_t limit) {
  rewind();
  const std::uint64_t stored = stream_size(*stream_);
  if (stored > limit) return std::nullopt;
  std::string bytes;
  bytes.reserve(gunzip_ ? std::min(stored * usual_deflate_ratio, limit) : stored);
  std::array<char, chunk_length> chunk{};
  while (const std::size_t count = read(std::as_writable_bytes(std::span(chunk)))) {
    if (bytes.size() + count > limit) return std::nullopt;
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

void limits::check_unpacking(std::uint64_t packed, std::uint64_t unpacked) {
  constexpr std::uint64_t harmless_mib = 64;
  constexpr std::uint64_t highest_ratio = 250;
  if (unpacked <= harmless_mib << 20U || unpacked / highest_ratio <= packed) return;
  throw Error(
      fmt::format("it unpacks to more than {} MiB and {} times its size, which is the limit; if it is real "
                  "data, unpack it first",
                  harmless_mib, highest_ratio));
}

}  // namespace perceptile
