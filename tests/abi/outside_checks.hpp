// What training with outside kernels must do on any device.
#pragma once

#include <span>
#include <vector>

#include "abi/wrapped.hpp"
#include "perceptile/perceptile.hpp"
#include "reference/fidelity.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

/// Two epochs on random images. No size is a multiple of four, and the last batch is short. On-line, a GPU
/// replays a graph twice and takes the other steps singly.
struct Lesson {
  static constexpr int layers = 3;

  Recipe recipe;
  Dataset data;

  explicit Lesson(int batch, const Optimizer& optimizer = {}, int count = 150) {
    recipe.layers = {21, 13};
    recipe.input = {.height = 9, .width = 7};
    recipe.initialization.kind = Initialization::Kind::fan_in;
    recipe.loss = batch == 1 ? Loss::squared_error : Loss::cross_entropy;
    recipe.label_smoothing = 0.1F;
    recipe.optimizer = optimizer;
    // So low that weights which were rounded to 16 bits would lose most of each step.
    recipe.rate = {.first = 4e-4 * std::sqrt(batch), .last = 2e-4 * std::sqrt(batch)};
    recipe.epochs = 2;
    recipe.batch = batch;
    recipe.engine = Engine::step;
    for (int k = 0; k < 10; ++k) data.class_names.push_back(std::to_string(k));
    const std::vector<std::int32_t> pixels = random_labels(std::size_t{110} * count, 256, 1);
    data.train = {10, 11, std::vector<std::uint8_t>(pixels.begin(), pixels.end()),
                  random_labels(count, 10, 2)};
  }

  /// Its epsilon keeps a gradient near zero from turning rounding into a whole step.
  static Optimizer adamw() {
    return {.kind = Optimizer::Kind::adamw, .epsilon = 1e-3F, .weight_decay = 0.1F};
  }

  [[nodiscard]] std::int64_t steps() const {
    return recipe.epochs * ceil_div<std::int64_t>(std::ssize(data.train.labels), recipe.batch);
  }

  [[nodiscard]] Model untrained(const Device& device) const {
    return Trainer(recipe, device, recipe.input.height * recipe.input.width, 10).model();
  }

  [[nodiscard]] Model trained(const Device& device) const {
    Trainer trainer(recipe, device);
    trainer.fit(data);
    return trainer.model();
  }
};

/// A lesson as the built-in kernels learn it.
struct Plain {
  Plain(const Platform& platform, Lesson taught)
      : device(platform.device),
        lesson(std::move(taught)),
        start(lesson.untrained(device)),
        end(lesson.trained(device)) {}

  /// The worst error in the change of any layer's weights or biases, so that a small part cannot hide.
  [[nodiscard]] double error_with(const std::vector<Kernel>& kernels) const {
    Device with = device;
    for (const Kernel& kernel : kernels) with = with.with_kernel(kernel);
    Lesson automatic = lesson;
    automatic.recipe.engine = Engine::automatic;
    const Model got = automatic.trained(with);

    const Network& net = start.network();
    const auto offset = [&](int i) { return i % 2 == 0 ? net.weight_offset(i / 2) : net.bias_offset(i / 2); };
    std::vector<double> errors;
    for (int part = 0; part < 2 * net.layers(); ++part) {
      const auto own = [&](const Model& model) {
        return model.parameters().subspan(offset(part), offset(part + 1) - offset(part));
      };
      errors.push_back(reference::change_error(own(start), own(got), own(end)));
    }
    return max_error(errors, std::vector<double>(errors.size()));
  }

  Device device;
  Lesson lesson;
  Model start;
  Model end;
};

/// In fp32 the floor is the rounding of a weight near 0.2 against a change near 0.001. A 16-bit type gets ten
/// times its rounding error.
inline double change_bound(int storage) {
  return storage == PERCEPTILE_FP32 ? 1e-3 : 10 * (storage == PERCEPTILE_FP16 ? 0x1p-11 : 0x1p-8);
}

inline std::int64_t expected_launches(const Lesson& lesson, int operation) {
  constexpr int n = Lesson::layers;
  constexpr int per_step[] = {n, n - 1, n, n - 1, n - 1, 1, 0, 3 * n - 1};
  return operation == PERCEPTILE_DEFORM ? lesson.recipe.epochs : per_step[operation] * lesson.steps();
}

/// The exact count of launches also shows that validation makes none.
inline void check_each_operation(const Plain& plain, const Platform& platform, int storage, int alignment) {
  for (int operation = 0; operation < abi::operation_count; ++operation) {
    CAPTURE(operation, storage, alignment, plain.lesson.recipe.batch, plain.lesson.recipe.optimizer.kind);
    const Kernel kernel = wrapped(platform, {operation, storage, alignment});
    CHECK(plain.error_with({kernel}) <= change_bound(storage));
    CHECK(kernel.launches() == expected_launches(plain.lesson, operation));
  }
}

