#include "testbed/build/builder.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <sstream>

#include "shim/declarations.hpp"
#include "testbed/build/embedded.hpp"
#include "testbed/build/symbols.hpp"
#include "testbed/operation/operation.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"
#include "util/text.hpp"

namespace perceptile::testbed {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t max_source_bytes = 16 << 20;
/// The copy lies this deep, and has this name, so that no relative #include finds one of our files before the
/// user's.
constexpr const char* source_copy = "copy/of/the/source/perceptile-copy.cu";

/// The compiler ran to its end and refused the source.
struct CompileError : BuildFailure {
  using BuildFailure::BuildFailure;
};

void write_text(const fs::path& file, std::string_view text) {
  if (!(std::ofstream(file, std::ios::binary) << text << std::flush))
    throw Error(fmt::format("cannot write '{}'", file.string()));
}

/// The file's text, marked so that messages give its name. nvcc hands names to a shell, so it sees only a
/// copy.
std::string source_of_file(const fs::path& file) {
  std::error_code ignored;
  if (fs::is_regular_file(file, ignored) && fs::file_size(file) > max_source_bytes)
    throw Error(fmt::format("'{}' is over 16 MB, too large for a kernel's source", file.string()));
  return fmt::format("{}{}\n", line_marker(file, 1), without_bom(read_file(file)));
}

std::string source_of_builtin(const Builtin& builtin) {
  if (builtin.source.empty()) throw NeedsGpu("it uses tensor cores");
  return fmt::format(
      "#include \"{}\"\nconst perceptile_kernel perceptile_exported_kernel = perceptile::builtin::{};\n",
      builtin.source, builtin.descriptor);
}

/// Hopper's and later cards' own instructions need the suffix.
std::string architecture_flag(int capability) {
  return fmt::format("-gencode=arch=compute_{0}{1},code=sm_{0}{1}", capability, capability >= 90 ? "a" : "");
}

/// A flag's symbol is `reached<PROBE, void>`, or `reached<PROBE, FUNCTION(...)::...::Here>`.
std::vector<Builder::Probe> probes_in(std::string_view shared_object,
                                      const std::vector<shim::Probe>& inserted) {
  constexpr std::string_view opening = "perceptile::shim::reached<";
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  std::vector<Builder::Probe> probes;
  for (const Symbol& symbol : symbols_in(shared_object)) {
    std::string name = demangled(symbol.name);
    if (!name.starts_with(opening)) continue;
    for (std::size_t at = 0; (at = name.find(unnamed)) != std::string::npos;) name.erase(at, unnamed.size());
    const std::size_t function = name.find(", ") + 2;
    const std::size_t parameters = name.rfind('(', name.find(")::"));
    probes.push_back({inserted.at(std::stoul(name.substr(opening.size()))),
                      parameters == std::string::npos ? "" : name.substr(function, parameters - function),
                      symbol.address});
  }
  return probes;
}

}  // namespace

std::optional<fs::path> find_cuda_tool(const std::string& name) {
  return find_program(name, {fs::path(environment("CUDACXX", "/")).parent_path(),
                             fs::path(environment("CUDA_HOME", "/usr/local/cuda")) / "bin",
                             fs::path(environment("CUDA_PATH", "/opt/cuda")) / "bin"});
}

std::optional<fs::path> find_nvcc() { return find_cuda_tool(environment("CUDACXX", "nvcc")); }

Builder::Builder(const std::string& source, std::optional<Gpu> gpu, BuildLimits limits)
    : gpu_(std::move(gpu)), limits_(limits) {
  const Builtin* builtin = find_builtin(source).second;
  builtin != nullptr ? set_up(source_of_builtin(*builtin), folder() / "kernels")
                     : set_up(source_of_file(source), fs::absolute(source).parent_path());
}

Builder::Builder(const SourceText& source, std::optional<Gpu> gpu, BuildLimits limits)
    : gpu_(std::move(gpu)), limits_(limits) {
  set_up(source.text, folder() / "kernels");
}

Builder::Builder(const PublishedFile& source, std::optional<Gpu> gpu, BuildLimits limits)
    : gpu_(std::move(gpu)), limits_(limits), flags_(source.flags), wanted_(source.function) {
  set_up(source_of_file(source.file) + source.harness, fs::absolute(source.file).parent_path());
}

void Builder::set_up(const std::string& text, const fs::path& beside) {
  const auto compiler = gpu_ ? find_nvcc() : find_program(environment("PERCEPTILE_HOST_CXX", "g++"));
  if (!compiler)
    throw Error(gpu_ ? "nvcc was not found; set CUDACXX, or pass --device cpu"
                     : "g++ was not found; set PERCEPTILE_HOST_CXX");
  compiler_ = *compiler;
  unpack_embedded_files(folder());
  fs::create_directories((folder() / source_copy).parent_path());
  write_text(folder() / source_copy, text);
  fs::create_directory_symlink(beside, folder() / "beside");
}

