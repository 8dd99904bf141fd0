#include "perceptile/model.hpp"

#include <algorithm>
#include <functional>

#include "model/safetensors.hpp"
#include "reference/backprop.hpp"
#include "support/activations.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"
#include "support/scratch.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

using test::mentions;
using test::Scratch;

Model small_model(Activation activation = Activation::silu) {
  const Network net{{6, 5, 4, 3}, activation, Loss::cross_entropy};
  return {net,
          test::random_values(net.parameter_count(), 1),
          {2, 3, 3.4F, -0.425F},
          {"a", "\u00df", "\"c\""},
          R"({"seed":7})"};
}

bool same(const Model& a, const Model& b) {
  return a.network() == b.network() && std::ranges::equal(a.parameters(), b.parameters()) &&
         a.input() == b.input() && a.class_names() == b.class_names() && a.recipe_json() == b.recipe_json();
}

TEST_CASE("a saved model loads as it was and saves to the same bytes") {
  const Scratch scratch;
  const Model model = small_model(test::any_activation(Activation::scaled_tanh));
  model.save(scratch / "first");
  const Model loaded = Model::load(scratch / "first");
  CHECK(same(loaded, model));
  loaded.save(scratch / "second");
  CHECK(read_file(scratch / "first") == read_file(scratch / "second"));
}

// Python's safetensors wrote this file, with the checksum of docs/reference/formats.md. It must always load.
TEST_CASE("a model of format version 1 loads and predicts") {
  const Model model = Model::load(PERCEPTILE_V1_MODEL);
  const Model expected({{2, 3, 2}, Activation::relu, Loss::cross_entropy},
                       {1, 2, -3, 4, 0.5, -0.5, 0.25, -1, 0, 1, 0, -1, 2, 1, 1, 0.5, -0.5}, {1, 2, 2, -1},
                       {"no", "yes"}, R"({"name":"fixture"})");
  CHECK(same(model, expected));
  const std::vector<float> inputs{1, 1, -1, -1};
  CHECK(model.scores(inputs) == std::vector<float>{3.75, 6, 0.5, -0.5});
  CHECK(model.predict(inputs) == std::vector<std::int32_t>{1, 0});
}

TEST_CASE("a model of format version 2 loads and standardises") {
  const Model model = Model::load(PERCEPTILE_V2_MODEL);
  CHECK(model.features() == std::vector<Feature>{{"mass", 10, 4}, {"age", -1, 0.5}});
  const std::vector<float> inputs = model.inputs_for({1, 2, std::vector{14.0F, -0.5F}, {}, {"mass", "age"}});
  CHECK(model.scores(inputs) == std::vector<float>{3.75, 6});
}

TEST_CASE("a model of format version 3 loads and prepares its images") {
  const Model model = Model::load(PERCEPTILE_V3_MODEL);
  CHECK((model.input() == InputMapping{4, 4, 1, 0, 1, true, 1}));
  // A diagonal becomes upright, in the middle of the three columns that are not padding.
  const std::vector<float> want{0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0};
  CHECK(model.inputs_for({3, 3, std::vector<float>{1, 0, 0, 0, 1, 0, 0, 0, 1}, {}}) == want);
  CHECK(model.inputs_for({3, 3, std::vector<std::uint8_t>{0, 0, 255, 0, 255, 0, 255, 0, 0}, {}}) == want);
  CHECK(model.inputs_for({3, 3, std::vector<float>(9), {}}) == std::vector<float>(16));

  const Scratch scratch;
  model.save(scratch / "model");
  CHECK((read_file(scratch / "model") == read_file(PERCEPTILE_V3_MODEL)));
  CHECK_THROWS_WITH(safetensors::File(scratch / "model", 2), mentions("use a newer one"));
}

TEST_CASE("a model of format version 4 loads and resizes with the cubic") {
  const Model model = Model::load(PERCEPTILE_V4_MODEL);
  CHECK((model.input() ==
         InputMapping{
             .height = 1, .width = 2, .scale = 1, .offset = 0, .interpolation = Interpolation::bicubic}));
  // Halfway between two pixels the weights are -3, 19, 19 and -3 in 32, and the sum is cut to 0 and 1.
  CHECK(model.inputs_for({1, 4, std::vector<float>{0, 1, 0.5, 0, 1, 1, 0, 0}, {}}) ==
        std::vector<float>{17.5F / 32, 6.5F / 32, 1, 0});

  const Scratch scratch;
  model.save(scratch / "model");
  CHECK((read_file(scratch / "model") == read_file(PERCEPTILE_V4_MODEL)));
  CHECK_THROWS_WITH(safetensors::File(scratch / "model", 3), mentions("use a newer one"));
}

TEST_CASE("a model prepares its images with its own interpolation") {
  const InputMapping input{.height = 2,
                           .width = 3,
                           .scale = 1,
                           .offset = 0,
                           .padding = 1,
                           .interpolation = Interpolation::bicubic};
  const Scratch scratch;
  Model({{6, 1}}, std::vector<float>(7), input, {"a"}).save(scratch / "model");
  CHECK(Model::load(scratch / "model").inputs_for({1, 4, std::vector<float>{0, 1, 0.5, 0}, {}}) ==
        std::vector<float>{17.5F / 32, 6.5F / 32, 0, 0, 0, 0});
}