inline void check_each_operation(const Platform& platform) {
  const int batch = GENERATE(1, 32);
  const Optimizer optimizer =
      GENERATE(Optimizer{}, Optimizer{.weight_decay = 0.5F}, Optimizer{.momentum = 0.5F}, Lesson::adamw());
  const Plain plain(platform, Lesson(batch, optimizer));
  check_each_operation(plain, platform, PERCEPTILE_FP32, 4);
  check_each_operation(plain, platform, PERCEPTILE_FP32, 128);
  check_each_operation(plain, platform, PERCEPTILE_FP16, 16);
  check_each_operation(plain, platform, PERCEPTILE_BF16, 2);
}

/// The layers' own kernels take the first layer or the last, and the GEMM the rest.
inline void check_all_together(const Platform& platform, const Lesson& lesson) {
  std::vector<Kernel> kernels;
  for (int operation = abi::operation_count - 1; operation >= 0; --operation) {
    Wrapping how{operation, operation % 2 == 0 ? PERCEPTILE_FP16 : PERCEPTILE_FP32, 1 << operation};
    if (operation <= PERCEPTILE_WEIGHT_UPDATE)
      how.supports = [](const perceptile_dims& dims) { return dims.outputs != 13; };
    kernels.push_back(wrapped(platform, how));
  }
  CHECK(Plain(platform, lesson).error_with(kernels) <= change_bound(PERCEPTILE_FP16));
  CHECK(kernels.front().launches() == 3 * lesson.steps());
  for (const Kernel& kernel : kernels) CHECK(kernel.launches() > 0);
}

inline void check_choice_of_kernel(const Platform& platform) {
  // On the CPU the short batch comes in a later slice of the epoch than the first.
  const Plain plain(platform, Lesson(32, {}, 600));
  const Kernel short_batch =
      wrapped(platform, {.supports = [](auto& dims) { return dims.rows == 600 % 32; }});
  const Kernel first_layer = wrapped(platform, {.supports = [](auto& dims) { return dims.inputs == 63; }});
  CHECK(plain.error_with({short_batch, first_layer}) <= change_bound(PERCEPTILE_FP32));
  CHECK(short_batch.launches() == Lesson::layers * plain.lesson.recipe.epochs);
  CHECK(first_layer.launches() == plain.lesson.steps() - plain.lesson.recipe.epochs);
}

inline void check_arguments(const Platform& platform) {
  Lesson lesson(8, {.weight_decay = 0.5F});
  lesson.recipe.rate = {.first = 0x1p-6, .last = 0x1p-6};
  for (const int storage : {PERCEPTILE_FP32, PERCEPTILE_BF16}) {
    const auto blend = [=](void* args) {
      const auto& update = *static_cast<perceptile_weight_update_args*>(args);
      const bool in_place = update.alpha == -0x1p-6F && update.beta == 1 - 0x1p-7F;
      return (storage == PERCEPTILE_FP32 ? in_place : update.alpha == 1 && update.beta == 0) ? 0 : 1;
    };
    const Kernel kernel =
        wrapped(platform, {.operation = PERCEPTILE_WEIGHT_UPDATE, .storage = storage, .before = blend});
    CHECK_NOTHROW(lesson.trained(platform.device.with_kernel(kernel)));
  }

  const Kernel identity_only =
      wrapped(platform, {.supports = [](auto& dims) { return dims.activation == PERCEPTILE_IDENTITY; }});
  const Kernel activation = wrapped(platform, {PERCEPTILE_ACTIVATION_FORWARD});
  CHECK(Plain(platform, lesson).error_with({identity_only, activation}) <= change_bound(PERCEPTILE_FP32));
  CHECK(identity_only.launches() == Lesson::layers * lesson.steps());
}

inline void check_wrong_kernels(const Platform& platform) {
  const Plain plain(platform, Lesson(GENERATE(1, 32)));
  for (int operation = 0; operation < abi::operation_count; ++operation) {
    CAPTURE(operation, plain.lesson.recipe.batch);
    const auto spoil = [=](void* args) {
      auto& dims = *static_cast<perceptile_dims*>(args);
      if (operation == PERCEPTILE_LINEAR_BACKWARD) {
        static_cast<perceptile_linear_backward_args*>(args)->weights.ld = 0;
      } else if (operation == PERCEPTILE_WEIGHT_UPDATE) {
        static_cast<perceptile_weight_update_args*>(args)->alpha /= 2;
      } else if (operation == PERCEPTILE_LOSS) {
        static_cast<perceptile_loss_args*>(args)->scale /= 2;
      } else if (operation == PERCEPTILE_DEFORM) {
        static_cast<perceptile_deform_args*>(args)->deformation.enabled = 0;
      } else if (operation == PERCEPTILE_GEMM) {
        static_cast<perceptile_gemm_args*>(args)->alpha /= 2;
      } else {
        dims.activation = PERCEPTILE_RELU;
      }
      return 0;
    };
    CHECK(plain.error_with({wrapped(platform, {.operation = operation, .before = spoil})}) >= 0.1);
  }
}