std::string Builder::run(const fs::path& program, std::initializer_list<Arguments> parts) const {
  Command command{.arguments = {program.string()},
                  .folder = folder(),
                  .environment = {"LC_ALL=C"},
                  .seconds = limits_.seconds,
                  .memory_bytes = limits_.memory_bytes};
  for (const Arguments& part : parts)
    command.arguments.insert(command.arguments.end(), part.begin(), part.end());
  Process process(std::move(command));
  try {
    if (process.finish() != 0) throw CompileError("it does not compile:\n" + process.output());
  } catch (const ProcessFailure& failure) {
    throw BuildFailure(fmt::format("the compiler {}\n{}", failure.what(), process.output()));
  }
  return process.output();
}

std::string Builder::compile(std::initializer_list<Arguments> parts) const try {
  return run(compiler_, parts);
} catch (const BuildFailure&) {
  write_text(folder() / "empty.cu", gpu_ ? "__global__ void kernel() {}\n" : "#include <cstddef>\n");
  try {
    run(compiler_, {gpu_ ? for_nvcc(gpu_->capability) : Arguments{"-xc++", "-std=c++20"},
                    {"-c", "empty.cu", "-o", "empty.o"}});
  } catch (const BuildFailure& failure) {
    throw Error(fmt::format("{} fails even on an empty source: {}", compiler_.string(), failure.what()));
  }
  throw;
}

Builder::Arguments Builder::for_nvcc(int capability) const {
  Arguments flags{fmt::format("-std=c++{}", flags_.standard), "--expt-relaxed-constexpr", "-lineinfo",
                  "-Xcompiler=-fPIC,-fno-gnu-unique"};
  if (!flags_.names_optimization) flags.emplace_back("-O3");
  if (!flags_.names_architecture) flags.push_back(architecture_flag(capability));
  if (wanted_) flags.emplace_back("-Xcompiler=-ffunction-sections,-fdata-sections");
  flags.insert(flags.end(), flags_.for_nvcc.begin(), flags_.for_nvcc.end());
  return flags;
}

Builder::Arguments Builder::search_paths() const {
  Arguments flags{"-Iinclude", "-Ibeside"};
  flags.insert(flags.end(), flags_.for_preprocessor.begin(), flags_.for_preprocessor.end());
  flags.emplace_back("-Ikernels");
  return flags;
}

Builder::Arguments Builder::preprocessing() const {
  Arguments flags =
      gpu_ ? for_nvcc(gpu_->capability) : shim::preprocess_flags("shim/include", flags_.standard);
  // A published file asks these before it shows its device code.
  if (wanted_ && !gpu_)
    flags.insert(flags.end(), {"-D__CUDACC__", "-D__CUDACC_VER_MAJOR__=12", "-D__CUDA_ARCH__=900"});
  std::ranges::copy(search_paths(), std::back_inserter(flags));
  flags.emplace_back(source_copy);
  return flags;
}

Builder::Arguments Builder::wraps() const {
  if (!wanted_) return {};
  return {gpu_ ? "-Xlinker=--wrap=exit,--wrap=cudaGetLastError,--wrap=__assert_fail"
               : "-Wl,--wrap=exit,--wrap=cudaGetLastError"};
}

std::string Builder::preprocessed() {
  try {
    if (!fs::exists(folder() / "whole.ii")) compile({preprocessing(), {"-o", "whole.ii"}});
  } catch (const CompileError&) {
    if (!wanted_) throw;
    compile({preprocessing(), {"-M", "-MG", "-MT", "-", "-o", "headers.txt"}});
    std::istringstream headers(read_file(folder() / "headers.txt"));
    for (std::string name; headers >> name;) {
      if (name == "-:" || name == "\\" || name.starts_with('/') || name.find("..") != std::string::npos ||
          fs::exists(folder() / name))
        continue;
      fs::create_directories((folder() / "shim/include" / name).parent_path());
      write_text(folder() / "shim/include" / name, "#pragma perceptile_shim_lacks\n");
    }
    compile({preprocessing(), {"-o", "whole.ii"}});
  }
  return read_file(folder() / "whole.ii");
}

std::string Builder::preprocessed_as_c() {
  Arguments flags{"-E", "-xc", "-std=gnu17", "-ftrack-macro-expansion=0", "-U_FORTIFY_SOURCE"};
  for (const char* header : {"float.h", "math.h", "stdbool.h", "stdint.h", "stdlib.h", "string.h"})
    flags.insert(flags.end(), {"-include", header});
  compile({flags, search_paths(), {source_copy, "-o", "whole.i"}});
  return read_file(folder() / "whole.i");
}

std::string Builder::fingerprint() {
  compile({preprocessing(), {"-E", "-o", "whole.ii"}});
  std::string text = PERCEPTILE_VERSION "\n" + run(compiler_, {{"--version"}});
  for (const std::string& flag : gpu_ ? preprocessing() : shim::compile_flags(shim::Build::plain))
    text += flag + "\n";
  return text + read_file(folder() / "whole.ii");
}