TEST_CASE("a model keeps its framing") {
  const Scratch scratch;
  Model model = Model::load(PERCEPTILE_V1_MODEL);
  CHECK(!model.framing());
  const Framing framing{Framing::Kind::object, 16, 12, 0.9F, 0.1F, {0.4F, 0.55F}};
  model.set_framing(framing);
  model.save(scratch / "model");
  CHECK((Model::load(scratch / "model").framing() == framing));
  CHECK(safetensors::File(scratch / "model", 1).metadata().contains("framing"));
  CHECK_THROWS_WITH(model.set_framing(Framing{.extent = 0}), mentions("extent"));
  CHECK_THROWS_WITH(Model::load(PERCEPTILE_V2_MODEL).set_framing(framing), mentions("has no framing"));
}

TEST_CASE("scores match the reference in double for any number of rows") {
  const Model model = small_model(test::any_activation(Activation::scaled_tanh));
  const std::size_t rows = GENERATE(1, 15, 16, 17, 40);
  const std::vector<float> inputs = test::random_values(rows * 6, 2);
  const auto pass = reference::propagate<double>(model.network(), test::widened(model.parameters()),
                                                 test::widened(inputs), test::random_labels(rows, 3, 3), 0);
  CHECK(test::max_error(model.scores(inputs), pass.z.back()) <= 1e-5);
}

TEST_CASE("a model refuses sizes that disagree") {
  const Network net{{4, 2}};
  const std::vector<float> parameters(10);
  CHECK_THROWS_WITH(Model({{4}}, {}, {2, 2}, {}), mentions("at least one layer"));
  CHECK_THROWS_WITH(Model({{4, 0, 2}}, {0, 0}, {2, 2}, {"a", "b"}), mentions("at least one unit"));
  CHECK_THROWS_WITH(Model(net, {1}, {2, 2}, {"a", "b"}), mentions("needs 10 parameters"));
  CHECK_THROWS_WITH(Model(net, parameters, {3, 2}, {"a", "b"}), mentions("needs 4 pixels"));
  CHECK_THROWS_WITH(Model(net, parameters, {2, 2}, {"a"}), mentions("needs 2 class names"));
  CHECK_THROWS_WITH(Model(net, parameters, {2, 2}, {"a", "b"}).scores(parameters),
                    mentions("not whole rows of 4"));
}

TEST_CASE("a model of plain features remembers how to standardise them") {
  const Scratch scratch;
  const std::vector<Feature> features{{"mass", 0.1F, 3e-7F}, {"age", -5, 2}};
  Model({{2, 1}}, {1, 2, 3}, {1, 2, 1, 0}, {"a"}, {}, features).save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  CHECK(model.features() == features);
  CHECK(model.inputs_for({1, 2, std::vector{1.0F, 0.1F}, {}, {"age", "mass"}}) == std::vector<float>{0, 3});
  CHECK_THROWS_WITH(model.inputs_for({1, 2, std::vector<float>(2), {}}), mentions("takes plain features"));
  CHECK_THROWS_WITH(Model({{1, 1}}, {1, 2}, {1, 1, 1, 0}, {"a"}, {}, {{"", 0, 0}}),
                    mentions("positive deviation"));
  // A reader of version 1 would feed it the raw values.
  CHECK_THROWS_WITH(safetensors::File(scratch / "model", 1), mentions("use a newer one"));
}

TEST_CASE("a model that could not be loaded again is not saved") {
  const Scratch scratch;
  CHECK_THROWS_WITH(Model({{1, 1}}, {std::nanf(""), 0}, {1, 1}, {"a"}).save(scratch / "m"),
                    mentions("not finite"));
  CHECK_THROWS_WITH(Model({{1, 1}}, {0, 0}, {1, 1}, {"\xFF"}).save(scratch / "m"), mentions("not UTF-8"));
  CHECK(scratch.file_count() == 0);
}

TEST_CASE("no flipped bit and no cut turns a model into another") {
  Scratch scratch;
  const Model model = small_model();
  model.save(scratch / "model");
  const std::string intact = read_file(scratch / "model");
  for (std::size_t at = 0; at < intact.size(); ++at) {
    INFO("byte " << at);
    CHECK_THROWS_AS(Model::load(scratch.write("cut", intact.substr(0, at))), Error);
    std::string flipped = intact;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
    // Damage to the checksum's own key leaves a valid file with no checksum.
    if (const std::size_t key = intact.find("crc32"); at >= key && at < key + 5) continue;
    CHECK_THROWS_AS(Model::load(scratch.write("flipped", flipped)), Error);
  }
}

