#include "io/archive.hpp"

#include <fmt/format.h>
#include <minizip/unzip.h>

#include <array>
#include <memory>
#include <utility>

#include "model/limits.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

constexpr std::size_t max_arrays = 10'000;

using Zip = std::unique_ptr<void, int (*)(unzFile)>;

bool is_zip(const std::filesystem::path& file) {
  if (std::filesystem::is_directory(file)) return false;
  std::array<char, 4> magic{};
  open_file(file).read(magic.data(), magic.size());
  return std::string_view(magic.data(), magic.size()) == "PK\x03\x04";
}

Zip open_zip(const std::filesystem::path& file) {
  Zip zip(unzOpen64(file.c_str()), unzClose);
  if (!zip) throw Error("cut off or damaged: it is a zip archive with no table of contents");
  return zip;
}

void check_zip(int status) {
  if (status == UNZ_CRCERROR) throw Error("its zip data is damaged: the checksum does not match");
  if (status < 0) throw Error("its zip data is damaged, or packed in another way than deflate");
}

std::string unpack(const Location& location) {
  const Zip zip = open_zip(location.file);
  unz_file_info64 info{};
  check_zip(unzLocateFile(zip.get(), location.member.c_str(), /*case sensitive*/ 1));
  check_zip(unzGetCurrentFileInfo64(zip.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0));
  if (info.uncompressed_size > limits::array_bytes)
    throw Error(fmt::format("too large: the limit is {} GiB", limits::array_gib));
  // minizip stops at the claimed size, so this check bounds the memory that unpacking takes.
  limits::check_unpacking(std::min<std::uint64_t>(info.compressed_size, file_size(location.file)),
                          info.uncompressed_size);

  check_zip(unzOpenCurrentFile(zip.get()));
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (const int count = unzReadCurrentFile(zip.get(), chunk.data(), chunk.size())) {
    check_zip(count);
    bytes.append(chunk.data(), count);
  }
  if (bytes.size() != info.uncompressed_size) check_zip(UNZ_BADZIPFILE);  // minizip would skip the checksum
  check_zip(unzCloseCurrentFile(zip.get()));
  return bytes;
}

}  // namespace

std::vector<std::string> arrays_in(const std::filesystem::path& file) {
  if (!is_zip(file)) return {};
  return naming(file.string(), [&] {
    const Zip zip = open_zip(file);
    std::vector<std::string> members;
    for (int status = unzGoToFirstFile(zip.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip.get())) {
      check_zip(status);
      std::array<char, 1024> name{};
      check_zip(
          unzGetCurrentFileInfo64(zip.get(), nullptr, name.data(), name.size() - 1, nullptr, 0, nullptr, 0));
      if (std::string_view(name.data()).ends_with(".npy")) members.emplace_back(name.data());
      if (members.size() > max_arrays)
        throw Error(fmt::format("it holds more than {} arrays, which is the limit", max_arrays));
    }
    if (members.empty()) {
      throw Error(
          "it is a zip archive with no NumPy arrays: unpack it, or if it is a spreadsheet, save it as CSV");
    }
    return members;
  });
}

Content open_content(Location location) {
  if (location.member.empty()) {
    const std::vector<std::string> members = arrays_in(location.file);
    if (members.empty()) return Content(location.file);
    if (members.size() > 1)
      throw Error(
          fmt::format("{}: it holds {} arrays, where one is needed", location.name(), members.size()));
    location.member = members[0];
  }
  return {location.name(), naming(location.name(), [&] { return unpack(location); })};
}

}  // namespace perceptile