std::vector<shim::Probe> Builder::compile_for_host(shim::Build build, const std::string& object) {
  shim::Rewritten rewritten;
  try {
    rewritten = shim::rewrite(wanted_ ? shim::slice(preprocessed(), *wanted_) : preprocessed(), build);
    constants_ = std::move(rewritten.constants);
    if (!wanted_ && !rewritten.lacking_header.empty()) throw NeedsGpu(rewritten.lacking_header);
    if (!rewritten.unsupported.empty()) throw NeedsGpu(rewritten.unsupported);
    write_text(folder() / "host.ii", rewritten.text);
    compile({shim::compile_flags(build, flags_.standard), {"-fmax-errors=5", "-c", "host.ii", "-o", object}});
    return std::move(rewritten.probes);
  } catch (const CompileError& failure) {
    // If nvcc takes the file, it is the shim that lacks something.
    const auto nvcc = find_nvcc();
    if (!nvcc && rewritten.lacking_header.empty()) throw;
    if (nvcc && !limits_.is_beside_gpu) run(*nvcc, {for_nvcc(90), search_paths(), {"--cuda", source_copy}});
    throw NeedsGpu(nvcc ? fmt::format("nvcc takes it, but for the host shim {}", failure.what())
                        : fmt::format("{}, and without that {}", rewritten.lacking_header, failure.what()));
  }
}

void Builder::link_for_gpu() const {
  const auto link = [&](const Arguments& libraries) {
    run(compiler_, {{"-shared", "-Xcompiler=-fPIC", "-Xlinker=--wrap=__cudaRegisterVar,-Bsymbolic",
                     "kernel.o", "probe.cpp", "-o", "kernel.so"},
                    // The rest of a published file, such as its main, may need what is not here.
                    wanted_ ? Arguments{"-Xlinker=--gc-sections,--version-script=shim/exports.map"}
                            : Arguments{"--no-device-link"},
                    wanted_ ? for_nvcc(gpu_->capability) : Arguments{},
                    wraps(),
                    libraries});
  };
  link({});
  // Even a kernel that is rejected for that import must link, since `--all` goes on to the other gates.
  const auto is_from_cublas = [](const Symbol& symbol) {
    return !symbol.is_defined && symbol.name.starts_with("cublas");
  };
  if (std::ranges::any_of(symbols_in(read_file(folder() / "kernel.so")), is_from_cublas))
    link({"-lcublas", "-lcublasLt",
          "-Xlinker=-rpath," + (fs::canonical(compiler_).parent_path() / "../lib64").string()});
}

Builder::Built Builder::build() {
  if (gpu_) {
    const std::string report = compile({preprocessing(), {"--resource-usage", "-c", "-o", "kernel.o"}});
    link_for_gpu();
    return {folder() / "kernel.so", resources_in(report)};
  }
  const std::vector<shim::Probe> probes = compile_for_host(shim::Build::plain, "kernel.o");
  run(compiler_, {{"kernel.o", "-o", "kernel.so"},
                  shim::link_flags(shim::Build::plain, "shim/runtime.o", "shim/exports.map"),
                  wraps()});
  return {folder() / "kernel.so", {}, probes_in(read_file(folder() / "kernel.so"), probes)};
}

std::vector<std::string> Builder::imports_beyond(Imports allowed) const {
  return forbidden_imports(read_file(folder() / "kernel.o"), allowed);
}

void Builder::require_imports(Imports allowed, std::span<const std::string> excused) const {
  constexpr std::size_t max_shown = 6;
  std::vector<std::string> names = imports_beyond(allowed);
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(excused, name) > 0; });
  if (names.empty()) return;
  throw Rejection{Failure::forbidden_import,
                  fmt::format("it imports {}{}; {}",
                              fmt::join(std::span(names).first(std::min(names.size(), max_shown)), ", "),
                              names.size() > max_shown ? " and more" : "",
                              allowed == Imports::of_kernel
                                  ? "launch may only enqueue its own work on its stream"
                                  : "code from a model may only compute, allocate, copy and print")};
}

fs::path Builder::build_checked() {
  if (!fs::exists(folder() / "checked.so")) {
    compile_for_host(shim::Build::checked, "kernel.o");
    run(compiler_, {{"kernel.o", "-o", "checked.so"},
                    shim::link_flags(shim::Build::checked, "shim/runtime.o", "shim/exports.map"),
                    wraps()});
  }
  return folder() / "checked.so";
}

fs::path Builder::build_sequential(const Arguments& flags, const std::string& support,
                                   const Arguments& link_flags) {
  compile(
      {flags, {"-fPIC", "-fmax-errors=5", "-Iinclude", "-Ikernels", "-c", source_copy, "-o", "kernel.o"}});
  write_text(folder() / "support.c", support);
  run(compiler_, {{"-shared", "-fPIC", "-w", "-Iinclude", "kernel.o", "-xc", "support.c", "-o", "kernel.so"},
                  link_flags});
  return folder() / "kernel.so";
}

std::optional<std::vector<std::string>> Builder::checked_environment() {
  const std::string answer = run(compiler_, {{"-print-file-name=libasan.so"}});
  const fs::path library = answer.substr(0, answer.find('\n'));
  if (!library.is_absolute() || !fs::exists(library)) return {};
  return shim::checked_environment(library);
}

}  // namespace perceptile::testbed
