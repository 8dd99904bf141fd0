#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <optional>
#include <string>

#include "commands.hpp"
#include "cpu_online.hpp"
#include "perceptile/error.hpp"
#include "perceptile/io.hpp"
#include "train/initial_net.hpp"

namespace perceptile::bench {
namespace {

bool online_on_cpu(const Device& device) {
  fmt::print("Microseconds a sample: median (lowest to highest)\n");
  for (const char* name : {"paper-1", "paper-4"}) {
    const auto [ours, peer, error, core] =
        time_cpu_online(network_of(Recipe::preset(name), 10), device.threads());
    fmt::print(
        "{}  step {:.1f} ({:.1f} to {:.1f})  OpenBLAS ({}) {:.1f} ({:.1f} to {:.1f})  {:.2f}x  changes "
        "differ by {:.4f}%\n",
        name, ours.median, ours.lowest, ours.highest, core, peer.median, peer.lowest, peer.highest,
        peer.median / ours.median, 100 * error);
  }
  return true;
}

void add_script_options(CLI::App& command, PythonScript& script) {
  command.add_option("--python", script.python, "It must find the packages that the script imports")
      ->capture_default_str();
  command.add_option("--script", script.file,
                     fmt::format("Where bench/{} is, if it has moved", script.file.filename().string()));
}

CLI::App* add_shapes(CLI::App& app, ShapesOptions& options) {
  CLI::App* command =
      app.add_subcommand("shapes", "Random or named nets through the command line and Net, beside PyTorch");
  command->option_defaults()->always_capture_default();
  CLI::Option* named =
      command->add_option("--net", options.nets, "Widths and a batch: 30-100-10@200, or 28x28-100-10@200");
  command->add_option("--count", options.count, "Shapes to draw")
      ->check(CLI::Range(1, 1000))
      ->excludes(named);
  command->add_option("--seed", options.seed, "Of the draw")->excludes(named);
  command->add_option("--precision", options.precision, "On a GPU; the CPU uses fp32");
  command->add_option("--engine", options.engine, "As in a recipe");
  command->add_option("--optimizer", options.optimizer, "adamw or sgd");
  command->add_option("--loss", options.loss, "As in a recipe")
      ->check(CLI::IsMember({"cross-entropy", "mse"}));
  command->add_option("--peer", options.pytorch, "With 'compiled', PyTorch takes its fastest mode")
      ->check(CLI::IsMember({"compiled", "eager", "none"}));
  CLI::Option* net_only = command->add_flag("--net-only", options.net_only, "Leave out the command line");
  command->add_flag("--deform", options.deform, "The command line deforms images; needs --peer none")
      ->excludes(net_only);
  CLI::Option* cold =
      command->add_flag("--cold", options.cold, "Evict L2 before each call of Net; needs --peer none");
  command->add_flag("--graph", options.graph, "Replay the calls of Net from a CUDA graph")->excludes(cold);
  command->add_option("--program", options.program, "Where perceptile is, if not beside this program");
  add_script_options(*command, options.peer);
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Times Perceptile beside its peers, and checks what it timed.", "perceptile-bench");
  app.require_subcommand(1);
  std::string device_name = "auto";
  std::string data = "mnist";
  std::string recipe_name = "fast";
  std::optional<int> epochs;
  int seeds = 1;
  bool judge = false;
  GemmOptions products;
  CallsOptions of_calls;
  ShapesOptions of_shapes;

  CLI::App* online = app.add_subcommand("online", "The on-line engines beside gemv + ger");
  online->add_flag("--fidelity", judge, "Judge each engine against SGD in double precision, on trained nets");
  CLI::App* gemm = app.add_subcommand("gemm", "Matrix products beside cuBLAS and cuBLASLt");
  gemm->add_option("--only", products.only, "One part of the table")
      ->check(CLI::IsMember({"fp32", "squares", "layers", "drawn"}));
  gemm->add_flag("--plans", products.plans, "Also time every plan that the cost model chooses from");
  CLI::App* elementwise =
      app.add_subcommand("elementwise", "Activations, losses and optimisers beside a copy");
  CLI::App* deform = app.add_subcommand("deform", "The deformation of a training set");
  CLI::App* train = app.add_subcommand("train", "Whole runs of a recipe");
  train->add_option("--recipe", recipe_name, "A preset or a JSON file")->capture_default_str();
  train->add_option("--seeds", seeds, "Runs, with seeds from 1")->check(CLI::PositiveNumber);
  CLI::App* net_calls =
      app.add_subcommand("calls", "Calls of Net from C++, C and Python, beside PyTorch or onnxruntime");
  net_calls->add_option("--net", of_calls.nets, "Widths, from the inputs to the classes")
      ->capture_default_str();
  net_calls->add_option("--rows", of_calls.rows, "In a call")
      ->check(CLI::Range(1, 1 << 17))
      ->capture_default_str();
  add_script_options(*net_calls, of_calls.peer);
  CLI::App* net_shapes = add_shapes(app, of_shapes);
  for (CLI::App* command : {online, train, net_calls, net_shapes}) {
    command->add_option("--device", device_name, "The GPU is the first that CUDA shows")
        ->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  }
  for (CLI::App* command : {online, train}) {
    command->add_option("--epochs", epochs, "Of each run, or before --fidelity (50)")
        ->check(CLI::PositiveNumber);
  }
  for (CLI::App* command : {online, deform, train})
    command->add_option("--data", data, "A data set")->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  const bool needs_gpu = judge || (!*online && !*train && !*net_calls && !*net_shapes);
  if (needs_gpu && device_name == "cpu") throw Error("--fidelity needs a GPU");
  const Device device = needs_gpu ? Device::cuda() : Device::parse(device_name);
  fmt::print("{}\n", device.description());
  const auto digits = [&] {
    Dataset loaded = load_dataset(data);
    if (loaded.class_names.size() != 10 || loaded.train.count() < 2048)
      throw Error("this needs ten classes and 2,048 images or more");
    return loaded;
  };
  bool right = false;
  if (*online)
    right = judge              ? fidelity(digits(), epochs.value_or(50))
            : device.is_cuda() ? online_on_gpu(digits())
                               : online_on_cpu(device);
  if (*net_calls) right = calls(of_calls, device);
  if (*net_shapes) right = shapes(of_shapes, device);
  if (*gemm) right = matrix_products(products);
  if (*elementwise) right = elementwise_kernels();
  if (*deform) right = deformation(load_dataset(data));
  if (*train) {
    const bool preset = std::ranges::count(Recipe::preset_names(), recipe_name) > 0;
    Recipe recipe = preset ? Recipe::preset(recipe_name) : Recipe::load(recipe_name);
    recipe.epochs = epochs.value_or(recipe.epochs);
    right = training(load_dataset(data), recipe, device, seeds);
  }
  return right ? 0 : 1;
}

}  // namespace
}  // namespace perceptile::bench

int main(int argc, char** argv) {
  try {
    static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ));
    return perceptile::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "perceptile-bench: {}\n", error.what());
    return 2;
  }
}
