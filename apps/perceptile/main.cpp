// The `perceptile` program: its flags and its exit codes. docs/reference/cli.md describes both.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <exception>
#include <initializer_list>
#include <iostream>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "commands.hpp"
#include "common/api_key.hpp"
#include "common/console.hpp"
#include "common/options.hpp"
#include "output.hpp"
#include "run/record.hpp"

namespace perceptile::app {
namespace {

constexpr int exit_done = 0;
constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

constexpr const char* data_help =
    "mnist, fashion-mnist, sample, a folder, or an IDX, CSV, text or NumPy file";
constexpr const char* model_help =
    "A safetensors file, or the folder of a run or of members; several vote as a committee";

std::string recipe_help() {
  return fmt::format("{}, or a JSON file", fmt::join(Recipe::preset_names(), ", "));
}

CLI::Option* add_paths(CLI::App& command, const char* flag, std::vector<std::string>& paths, const char* type,
                       const std::string& help) {
  return command.add_option(flag, paths, help)->type_name(type)->check(refuse_empty_path);
}

/// Each settles something that a file can leave in doubt.
void add_reading(CLI::App& command, DataFlags& flags) {
  add_setting(command, "--label-column", flags.label_column, "COLUMN",
              "first, last, none, a name, or a number from 1; several targets with commas");
  add_setting(command, "--ignore", flags.ignore, "COLUMNS",
              "Names or numbers of columns that are no features");
  add_setting(command, "--group-column", flags.group_column, "COLUMN",
              "The groups' column, which is no feature: a name, first, last, or a number from 1");
  add_setting(command, "--shape", flags.shape, "HxW|features", "What the rows of a table are");
  add_setting(command, "--range", flags.range, "BACKGROUND:INK", "The values of no ink and of full ink");
  add_setting(command, "--header", flags.header, "N", "How many lines stand above a table's data");
  add_setting(command, "--decimal", flags.decimal, "point|comma", "A table's decimal mark");
  add_setting(command, "--transposed", flags.transposed, "yes|no",
              "Whether images are stored column by column, as EMNIST's are");
  command.add_flag("--extrapolate", flags.extrapolate,
                   "Go on with rows that lie far from a model's training data");
}

CLI::Option* add_data(CLI::App& command, DataFlags& flags, const char* flag = "--data") {
  CLI::Option* source = add_path(command, flag, flags.source, "NAME|PATH", data_help);
  add_path(command, "--labels", flags.labels, "PATH", "The labels, if they cannot be found by their name");
  add_path(command, "--groups", flags.groups, "PATH",
           "Each training sample's group; a holdout takes whole groups");
  add_setting(command, "--task", flags.task, "auto|classify|regress",
              "Whether the labels are classes or quantities");
  add_reading(command, flags);
  return source;
}

void add_ensemble(CLI::App& command, EnsembleFlags& flags) {
  add_setting(command, "--average", flags.average, "N", "Average over N mild deformations of each image");
  add_setting(command, "--seed", flags.seed, "N", "Sets those deformations");
  command.get_option("--seed")->needs("--average");
  add_setting(command, "--precision", flags.precision, "fp32|bf16|fp16",
              "Of the products on a GPU; fp32 by default");
}

void add_device(CLI::App& command, std::string& device) {
  command.add_option("--device", device, "auto, cpu, cuda or cuda:N")
      ->type_name("NAME")
      ->capture_default_str();
}

void add_examples(CLI::App& command, std::initializer_list<std::string_view> examples) {
  std::string text = "Examples:";
  for (const std::string_view example : examples)
    text += fmt::format("\n  perceptile {} {}", command.get_name(), example);
  command.footer(text);
}

CLI::App* add_command(CLI::App& app, TrainFlags& flags) {
  CLI::App& command = *app.add_subcommand("train", "Train a net");
  add_examples(command,
               {"--data sample", "--data train.csv --label-column price --test test.csv --out runs/prices",
                "--data mnist --recipe fast --set optimizer.weight_decay=0.1",
                "--data letters --init runs/quick-1 --new-head"});
  RecipeFlags& recipe = flags.recipe;
  add_paths(command, "--recipe", recipe.recipes, "NAME|FILE",
            recipe_help() + "; several make members; by default the data picks one")
      ->allow_extra_args(false);
  add_data(command, flags.data)->capture_default_str();
  add_path(command, "--test", flags.data.test, "PATH", "Other data to test on");
  add_path(command, "--validation", flags.data.validation, "PATH",
           "Other data to validate on after each epoch");
  CLI::Option* out =
      add_path(command, "--out", flags.out, "DIR", "The run's folder; by default a new runs/NAME-N");
  command.add_flag("--resume", flags.resume, "Continue the run in --out, with the same flags")->needs(out);
  CLI::Option* init =
      add_path(command, "--init", recipe.init, "MODEL", "Start from this model's net and weights");
  command
      .add_flag("--new-head", flags.data.new_head,
                "Give that model a new last layer, for other classes or targets")
      ->needs(init);
  add_setting(command, "--layers", recipe.layers, "N,N,...", "The hidden layers' widths");
  add_setting(command, "--epochs", recipe.epochs, "N",
              "The schedule stretches to fit; 0 writes the initial weights");
  add_setting(command, "--batch", recipe.batch, "N", "Samples for each update; 1 is on-line");
  add_setting(command, "--lr", recipe.rate, "FIRST[:LAST]", "The learning rate; a single value is constant");
  add_setting(command, "--loss", recipe.loss, "NAME",
              "mse or cross-entropy; for a regression also l1 or huber");
  add_setting(command, "--seed", recipe.seed, "N",
              "Sets the initial weights, the order and the deformations");
  command.add_flag("--no-deform", recipe.no_deform, "Train on the images as they are");
  command.add_flag("--no-shuffle", recipe.no_shuffle, "Train in the data's own order");
  add_setting(command, "--class-weights", recipe.class_weights, "balanced|CLASS=W,...",
              "How much each class counts");
  command.add_option("--set", recipe.settings, "Override any key of the recipe; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  add_setting(
      command, "--holdout", recipe.holdout, "N|SHARE",
      "Validate on N samples, or a share such as 0.2, that are not trained on; test only with --test");
  add_setting(command, "--fold", recipe.fold, "K|each",
              "Which N samples, from 1; or the next for each member");
  add_setting(command, "--members", recipe.members, "N",
              "Train N seeds, shared among the ranks of mpirun or srun");
  command.add_flag("--log-test", flags.log_test,
                   "Write each epoch's test errors to metrics.csv; they choose nothing");
  add_device(command, flags.device);
  add_setting(command, "--engine", recipe.engine, "NAME", "auto, step, resident, sweep, batch or fused");
  add_paths(command, "--kernel", flags.kernels, "FILE",
            "Verify this .cu file and train with it; may be repeated")
      ->allow_extra_args(false);
  return &command;
}

CLI::App* add_command(CLI::App& app, EvalFlags& flags) {
  CLI::App& command = *app.add_subcommand("eval", "Score a model on a data set's test split");
  add_examples(command, {"runs/prices --data test.csv", "runs/quick-1 --data mnist --average 16"});
  add_paths(command, "model", flags.ensemble.models, "PATH", model_help)->required();
  add_data(command, flags.data)->required();
  command.add_flag("--held-out", flags.held_out,
                   "Score the samples that the models' --holdout kept from them");
  add_ensemble(command, flags.ensemble);
  add_device(command, flags.device);
  return &command;
}

CLI::App* add_command(CLI::App& app, PredictFlags& flags) {
  CLI::App& command = *app.add_subcommand("predict", "Read photos, drawings and rows without labels");
  add_examples(command,
               {"--model runs/quick-1 photo.jpg", "--model runs/flowers new.csv --csv --probabilities"});
  add_paths(command, "--model", flags.ensemble.models, "PATH", model_help)
      ->allow_extra_args(false)
      ->required();
  command.add_option("files", flags.files, "Pictures, folders of them, or files of rows")
      ->type_name("PATH")
      ->required();
  add_path(command, "--show", flags.show, "FILE", "Write what the net saw to this PNG file");
  add_setting(command, "--framing", flags.framing, "NAME",
              "strokes, object, plain or whole; by default as the training images");
  command.add_flag("--csv", flags.csv, "Print the result as a table of ImageId and Label");
  command.add_flag("--probabilities", flags.probabilities, "Give the probability of every class");
  add_ensemble(command, flags.ensemble);
  add_device(command, flags.device);
  add_reading(command, flags.reading);
  return &command;
}

CLI::App* add_command(CLI::App& app, ReportFlags& flags) {
  CLI::App& command = *app.add_subcommand("report", "Describe a run, or compare several, in one HTML page");
  add_examples(command, {"runs/prices", "runs/quick-1 runs/fast-1 -o both.html"});
  add_paths(command, "run", flags.folders, "DIR", "The folder of a run or of members; several are compared")
      ->required();
  flags.data.source.clear();
  CLI::Option* data =
      add_data(command, flags.data)->description("The data, if it has moved or is to be another");
  add_path(command, "--test", flags.data.test, "PATH", "Other data to test on");
  add_path(command, "--validation", flags.data.validation, "PATH", "The run's validation split");
  // Without --data, the run's own flags say how its data is read.
  for (CLI::Option* option : command.get_options([&](const CLI::Option* one) {
         return one->nonpositional() && one != data && one != command.get_help_ptr();
       })) {
    option->needs(data);
  }
  add_path(command, "-o,--out", flags.out, "FILE",
           "The page to write; by default DIR/report.html, or for several comparison.html");
  return &command;
}

CLI::App* add_command(CLI::App& app, DataFlags& flags) {
  CLI::App& command = *app.add_subcommand("inspect", "Describe a data set or a model");
  add_examples(command, {"train.csv --label-column price", "runs/prices/best.safetensors"});
  add_data(command, flags, "path")->description(std::string("A model, ") + data_help)->required();
  return &command;
}

CLI::App* add_command(CLI::App& app, DeformFlags& flags) {
  CLI::App& command = *app.add_subcommand("deform", "Draw a sheet of images as training sees them");
  add_examples(command, {"--data sample --recipe fast -o sheet.png"});
  add_data(command, flags.data)->required();
  add_path(command, "-o,--out", flags.out, "FILE", "The PNG file to write")->required();
  add_path(command, "--recipe", flags.recipe, "NAME|FILE", recipe_help().c_str())->capture_default_str();
  add_setting(command, "--seed", flags.seed, "N", "Sets the deformations");
  return &command;
}

/// Those that repeat a run in a new folder.
std::vector<std::string> lasting_arguments(std::span<char*> words) {
  TrainArguments arguments{{std::ranges::find(words, std::string_view("train")) + 1, words.end()}};
  arguments.remove({"--out"});
  std::erase_if(arguments.words,
                [](const std::string& word) { return word.starts_with("--resume") || word == "--json"; });
  return arguments.words;
}

void print(const auto& result, bool json) { print_result(json ? to_json(result) : to_text(result)); }

/// Returns the signal that stopped it, or 0.
int run_training(const TrainFlags& flags, bool json) {
  if (flags.recipe.has_members()) {
    const MembersResult result = train_members(flags);
    if (result.reports) print(result, json);
    return result.signal;
  }
  const TrainResult result = train(flags);
  print(result, json);
  return result.signal;
}

int run(int argc, char** argv, bool& json) {
  CLI::App app("Trains multi-layer perceptrons on images and tables.", "perceptile");
  app.set_version_flag("--version", "perceptile " PERCEPTILE_VERSION);
  app.require_subcommand(0, 1);
  TrainFlags train_flags;
  EvalFlags eval_flags;
  PredictFlags predict_flags;
  ReportFlags report_flags;
  DataFlags inspect_flags;
  DeformFlags deform_flags;
  CLI::App* train_command = add_command(app, train_flags);
  CLI::App* eval_command = add_command(app, eval_flags);
  CLI::App* predict_command = add_command(app, predict_flags);
  CLI::App* report_command = add_command(app, report_flags);
  CLI::App* inspect_command = add_command(app, inspect_flags);
  CLI::App* deform_command = add_command(app, deform_flags);
  for (CLI::App* command : {&app, train_command, eval_command, predict_command, report_command,
                            inspect_command, deform_command}) {
    command->add_flag("--json", json, "Print the result as one JSON document");
  }
  if (!parse_flags(app, argc, argv)) return 0;

  if (train_command->parsed()) {
    train_flags.arguments = lasting_arguments(std::span(argv, argc).subspan(1));
    const int signal = run_training(train_flags, json);
    return signal == 0 ? exit_done : exit_stopped + signal;
  }
  if (predict_command->parsed())
    return predict(predict_flags, json).failures == 0 ? exit_done : exit_bad_input;
  if (eval_command->parsed()) {
    print(eval(eval_flags), json);
  } else if (report_command->parsed()) {
    print(write_report(report_flags), json);
  } else if (inspect_command->parsed()) {
    print(inspect(inspect_flags), json);
  } else if (deform_command->parsed()) {
    print(deform(deform_flags), json);
  } else {
    throw Error("name a command: train, eval, predict, report, inspect or deform; see --help");
  }
  return exit_done;
}

int fail(int code, std::string_view message, bool json) {
  say(fmt::format("perceptile: {}", message));
  if (json) std::cout << error_to_json(message);
  return code;
}

}  // namespace

}  // namespace perceptile::app

int main(int argc, char** argv) {
  using namespace perceptile::app;
  erase_api_key();  // --kernel builds and runs other people's code
  // A limit on file sizes should fail a write, as a full disk does, and not kill the program.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // Looked for before parsing, so that a mistake in another flag is reported in JSON too.
  bool json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
  try {
    return run(argc, argv, json);
  } catch (const perceptile::Diverged& diverged) {
    return fail(exit_failed, diverged.what(), json);
  } catch (const perceptile::KernelRejected& rejected) {
    return fail(exit_failed, rejected.what(), json);
  } catch (const perceptile::InputMismatch& mismatch) {
    return fail(exit_bad_input, perceptile::with_shape_advice(mismatch), json);
  } catch (const std::bad_alloc&) {
    return fail(exit_bad_input, "out of memory", json);
  } catch (const std::exception& error) {
    return fail(exit_bad_input, error.what(), json);
  }
}