TEST_CASE("a safetensors file that is not a model is refused with the cause") {
  const Scratch scratch;
  const safetensors::File valid(PERCEPTILE_V1_MODEL);
  const auto load_after =
      [&](const std::function<void(safetensors::Tensors&, safetensors::Metadata&)>& edit) {
        safetensors::Tensors tensors = valid.tensors();
        safetensors::Metadata metadata = valid.metadata();
        edit(tensors, metadata);
        safetensors::save(scratch / "edited", tensors, metadata);
        return Model::load(scratch / "edited");
      };
  const auto with_tensor = [&](const std::string& name, const safetensors::Tensor& tensor) {
    return load_after([&](auto& tensors, auto&) { tensors[name] = tensor; });
  };
  const auto with_entry = [&](const std::string& key, const std::string& value) {
    return load_after([&](auto&, auto& metadata) { metadata[key] = value; });
  };
  using safetensors::view;

  CHECK_THROWS_WITH(load_after([](auto& tensors, auto&) { tensors.clear(); }),
                    mentions("not a Perceptile model"));
  CHECK_THROWS_WITH(load_after([](auto&, auto& metadata) { metadata.erase("loss"); }), mentions("no 'loss'"));
  CHECK_THROWS_WITH(with_tensor("layers.1.weight", view(std::vector<float>(8), {2, 4})),
                    mentions("do not fit"));
  CHECK_THROWS_WITH(with_tensor("layers.1.bias", view(std::vector<float>(3))), mentions("do not fit"));
  CHECK_THROWS_WITH(with_tensor("layers.1.bias", view(std::vector<double>(2))), mentions("is F64, not F32"));
  CHECK_THROWS_WITH(with_tensor("layers.1.bias", view(std::vector{0.0F, HUGE_VALF})), mentions("not finite"));
  CHECK_THROWS_WITH(with_tensor("layers.3.bias", view(std::vector<float>(2))),
                    mentions("tensors other than"));
  CHECK_THROWS_WITH(with_entry("format_version", "5"), mentions("format_version is 5"));
  CHECK_THROWS_WITH(with_entry("activation", "mish"),
                    mentions("unknown activation 'mish' (choose from scaled-tanh"));
  CHECK_THROWS_WITH(with_entry("input", "[]"), mentions("no number 'height'"));
  CHECK_THROWS_WITH(with_entry("input", R"({"height":1e30,"width":1,"scale":1,"offset":0})"),
                    mentions("not a positive whole number"));
  const auto with_input = [&](const std::string& more) {
    return with_entry("input", R"({"height":1,"width":2,"scale":1,"offset":0,)" + more + "}");
  };
  CHECK_THROWS_WITH(with_input(R"("deskew":1)"), mentions("deskew is not true or false"));
  CHECK_THROWS_WITH(with_input(R"("interpolation":3)"), mentions("interpolation is not a name"));
  CHECK_THROWS_WITH(with_input(R"("interpolation":"nearest")"),
                    mentions("unknown interpolation 'nearest' (choose from bilinear, bicubic)"));
  CHECK_THROWS_WITH(with_input(R"("padding":-1)"), mentions("padding is not a positive whole number"));
  CHECK_THROWS_WITH(with_input(R"("ink_width":3)"), mentions("'input.ink_width' must be from 0 to 2"));
  const auto with_framing = [&](const std::string& size) {
    return with_entry("framing",
                      R"({"kind":"plain","extent":1,"stroke":0.25,"centre":[0.5,0.75],)" + size + "}");
  };
  CHECK((with_framing(R"("height":3,"width":2)").framing() ==
         Framing{Framing::Kind::plain, 3, 2, 1, 0.25F, {0.5F, 0.75F}}));
  CHECK_THROWS_WITH(with_framing(R"("height":3)"), mentions("'framing' cannot be read"));
  CHECK_THROWS_WITH(with_framing(R"("height":3,"width":4294967298)"),
                    mentions("not a positive whole number"));
  CHECK_THROWS_WITH(with_framing(R"("height":3,"width":20000)"), mentions("from 1 to 16384"));
  CHECK_THROWS_WITH(with_entry("features", R"([{"name": "a"}])"), mentions("names, means and deviations"));
  CHECK_THROWS_WITH(with_entry("class_names", "[1, 2]"), mentions("not a list of strings"));
  CHECK_THROWS_WITH(with_entry("class_names", R"(["one"])"), mentions("needs 2 class names"));
}

TEST_CASE("a stored model knows what it takes and refuses the other kind") {
  const Model of_images = Model::load(PERCEPTILE_V1_MODEL);
  const Model of_table = Model::load(PERCEPTILE_V2_MODEL);
  CHECK(of_images.input_kind() == InputKind::images);
  CHECK(of_table.input_kind() == InputKind::table);
  Split split{.height = 1, .width = 2, .pixels = std::vector<float>{0, 1}, .labels = {0}};
  CHECK_THROWS_AS(of_table.inputs_for(split), InputMismatch);
  split.feature_names = {"a", "b"};
  CHECK_THROWS_AS(of_images.inputs_for(split), InputMismatch);
  CHECK_THROWS_WITH(of_images.inputs_for(split), mentions("takes pictures") && !mentions("--"));
}

}  // namespace
}  // namespace perceptile