inline void check_idle_kernels(const Platform& platform) {
  const Lesson lesson(GENERATE(1, 32));
  const auto refuses = [&](const Device& device) {
    Trainer trainer(lesson.recipe, device);
    CHECK_THROWS_WITH(trainer.fit(lesson.data), mentions("'wrapped' would serve no call"));
    CHECK(max_error(trainer.model().parameters(), lesson.untrained(platform.device).parameters()) <= 0);
    CHECK(evaluate(trainer.model(), lesson.data, device).count == 150);
    for (const Kernel& kernel : device.kernels()) CHECK(kernel.launches() == 0);
  };
  for (int operation = 0; operation < abi::operation_count; ++operation) {
    CAPTURE(operation);
    refuses(platform.device.with_kernel(
        wrapped(platform, {.operation = operation, .supports = [](auto& dims) { return dims.rows == 64; }})));
  }
  refuses(platform.device.with_kernel(wrapped(platform, {})).with_kernel(wrapped(platform, {})));

  Trainer trainer(lesson.recipe, platform.device.with_kernel(wrapped(platform, {PERCEPTILE_DEFORM})), 5, 2);
  CHECK_THROWS_WITH(trainer.step(random_values(15, 1), random_labels(3, 2, 1), 0.1F), mentions("not images"));
}

inline void check_errors(const Platform& platform) {
  Lesson lesson(GENERATE(1, 32));
  for (int operation = 0; operation < abi::operation_count; ++operation) {
    const Kernel failing = wrapped(platform, {.operation = operation, .before = [](void*) { return 9; }});
    CHECK_THROWS_WITH(lesson.trained(platform.device.with_kernel(failing)),
                      mentions("'wrapped' failed to launch: error 9"));
  }

  const Kernel sound = wrapped(platform, {});
  perceptile_kernel greedy = sound.descriptor();
  greedy.workspace_bytes = [](const perceptile_dims* /*dims*/) { return std::int64_t{1} << 50; };
  CHECK_THROWS_WITH(lesson.trained(platform.device.with_kernel({greedy, sound.runs()})),
                    mentions("'wrapped' asks for a workspace") && mentions("memory"));
  greedy.workspace_bytes = [](const perceptile_dims* /*dims*/) { return std::int64_t{-1}; };
  CHECK_THROWS_WITH(lesson.trained(platform.device.with_kernel({greedy, sound.runs()})),
                    mentions("negative"));

  const Kernel foreign(sound.descriptor(),
                       platform.device.is_cuda() ? Kernel::Runs::on_host : Kernel::Runs::on_gpu);
  CHECK_THROWS_WITH(platform.device.with_kernel(foreign),
                    mentions("cannot train on " + platform.device.name()));

  const Device device = platform.device.with_kernel(sound);
  CHECK_NOTHROW(lesson.trained(device));  // the failures have left nothing behind
  lesson.recipe.batch = 1;
  for (const Engine engine : {Engine::resident, Engine::sweep, Engine::batch, Engine::fused}) {
    lesson.recipe.engine = engine;
    CHECK_THROWS_WITH(lesson.trained(device), mentions("cannot run outside kernels"));
  }
}

/// A GPU keeps its graph while the rate stays, and records another when it changes.
inline void check_steps_and_epochs(const Platform& platform) {
  const Lesson lesson(1);
  const std::vector<float> inputs = random_values(std::size_t{70} * 63, 3);
  const std::vector<std::int32_t> labels = random_labels(70, 10, 4);
  const auto teach = [&](const Device& device) {
    Trainer trainer(lesson.recipe, device, 63, 10);
    const auto rate = static_cast<float>(lesson.recipe.rate.first);
    trainer.step(inputs, labels, rate);
    const EpochStats stats = trainer.train_epoch(lesson.data);
    trainer.step(inputs, labels, rate / 2);
    return std::pair(trainer.model(), stats);
  };
  const Kernel forward = wrapped(platform, {.alignment = 128});
  const auto [want, plain_stats] = teach(platform.device);
  const auto [got, stats] = teach(platform.device.with_kernel(forward));
  CHECK(reference::change_error(lesson.untrained(platform.device).parameters(), got.parameters(),
                                want.parameters()) <= change_bound(PERCEPTILE_FP32));
  CHECK(std::abs(stats.train_loss - plain_stats.train_loss) <= 1e-5 * plain_stats.train_loss);
  CHECK(stats.train_errors == plain_stats.train_errors);
  CHECK(stats.engine == Engine::step);
  CHECK(forward.launches() == Lesson::layers * (70 + 150 + 70));
}

}  // namespace perceptile::test
