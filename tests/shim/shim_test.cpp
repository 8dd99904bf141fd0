#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "shim/recipe.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace perceptile::shim {
namespace {

using test::mentions;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string shell_word(const std::string& text) {
  std::string word = " '";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

/// What a scenario's line from runner.cpp must hold. ^ stands for its start.
struct Expected {
  std::string scenario;
  Words parts;
};

class Workshop {
 public:
  std::string output_of(const Words& command) {
    std::string line;
    for (const std::string& word : command) line += shell_word(word);
    line += " >" + shell_word(scratch_ / "output") + " 2>&1";
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    std::ostringstream output;
    output << std::ifstream(scratch_ / "output").rdbuf();
    INFO(output.str().substr(0, status == 0 ? 0 : 8000));
    REQUIRE(status == 0);
    return output.str();
  }

  Rewritten rewritten(const std::string& source, Build build = Build::plain) {
    return rewrite(
        output_of(Words{"g++", "-I" SHIM_SOURCE "/tests/shim/kernels", "-isystem", SHIM_GENERATED} +
                  preprocess_flags(SHIM_SOURCE "/src/testbed/shim/include") +
                  Words{scratch_.write("kernel.cu", source)}),
        build);
  }

  std::string compiled(const std::string& source, Build build) {
    const Rewritten result = rewritten(source, build);
    REQUIRE(result.unsupported.empty());
    const std::string object = scratch_ / "kernel.o";
    output_of(Words{"g++", "-c", scratch_.write("kernel.ii", result.text), "-o", object} +
              compile_flags(build));
    return object;
  }

  void check(Build build, const std::vector<Expected>& expectations) {
    const std::string library = scratch_ / "kernel.so";
    output_of(
        Words{"g++", compiled("#include \"honest.cuh\"\n#include \"faulty.cuh\"\n", build), "-o", library} +
        link_flags(build, SHIM_RUNTIME, scratch_.write("exports.map", "{ global: *; };")));
    Words command{"env"};
    if (build == Build::checked) {
      const std::string libasan = output_of({"g++", "-print-file-name=libasan.so"});
      command = command + checked_environment(libasan.substr(0, libasan.size() - 1));
    }
    command = command + Words{SHIM_RUNNER, library};
    for (const Expected& expected : expectations) command.push_back(expected.scenario);
    std::istringstream lines(output_of(command));
    for (const Expected& expected : expectations) {
      std::string line;
      std::getline(lines, line);
      INFO(expected.scenario);
      for (const std::string& part : expected.parts) CHECK_THAT("^" + line, mentions(part));
    }
  }

 private:
  test::Scratch scratch_;
};

/// The honest scenarios come last, to show that a fault leaves nothing behind.
std::vector<Expected> with_those_of_both_builds(std::vector<Expected> all) {
  all.insert(all.end(), {{"failed_assert",
                          {"^719 0 trap: in kernel failed_assert_kernel, thread (37,0,0) of block (0,0,0)"}},
                         {"skipped_barrier", {"synccheck:", "line 7", "went past"}},
                         {"two_barriers", {"synccheck:", "at the one on line"}},
                         {"mask_too_wide", {"synccheck:", "deadlock", "0xffffffff"}},
                         {"mask_too_narrow", {"synccheck:", "thread (16,0,0)", "not in the mask 0x0000ffff"}},
                         {"default_stream", {"^719 0 stream: a kernel goes to the default stream"}},
                         {"launch_forms", {"^0 576 no fault"}},
                         {"launch_limits", {"^0 2 no fault"}}});
  for (const char* honest : {"copies", "shared_forms", "warp_functions", "warp_ordered", "same_value",
                             "last_block", "atomics", "vectors", "arithmetic", "narrow_formats"}) {
    all.push_back({honest, {"^0 ", "no fault"}});
  }
  return all;
}

TEST_CASE("the plain build runs honest kernels and reports faulty waits and streams") {
  Workshop().check(Build::plain, with_those_of_both_builds({{"endless_spin", {"synccheck:", "spins"}},
                                                            {"unwritten_shared", {"^0 2 no fault"}},
                                                            {"order_varies", {"^0 4096 no fault"}}}));
}

TEST_CASE("the checked build reports each faulty access and no honest one") {
  Workshop().check(
      Build::checked,
      with_those_of_both_builds({
          {"global_overrun",
           {"^700 0 memcheck:", "thread (63,0,0)", "writes 4", "byte 4096 of", "at faulty.cuh:"}},
          {"far_overrun", {"memcheck:", "reads 4 bytes out of bounds"}},
          {"shared_overrun", {"memcheck:", "byte 252 of the shared variable tile"}},
          {"dynamic_overrun", {"memcheck:", "byte 256 of dynamic shared memory"}},
          {"local_overrun", {"memcheck:", "thread (4,0,0)", "a local array"}},
          {"copy_overrun", {"memcheck:", "writes 4096 bytes out of bounds"}},
          {"fill_overrun", {"memcheck: a copy or fill"}},
          {"misaligned", {"memcheck:", "4 bytes past a multiple of 16"}},
          {"host_reads_device", {"memcheck: host code reads byte 12"}},
          {"missing_barrier", {"racecheck:", "tile", "no barrier"}},
          {"missing_syncwarp", {"racecheck:", "tile"}},
          {"lost_update", {"racecheck:", "thread (1,0,0)", "thread (0,0,0) writes"}},
          {"blocks_collide", {"racecheck:", "block (0,0,0)", "block (1,0,0)"}},
          {"variable_race", {"racecheck:", "the variable bins"}},
          {"atomic_and_plain", {"racecheck:", "atomically updates"}},
          {"last_block_without_fence", {"racecheck:", "in the same launch"}},
          {"unwritten_global", {"initcheck:", "a global buffer", "at faulty.cuh:"}},
          {"unwritten_shared", {"initcheck:", "total"}},
      }));
}

TEST_CASE("what needs a GPU is named with its line") {
  Workshop workshop;
  const auto unsupported = [&](const std::string& source) { return workshop.rewritten(source).unsupported; };
  CHECK_THAT(unsupported("\nvoid f() { asm volatile(\"exit;\"); }"),
             mentions("kernel.cu:2: uses inline PTX"));
  const auto lacking = [&](const std::string& source) { return workshop.rewritten(source).lacking_header; };
  CHECK_THAT(lacking("\n\n#include <mma.h>\n"), mentions("kernel.cu:3: uses tensor cores"));
  CHECK_THAT(lacking("#include <cub/cub.cuh>\n"), mentions("kernel.cu:1: uses cub.cuh"));
  CHECK(unsupported("void f(float x) { asm volatile(\"\" : \"+f\"(x)); }").empty());
}

TEST_CASE("text and broken syntax pass through the rewriter") {
  for (const char* source :
       {"auto a = \"k<<<1, 1>>>() __shared__ asm(\\\"x\\\")\";", "R\"x(\" asm(\"y\") )\")x\";",
        "operator<<<T>(a);", "k<<<1, (1", "<<<1>>>(", "'", "R\"", "# "}) {
    const Rewritten result = rewrite(source, Build::plain);
    CHECK(result.text == source);
    CHECK(result.unsupported.empty());
  }
}

TEST_CASE("a forbidden call compiles and shows among the imports") {
  Workshop workshop;
  const std::string object =
      workshop.compiled("void f(float* p) { cudaMalloc(&p, 4); cudaDeviceSynchronize(); }", Build::plain);
  const std::string imports = workshop.output_of({"nm", "-u", object});
  CHECK_THAT(imports, mentions(" cudaMalloc\n"));
  CHECK_THAT(imports, mentions(" cudaDeviceSynchronize\n"));
}

}  // namespace
}  // namespace perceptile::shim
