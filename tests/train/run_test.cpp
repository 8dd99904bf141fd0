// Run folders. What needs a second process, such as a kill, is in tests/cli.
#include "perceptile/run.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <string>

#include "model/safetensors.hpp"
#include "run/layout.hpp"
#include "run/metrics.hpp"
#include "run/record.hpp"
#include "run/run_folder.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "support/scratch.hpp"
#include "toy.hpp"
#include "util/files.hpp"

namespace perceptile::test {
namespace {

namespace fs = std::filesystem;

Run open_run(const Recipe& recipe, const Dataset& data, const fs::path& folder, RunOptions options = {}) {
  options.folder = folder;
  options.resume = true;
  return {Trainer(recipe, Device::cpu(1)), data, std::move(options)};
}

void finish(Run run) { run.fit(); }

std::string untimed_metrics(const fs::path& folder) {
  Progress progress = Checkpoint::load(folder / "state.safetensors").progress;
  for (EpochStats& row : progress.history) row.train_seconds = 0;
  return metrics_csv(progress.history);
}

/// Written by version 0.1.0: `toy_batch_recipe` on `toy_data`, saved one slice into its third epoch.
fs::path first_version() { return fs::path(PERCEPTILE_FIXTURES) / "run-v1"; }

TEST_CASE("a run that is saved and reopened after every slice ends with the same bits") {
  const Recipe recipe = GENERATE(toy_recipe(), toy_batch_recipe(), toy_averaged_recipe());
  const Dataset data = toy_data();
  const Scratch scratch;
  finish(open_run(recipe, data, scratch / "unbroken"));

  int openings = 0;
  for (bool finished = false; !finished; ++openings) {
    Run run = open_run(recipe, data, scratch / "broken");
    run.fit({}, [&] { run.request_stop(); });
    finished = run.finished();
  }
  CHECK(openings > recipe.epochs);
  for (const char* file : {"best.safetensors", "last.safetensors", "recipe.json"}) {
    CHECK((read_file(scratch / "broken" / file) == read_file(scratch / "unbroken" / file)));
  }
  CHECK(untimed_metrics(scratch / "broken") == untimed_metrics(scratch / "unbroken"));
}

TEST_CASE("a run trains as a Trainer does and its history can be read back") {
  const Dataset data = toy_data();
  const Scratch scratch;
  Dataset framed = data;
  framed.format.framing = Framing{};
  Run run = open_run(toy_recipe(), framed, scratch / "run");
  std::vector<int> epochs;
  const Model model = run.fit([&](const EpochStats& stats) { epochs.push_back(stats.epoch); });
  CHECK(epochs == std::vector{1, 2, 3, 4});
  CHECK(weights_of(model) == weights_of(Trainer(toy_recipe(), Device::cpu(1)).fit(data)));
  CHECK(weights_of(model) == weights_of(Model::load(run.best_model_file())));
  CHECK(model.framing() == Framing{});
  CHECK(run.test().value().errors == evaluate(model, data, Device::cpu(1)).errors);
  CHECK(metrics_csv(Run::read_history(run.folder())) == metrics_csv(run.history()));
  const RunRecord record = RunRecord::load(run.folder()).value();
  CHECK(record.train_digest == data.train.digest());
  CHECK_FALSE(record.has_command());
}

TEST_CASE("a trainer that has begun an epoch makes no run") {
  const Dataset data = toy_data();
  const Scratch scratch;
  Trainer trainer(toy_recipe(), Device::cpu(1));
  trainer.train_epoch(data);
  CHECK_THROWS_WITH(Run(std::move(trainer), data, {.folder = scratch / "run"}), mentions("has not begun"));
  CHECK(scratch.file_count() == 0);
}

TEST_CASE("ranks share the members and the last to finish gets the summary") {
  const Dataset data = toy_data();
  const Scratch scratch;
  const std::vector recipes{toy_recipe(), toy_batch_recipe(), toy_averaged_recipe()};
  const auto on_rank = [&](int index) {
    return Members(recipes, Device::cpu(1), data, {.folder = scratch / "all"}, {.index = index, .count = 2});
  };
  const Members first = on_rank(0);
  const Members second = on_rank(1);
  first.fit();
  CHECK(first.unfinished() == std::vector<std::string>{"member-2"});
  CHECK_FALSE(first.summarise("toy"));
  second.fit();
  const MembersSummary summary = second.summarise("toy").value();
  CHECK_FALSE(first.summarise("toy"));
  CHECK(read_file(scratch / "all" / "summary.json") == summary.to_json());

  const std::vector<fs::path> files = Members::model_files(scratch / "all");
  REQUIRE(files.size() == 3);
  Committee committee(Model::load(files[0]));
  for (const fs::path& file : {files[1], files[2]}) committee.add(Model::load(file));
  CHECK(summary.committee == evaluate(committee, data, Device::cpu(1)).errors);
  CHECK_THROWS_WITH(on_rank(0), mentions("holds other members"));
}

TEST_CASE("recorded arguments are read in both spellings") {
  const TrainArguments arguments{
      {"--recipe=a", "--later", "--recipe", "b", "--layers", "", "--no-deform", "--no-shuffle=false"}};
  CHECK(arguments.values("--recipe") == std::vector<std::string>{"a", "b"});
  CHECK(arguments.value("--layers") == "");
  CHECK_FALSE(arguments.value("--lr"));
  CHECK(arguments.is_on("--no-deform"));
  CHECK_FALSE(arguments.is_on("--no-shuffle"));
}

TEST_CASE("the other files are made again from the state") {
  const Dataset data = toy_data();
  const Scratch scratch;
  finish(open_run(toy_recipe(), data, scratch / "whole"));
  fs::create_directory(scratch / "bare");
  fs::copy(scratch / "whole" / "state.safetensors", scratch / "bare");
  finish(open_run(toy_recipe(), data, scratch / "bare"));
  fs::remove(scratch / "whole" / "run.json");  // which tells how the run was started, as the state does not
  for (const fs::path& file : fs::directory_iterator(scratch / "whole")) {
    CHECK((read_file(scratch / "bare" / file.filename()) == read_file(file)));
  }
}

TEST_CASE("a folder takes one run at a time") {
  const Scratch scratch;
  {
    const RunFolder first(scratch / "run", false);
    CHECK_THROWS_WITH(RunFolder(scratch / "run", true), mentions("in use by another run"));
  }
  CHECK_NOTHROW(RunFolder(scratch / "run", true));
}

TEST_CASE("a folder is locked in the one way that NFS shares between machines") {
  const Scratch scratch;
  const RunFolder folder(scratch / "run", false);
  int writers = 0;
  for (const fs::path& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    // The link's permissions are the mode in which the file was opened.
    if (fs::equivalent(descriptor, scratch / "run/.lock", closed))
      writers += (fs::symlink_status(descriptor).permissions() & fs::perms::owner_write) != fs::perms::none;
  }
  CHECK(writers == 1);
  const int other = open((scratch / "run/.lock").c_str(), O_RDWR);
  REQUIRE(other >= 0);
  CHECK(flock(other, LOCK_SH | LOCK_NB) != 0);
  close(other);
}

TEST_CASE("numbered folders are new and stay inside their parent") {
  const Scratch scratch;
  CHECK(run_layout::make_numbered(scratch / "runs", "quick") == scratch / "runs" / "quick-1");
  CHECK(run_layout::make_numbered(scratch / "runs", "quick") == scratch / "runs" / "quick-2");
  CHECK(run_layout::make_numbered(scratch / "runs", "../up") == scratch / "runs" / "___up-1");
}

TEST_CASE("weights that are not finite never replace a checkpoint") {
  const Scratch scratch;
  fs::copy(first_version(), scratch / "run");
  const RunFolder folder(scratch / "run", true);
  Checkpoint checkpoint = Checkpoint::load(first_version() / "state.safetensors");
  checkpoint.backend.parameters.back() = NAN;
  CHECK_THROWS_AS(folder.save(checkpoint), Diverged);
  CHECK(
      (read_file(scratch / "run" / "state.safetensors") == read_file(first_version() / "state.safetensors")));
}

TEST_CASE("a state that does not fit its own recipe is refused") {
  const Scratch scratch;
  Checkpoint checkpoint = Checkpoint::load(first_version() / "state.safetensors");
  SECTION("weights") { checkpoint.backend.best.pop_back(); }
  SECTION("moments") { checkpoint.backend.moments.clear(); }
  SECTION("epochs") { checkpoint.identity.recipe.epochs = 1; }
  SECTION("position") { ++checkpoint.progress.position; }
  SECTION("metrics") { checkpoint.progress.history[0].train_errors = -1; }
  checkpoint.save(scratch / "state");
  CHECK_THROWS_WITH(Checkpoint::load(scratch / "state"), mentions("is not the state of a run"));
}

TEST_CASE("a state of a later version is refused as such") {
  const Scratch scratch;
  safetensors::save(scratch / "state", {}, {{"format_version", "5"}});
  CHECK_THROWS_WITH(Checkpoint::load(scratch / "state"), mentions("version"));
}

TEST_CASE("the files of format version 1 open and agree with each other") {
  const Checkpoint checkpoint = Checkpoint::load(first_version() / "state.safetensors");
  CHECK(checkpoint.progress.epochs() == 2);
  CHECK(checkpoint.progress.position == 600);
  CHECK(checkpoint.backend.steps == 30);
  CHECK(checkpoint.identity.recipe == toy_batch_recipe());
  CHECK(Recipe::load(first_version() / "recipe.json") == toy_batch_recipe());
  CHECK(weights_of(Model::load(first_version() / "best.safetensors")) == checkpoint.backend.best);
  CHECK(weights_of(Model::load(first_version() / "last.safetensors")) == checkpoint.backend.parameters);
  CHECK(read_file(first_version() / "metrics.csv") == metrics_csv(checkpoint.progress.history));
}

TEST_CASE("a state of format version 2 resumes only with its kernels") {
  const Dataset data = toy_data();
  const Scratch scratch;
  fs::create_directory(scratch / "run");
  fs::copy(fs::path(PERCEPTILE_FIXTURES) / "state-v2.safetensors", scratch / "run" / "state.safetensors");
  CHECK_THROWS_WITH(open_run(toy_batch_recipe(), data, scratch / "run"),
                    mentions("were 0123abcd, 89ef4567 and are now none"));
  Run run = open_run(toy_batch_recipe(), data, scratch / "run", {.kernel_digests = {"0123abcd", "89ef4567"}});
  CHECK(run.history().size() == 2);
  run.request_stop();
  run.fit();
  // A reader of version 1 would go on without them.
  CHECK_THROWS_WITH(safetensors::File(scratch / "run" / "state.safetensors", 1), mentions("use a newer one"));
}

TEST_CASE("a state of format version 3 resumes with its mean weights and its log") {
  const Dataset data = toy_data();
  const Scratch scratch;
  const fs::path state = scratch / "run" / "state.safetensors";
  fs::create_directory(scratch / "run");
  fs::copy(fs::path(PERCEPTILE_FIXTURES) / "state-v3.safetensors", state);
  Checkpoint saved = Checkpoint::load(state);
  CHECK(saved.identity.recipe == toy_averaged_recipe());
  CHECK(saved.backend.mean.size() == saved.backend.parameters.size());
  REQUIRE(saved.test_errors.size() == 3);

  CHECK_THROWS_WITH(open_run(toy_averaged_recipe(), data, scratch / "run"), mentions("--log-test"));
  finish(open_run(toy_averaged_recipe(), data, scratch / "run", {.log_test = true}));
  const Model model = Model::load(scratch / "run" / "best.safetensors");
  saved.test_errors.push_back(evaluate(model, data, Device::cpu(1)).errors);
  CHECK(Checkpoint::load(state).test_errors == saved.test_errors);
  CHECK_THROWS_WITH(safetensors::File(state, 2), mentions("use a newer one"));
  // The fixture also pins which samples a fold has, and so what this run trained on.
  CHECK(max_error(weights_of(model), weights_of(Trainer(toy_averaged_recipe(), Device::cpu(1)).fit(data))) <=
        1e-4);

  saved.save(state);
  CHECK_THROWS_WITH(Checkpoint::load(state), mentions("'test_errors' do not fit"));
  saved.test_errors.pop_back();
  saved.backend.mean.pop_back();
  saved.save(state);
  CHECK_THROWS_WITH(Checkpoint::load(state), mentions("'mean_weights' do not fit"));
}

TEST_CASE("a state of format version 4 resumes only with its groups") {
  Dataset data = toy_grouped_data();
  Recipe recipe = toy_batch_recipe();
  recipe.holdout = {.count = 230, .fold = 2};
  const Scratch scratch;
  const fs::path state = scratch / "run" / "state.safetensors";
  fs::create_directory(scratch / "run");
  fs::copy(fs::path(PERCEPTILE_FIXTURES) / "state-v4.safetensors", state);
  REQUIRE(Checkpoint::load(state).progress.position > 0);

  finish(open_run(recipe, data, scratch / "run"));
  const Model unbroken = Trainer(recipe, Device::cpu(1)).fit(data);
  CHECK(max_error(weights_of(Model::load(scratch / "run" / "best.safetensors")), weights_of(unbroken)) <=
        1e-4);
  // A reader of version 3 would go on with other samples.
  CHECK_THROWS_WITH(safetensors::File(state, 3), mentions("use a newer one"));
  data.train.groups[0] = data.train.groups[1];
  CHECK_THROWS_WITH(open_run(recipe, data, scratch / "run"), mentions("with other groups"));
}

TEST_CASE("a run of format version 1 resumes") {
  const Dataset data = toy_data();
  const Scratch scratch;
  fs::copy(first_version(), scratch / "old");
  finish(open_run(toy_batch_recipe(), data, scratch / "old"));
  finish(open_run(toy_batch_recipe(), data, scratch / "new"));
  // Not bit for bit: the first half ran on another machine.
  CHECK(max_error(weights_of(Model::load(scratch / "old" / "last.safetensors")),
                  weights_of(Model::load(scratch / "new" / "last.safetensors"))) <= 1e-4);
}

}  // namespace
}  // namespace perceptile::test
