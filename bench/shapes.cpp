// Nets of many shapes, through the command line and through Net, beside PyTorch.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"
#include "engine/recipe_names.hpp"
#include "programs.hpp"
#include "shape_timing.hpp"
#include "sys/process.hpp"

namespace perceptile::bench {
namespace {

struct ShapeTimes {
  std::string name;
  NetTimes net;
  std::optional<CommandTimes> command{};
};

/// Times a shape, and leaves its data in `folder`.
ShapeTimes time_ours(const ShapeTask& task, const ShapesOptions& options, const Device& device,
                     const std::filesystem::path& folder) {
  const Model start = task.initial_model();
  const Calls calls = options.cold ? Calls::cold : options.graph ? Calls::replayed : Calls::plain;
  ShapeTimes row{task.shape.name(), time_net(task, start, device, calls)};
  std::filesystem::create_directory(folder);
  task.save(folder);
  if (options.net_only) return row;
  const std::filesystem::path program =
      options.program.empty() ? std::filesystem::read_symlink("/proc/self/exe").replace_filename("perceptile")
                              : options.program;
  // It has more data than the net that learnt in those steps, and shuffles it.
  row.command = time_command(task, start, device, 3 * row.net.steps_to_learn, program, folder);
  return row;
}

void print_ours(const ShapeTimes& row) {
  fmt::print("{:36}{}{}", row.name, cell(row.net.step), cell(row.net.predict));
  if (const auto& command = row.command) {
    fmt::print("{}  {:9}{:7}{:8.2f}", cell(command->step), name_of(engine_names, command->engine),
               command->steps, command->wall_seconds);
  }
  fmt::print("\n");
}

nlohmann::json peer_job(const ShapeTask& task, const ShapesOptions& options,
                        const std::filesystem::path& folder) {
  return {{"folder", folder.string()},
          {"widths", task.shape.widths},
          {"recipe", nlohmann::json::parse(task.recipe.to_json())},
          {"batches", task.cycled_batches},
          {"compile", options.pytorch == "compiled"},
          {"max_steps", ShapeTask::max_steps},
          {"max_error_rate", ShapeTask::max_error_rate}};
}

/// Returns whether each of the peer's nets has learnt.
bool print_peer(const std::vector<ShapeTimes>& rows, const nlohmann::json& results) {
  fmt::print(
      "\nPyTorch, and its time over ours. Its wall time adds import, compilation and the command's steps.\n");
  fmt::print("{:36}{:>18}{:>18}  {:13}{:>7}{:>9}{:>9}{:>9}{:>9}\n", "shape", "step", "predict", "mode",
             "wall s", "Net", "predict", "command", "wall");
  std::map<std::string, std::vector<double>> ratios;
  bool learnt = true;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& [name, net, command] = rows[i];
    const nlohmann::json& peer = results.at(i);
    const Summary step = Summary::of(peer.at("step"));
    const Summary predict = Summary::of(peer.at("predict"));
    const double wall =
        peer.at("set_up_seconds").get<double>() + (command ? 1e-6 * step.median * command->steps : 0);
    fmt::print("{:36}{}{}  {:12} {:7.2f}", name, cell(step), cell(predict),
               peer.at("mode").get<std::string>(), wall);
    const auto add = [&](const char* column, double ratio) {
      fmt::print(" {:8.2f}", ratios[column].emplace_back(ratio));
    };
    add("Net", step.median / net.step.median);
    add("predict", predict.median / net.predict.median);
    if (command) {
      add("command", step.median / command->step.median);
      add("wall", wall / command->wall_seconds);
    }
    const bool right = peer.at("error_rate").get<double>() <= ShapeTask::max_error_rate;
    fmt::print("{}\n", right ? "" : "  FAILED: PyTorch did not learn");
    learnt = learnt && right;
  }
  fmt::print("\n");
  for (const auto& [column, values] : ratios) {
    const auto worst = std::ranges::min_element(values);
    fmt::print("{:8} geometric mean {:.2f}, lowest {:.2f} on {}\n", column, geometric_mean(values), *worst,
               rows[worst - values.begin()].name);
  }
  return learnt;
}

}  // namespace

bool shapes(const ShapesOptions& options, const Device& device) {
  const bool has_peer = options.pytorch != "none";
  if (has_peer && (options.deform || options.cold)) throw Error("--deform and --cold need --peer none");
  std::vector<NetShape> list = draw_shapes(options.seed, options.nets.empty() ? options.count : 0);
  for (const std::string& text : options.nets) list.push_back(NetShape::parse(text));

  fmt::print("ReLU, {}, {}, {}. Microseconds: the median, and half the range.\n\n{:36}{:>18}{:>18}",
             options.loss, options.optimizer, device.is_cuda() ? options.precision : "fp32", "shape",
             "Net: step", "predict");
  if (!options.net_only) fmt::print("{:>18}  {:9}{:>7}{:>8}", "command: step", "engine", "steps", "wall s");
  fmt::print("\n");
  const TemporaryFolder folder;
  std::vector<ShapeTimes> rows;
  nlohmann::json jobs;
  for (const NetShape& shape : list) {
    const ShapeTask task(shape, options, device);
    const std::filesystem::path data = folder.path() / std::to_string(rows.size());
    try {
      print_ours(rows.emplace_back(time_ours(task, options, device, data)));
      jobs.push_back(peer_job(task, options, data));
    } catch (const Error& error) {
      fmt::print("{:36}FAILED: {}\n", shape.name(), error.what());
    }
  }
  const bool peer_learnt =
      !has_peer || rows.empty() || print_peer(rows, run_script(options.peer, jobs, device, folder.path()));
  return peer_learnt && rows.size() == list.size();
}

}  // namespace perceptile::bench
