#include "util/files.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "model/safetensors.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "util/json_file.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using test::mentions;
using test::Scratch;

/// Makes writes fail part of the way, as on a disk that fills up.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &original_);
    const rlimit lowered{bytes, original_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &original_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit original_{};
};

std::string safetensors_bytes(const std::string& header, std::size_t payload, std::uint64_t claimed = 0) {
  const std::uint64_t length = claimed != 0 ? claimed : header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(payload, '\0');
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

std::string object(const std::string& members) { return '{' + members + '}'; }

TEST_CASE("an atomic write replaces the file and leaves nothing beside it") {
  Scratch scratch;
  const fs::path file = scratch.write("a", "the old and longer content");
  write_atomically(file, "new");
  CHECK(read_file(file) == "new");
  CHECK(scratch.file_count() == 1);
}

TEST_CASE("a write that runs out of room names the file and keeps the old content") {
  Scratch scratch;
  const fs::path file = scratch.write("weights", "old");
  const auto overflow = [&] {
    const FileSizeLimit limit(1000);
    write_atomically(file, std::string(5000, 'x'));
  };
  CHECK_THROWS_WITH(overflow(), mentions("cannot write " + file.string() + ": File too large"));
  CHECK(read_file(file) == "old");
  CHECK(scratch.file_count() == 1);
}

TEST_CASE("a write through a link changes the file that it points at") {
  Scratch scratch;
  const fs::path file = scratch.write("elsewhere/file", "old");
  fs::create_symlink(file, scratch / "link");
  write_atomically(scratch / "link", "new");
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(read_file(file) == "new");
}

TEST_CASE("folders and pipes are neither read nor replaced") {
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(write_atomically(scratch / "pipe", "x"), mentions("not a regular file"));
  CHECK_THROWS_WITH(read_file(scratch / "pipe"), mentions("not a regular file"));
  CHECK_THROWS_WITH(write_atomically(scratch.path(), "x"), mentions("it is a folder"));
  CHECK_THROWS_WITH(read_file(scratch.path()), mentions("it is a folder"));
  CHECK_THROWS_WITH(write_atomically(scratch / "absent/file", "x"), mentions("No such file"));
  CHECK_THROWS_WITH(read_file(scratch / "absent"), mentions("No such file"));
}

TEST_CASE("only unfinished writes are swept from a folder") {
  Scratch scratch;
  scratch.write(".perceptile-123.partial", "x");
  const fs::path kept = scratch.write("notes.partial", "x");
  remove_unfinished_writes(scratch.path());
  CHECK(scratch.file_count() == 1);
  CHECK(fs::exists(kept));
}

TEST_CASE("tensors of every type come back as saved and lie aligned") {
  const Scratch scratch;
  const std::vector<float> floats{1, 2, 3};
  const std::vector<double> doubles{0.1, -0.2};
  const std::vector<std::int32_t> none;
  const std::vector<std::int64_t> longs{-1, 1LL << 40};
  const safetensors::Metadata metadata{{"note", "caf\u00e9 \"quoted\"\n"}};
  using safetensors::view;
  safetensors::save(
      scratch / "t",
      {{"a", view(floats, {3, 1})}, {"b", view(doubles)}, {"c", view(none)}, {"d", view(longs)}}, metadata);

  const safetensors::File file(scratch / "t");
  CHECK(file.values<float>("a") == floats);
  CHECK(file.tensor("a", "F32").shape == safetensors::Shape{3, 1});
  CHECK(file.values<double>("b") == doubles);
  CHECK(file.values<std::int32_t>("c").empty());
  CHECK(file.values<std::int64_t>("d") == longs);
  CHECK(file.metadata() == metadata);
  CHECK(read_file(scratch / "t").find(std::string(reinterpret_cast<const char*>(doubles.data()), 16)) % 8 ==
        0);
  CHECK_THROWS_WITH(file.values<float>("b"), mentions("is F64, not F32"));
  CHECK_THROWS_WITH(file.values<float>("e"), mentions("no tensor 'e'"));
  CHECK_THROWS_WITH(file.metadata("other"), mentions("has no 'other'"));
}

TEST_CASE("a safetensors file that is not what it claims is refused with the cause") {
  const auto [content, cause] = GENERATE(table<std::string, std::string>({
      {"", "it is empty"},
      {"<!DOCTYPE html><html></html>", "an HTML page"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"PK\x03\x04 and the rest of a PyTorch pickle", "a zip archive"},
      {safetensors_bytes("{}", 0, 1ULL << 62U), "header claims 4611686018427387904 bytes"},
      {safetensors_bytes("{]", 0), "not valid JSON"},
      {safetensors_bytes(R"({"a":7})", 0), "lacks a valid dtype"},
      {safetensors_bytes(object(entry("a", "[-1]", "[0,4]")), 4), "lacks a valid dtype"},
      {safetensors_bytes(object(entry("a", "[1]", "[4,0]")), 4), "ends before it begins"},
      {safetensors_bytes(object(entry("a", "[3]", "[0,8]")), 8), "claims the shape [3]"},
      {safetensors_bytes(object(entry("a", "[4294967296,4294967296]", "[0,0]")), 0), "claims the shape"},
      {safetensors_bytes(object(entry("a", "[1000000000000]", "[0,4000000000000]")), 8), "cut off"},
      {safetensors_bytes(object(entry("a", "[1]", "[0,4]")), 8), "the file holds 8"},
      {safetensors_bytes(object(entry("a", "[2]", "[0,8]") + "," + entry("b", "[2]", "[4,12]")), 12),
       "overlaps"},
      {safetensors_bytes(R"({"__metadata__":{"a":1}})", 0), "is not a string"},
      {safetensors_bytes(R"({"__metadata__":{"format_version":"one"}})", 0), "not a format_version"},
      {safetensors_bytes(R"({"__metadata__":{"format_version":"2"},"a":7})", 0), "use a newer one"},
  }));
  Scratch scratch;
  const fs::path file = scratch.write("bad", content);
  CHECK_THROWS_WITH(safetensors::File(file), mentions(file.string() + ": ") && mentions(cause));
}

TEST_CASE("a versioned JSON file is decoded or refused with its name and the cause") {
  test::Scratch scratch;
  const auto read = [&](const std::string& text) {
    return read_json_file(scratch.write("a.json", text),
                          {.description = "a list", .name = "list", .newest_version = 2},
                          [](const auto& json) { return json.at("size").template get<int>(); });
  };
  CHECK(read(R"({"format": "list", "format_version": 2, "size": 7})") == 7);
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"{", "it is not a list, or it is damaged"},
      {"[]", "its format is not 'list'"},
      {R"({"format": "list"})", "it has no format_version"},
      {R"({"format": "list", "format_version": 3})", "is 3, which needs a newer Perceptile"},
      {R"({"format": "list", "format_version": 0})", "is 0, and this Perceptile reads 1 to 2"},
      {R"({"format": "list", "format_version": "1"})", "is no number"},
      {R"({"format": "list", "format_version": 1})", "'size' not found"},
  }));
  CHECK_THROWS_WITH(read(text), mentions("a.json: ") && mentions(cause));
}

}  // namespace
}  // namespace perceptile
