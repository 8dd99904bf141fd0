#include "engine/cuda/cuda_backend.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <optional>

#include "engine/cuda/batch_learner.hpp"
#include "engine/cuda/costs.hpp"
#include "engine/cuda/feed.hpp"
#include "engine/cuda/resident_learner.hpp"
#include "engine/cuda/step_learner.hpp"
#include "engine/cuda/sweep_learner.hpp"

namespace perceptile::cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Network& network, const Recipe& recipe, int device, const gemm::Card& card,
              const std::vector<Kernel>& kernels)
      : device_(device),
        training_{network, recipe, card},
        step_(training_),
        tallies_(elementwise::tally_parts, stream()) {
    training_.parameters = {network.parameter_count(), stream()};
    training_.moments = {network.parameter_count() * training_.moment_count(), stream()};
    best_ = {network.parameter_count(), stream()};
    if (kernels.empty()) {
      choose_engines();
    } else {
      learner_ = &outside_.emplace(training_, kernels);
    }
  }

  void restore(const BackendState& state) override {
    const DeviceScope scope(device_);
    training_.parameters.upload(state.parameters, stream());
    best_.upload(state.best.empty() ? state.parameters : state.best, stream());
    state.moments.empty() ? training_.moments.clear(stream())
                          : training_.moments.upload(state.moments, stream());
    training_.steps = state.steps;
    ++training_.version;
    mean_ = {state.mean.empty() ? 0 : best_.size(), stream()};
    mean_.upload(state.mean, stream());
    if (sweep_) sweep_->memory() = online::SweepMemory::restored(state.engine);
  }

  BackendState state() override {
    const DeviceScope scope(device_);
    BackendState state{training_.parameters.download(stream()),
                       best_.download(stream()),
                       training_.moments.download(stream()),
                       training_.steps,
                       {},
                       mean_.download(stream())};
    if (sweep_) state.engine = sweep_->memory().saved();
    return state;
  }

  std::vector<float> parameters(Weights which) override {
    const DeviceScope scope(device_);
    return weights(which).download(stream());
  }

  void keep_as_best() override {
    const DeviceScope scope(device_);
    copy<float>(best_.data(), training_.parameters.data(), best_.size(), stream());
  }

  void add_to_mean(int count) override {
    const DeviceScope scope(device_);
    if (mean_.size() == 0) mean_ = {best_.size(), stream()};
    elementwise::add_to_mean(training_.parameters.data(), count, mean_.data(),
                             static_cast<std::int64_t>(mean_.size()), stream());
  }

  void take_mean() override {
    const DeviceScope scope(device_);
    copy<float>(training_.parameters.data(), mean_.data(), mean_.size(), stream());
    ++training_.version;
    stream().wait();
    mean_ = {};
  }

  [[nodiscard]] Engine engine() const override { return sweep_leads() ? Engine::sweep : learner_->engine(); }

  std::unique_ptr<LoadedSplit> load(const Split& split, bool digits) override {
    const DeviceScope scope(device_);
    auto images =
        std::visit([&](const auto& pixels) { return upload(std::span(pixels), split.labels); }, split.pixels);
    images->height = split.height;
    images->width = split.width;
    images->digits = digits;
    return images;
  }

  PassTotals train(const LoadedSplit& split, int epoch, std::int64_t first, std::int64_t count,
                   std::span<const float> rates) override {
    const DeviceScope scope(device_);
    return pass(dynamic_cast<const DeviceImages&>(split), {training_.recipe.input, epoch}, first, count,
                rates);
  }

  PassTotals train_rows(std::span<const float> inputs, std::span<const std::int32_t> labels,
                        float rate) override {
    const DeviceScope scope(device_);
    const auto rows = upload(inputs, labels);
    rows->height = 1;
    rows->width = training_.network.inputs();
    return pass(*rows, {{.height = 1, .width = rows->width, .scale = 1, .offset = 0}}, 0, rows->count(),
                std::span(&rate, 1));
  }

  std::vector<float> scores(const LoadedSplit& split, Weights which, Accuracy accuracy) override {
    return all_scores(split, {training_.recipe.input}, which, accuracy);
  }

  std::vector<float> deformed_scores(const LoadedSplit& split, int epoch) override {
    return all_scores(split, {.grid = training_.recipe.input, .epoch = epoch, .alike = true},
                      Weights::current, Accuracy::exact);
  }

  std::optional<std::int64_t> errors(const LoadedSplit& split, Accuracy accuracy) override {
    const DeviceScope scope(device_);
    tallies_.clear(stream());
    score_chunks(dynamic_cast<const DeviceImages&>(split), {training_.recipe.input}, Weights::current,
                 accuracy, [&](std::int64_t /*first*/, const Samples& samples) {
                   elementwise::tally(training_.loss(), samples.scores, samples.labels, tallies_.data(),
                                      stream());
                 });
    const elementwise::Tally total = tally();
    return total.overflows == 0 ? std::optional(total.errors) : std::nullopt;
  }

 private:
  std::vector<float> all_scores(const LoadedSplit& split, const Treatment& treatment, Weights which,
                                Accuracy accuracy) {
    const DeviceScope scope(device_);
    const auto& images = dynamic_cast<const DeviceImages&>(split);
    const std::size_t classes = training_.network.classes();
    std::vector<float> result;
    score_chunks(images, treatment, which, accuracy, [&](std::int64_t first, const Samples& samples) {
      result.resize(images.count() * classes);  // while the GPU works
      copy<float>(&result[first * classes], samples.scores.data, samples.count() * classes, stream());
    });
    stream().wait();
    return result;
  }

  /// Calls `use(first, samples)` when the scores of the images from `first` on are under way.
  template <typename Use>
  void score_chunks(const DeviceImages& images, const Treatment& treatment, Weights which, Accuracy accuracy,
                    Use use) {
    Learner* leader = sweep_leads() ? sweep_.get() : learner_;
    Scorer* fast = accuracy == Accuracy::fast && which == Weights::current ? leader->scorer() : nullptr;
    Feed& source = feed(fast != nullptr ? leader->input_type() : PERCEPTILE_FP32);
    for (std::int64_t first = 0; first < images.count(); first += source.chunk()) {
      const int count = static_cast<int>(std::min<std::int64_t>(source.chunk(), images.count() - first));
      const Samples samples = source.next(images, treatment, first, count);
      fast != nullptr ? fast->score(samples) : step_.score(weights(which).data(), samples);
      use(first, samples);
    }
  }

  [[nodiscard]] elementwise::Tally tally() const {
    elementwise::Tally total{};
    for (const elementwise::Tally& part : tallies_.download(stream())) {
      total.loss += part.loss;
      total.errors += part.errors;
      total.overflows += part.overflows;
    }
    return total;
  }

  [[nodiscard]] const Stream& stream() const { return training_.stream; }
  [[nodiscard]] const Buffer<float>& weights(Weights which) const {
    return which == Weights::best ? best_ : training_.parameters;
  }
  [[nodiscard]] bool sweep_leads() const { return sweep_ && (learner_ == nullptr || sweep_->memory().ahead); }
  Feed& feed(perceptile_type type) { return feeds_.try_emplace(type, training_, type).first->second; }

  void choose_engines() {
    const Network& network = training_.network;
    const Recipe& recipe = training_.recipe;
    const gemm::Card& card = training_.card;
    const bool tensor_cores = card.path != gemm::Path::none;
    const bool decays = recipe.optimizer.weight_decay != 0;
    const auto plan = decays ? std::nullopt : online::ResidentPlan::of(network.widths, card);
    Engine engine = recipe.engine;
    if ((engine == Engine::sweep || engine == Engine::batch) && !tensor_cores) {
      throw Error("this engine needs a GPU of compute capability 8.0 or later; use auto");
    }
    if ((engine == Engine::sweep || engine == Engine::resident) && !recipe.online()) {
      throw Error("this engine trains only with plain SGD and a batch of 1; use auto");
    }
    if (engine == Engine::batch && recipe.precision == Precision::fp32)
      throw Error("the batch engine needs bf16 or fp16");
    if (engine == Engine::resident && decays)
      throw Error("the resident engine has no weight decay; use auto");
    if (engine == Engine::resident && !plan) {
      throw Error("the resident engine needs 1 to " + std::to_string(online::max_hidden_layers) +
                  " hidden layers whose activations fit in shared memory; use auto");
    }
    if (engine == Engine::automatic && recipe.online()) {
      const double by_step = step_cost(network, card);
      const double cost = plan ? std::min(resident_cost(*plan, card), by_step) : by_step;
      engine = cost < by_step ? Engine::resident : Engine::step;
      try {
        if (tensor_cores) sweep_ = std::make_unique<SweepLearner>(training_, cost);
      } catch (const Error&) {
        sweep_ = nullptr;  // its copies of the weights do not fit, and the other engine can do without
      }
    } else if (engine == Engine::automatic) {
      engine = tensor_cores && recipe.precision != Precision::fp32 ? Engine::batch : Engine::step;
    }

    if (engine == Engine::sweep) {
      sweep_ = std::make_unique<SweepLearner>(training_, std::numeric_limits<double>::infinity());
    } else if (engine == Engine::resident) {
      owned_ = std::make_unique<ResidentLearner>(training_, *plan, resident_launch_rows(*plan, card));
    } else if (engine == Engine::batch && recipe.precision == Precision::fp16) {
      owned_ = std::make_unique<BatchLearner<__half>>(training_);
    } else if (engine == Engine::batch) {
      owned_ = std::make_unique<BatchLearner<__nv_bfloat16>>(training_);
    }
    learner_ = engine == Engine::step ? &step_ : owned_.get();
  }

  template <typename Pixel>
  std::unique_ptr<DeviceImages> upload(std::span<const Pixel> pixels, std::span<const std::int32_t> labels) {
    auto images = std::make_unique<DeviceImages>();
    images->pixels = {std::as_bytes(pixels), stream()};
    images->labels = {labels, stream()};
    images->type = std::is_same_v<Pixel, float> ? PERCEPTILE_FP32 : PERCEPTILE_UINT8;
    return images;
  }

  /// `sweep` starts each pass, if only to find that it is still the slower. When it gives up, the other
  /// engine takes a turn. Each is twice as long as the last, since a young net soon suits `sweep` better.
  PassTotals pass(const DeviceImages& images, const Treatment& treatment, std::int64_t first,
                  std::int64_t count, std::span<const float> rates) {
    const bool worth_sweeping = sweep_ && (learner_ == nullptr || count >= online::first_block_length);
    Learner* learner = worth_sweeping ? sweep_.get() : learner_;
    if (outside_) outside_->expect(images.count());
    // The caller's own rows pass through the feed too, but they are not images to deform.
    abi::Launcher* deformer = outside_ && treatment.epoch ? &outside_->launcher() : nullptr;
    tallies_.clear(stream());
    std::int64_t turn = 4096;
    for (std::int64_t done = 0; done < count;) {
      const bool stands_in = worth_sweeping && learner != sweep_.get();
      Feed& source = feed(learner->input_type());
      const std::int64_t wanted = std::min(count - done, stands_in ? turn : count);
      const int asked = static_cast<int>(std::min<std::int64_t>(source.chunk(), wanted));
      const Samples samples = source.next(images, treatment, first + done, asked, deformer);
      const int trained =
          learner->train(samples, rates.size() == 1 ? rates : rates.subspan(done / training_.recipe.batch));
      elementwise::tally(training_.loss(), samples.scores.slice(0, trained), samples.labels, tallies_.data(),
                         stream());
      done += trained;
      if (trained < asked) learner = learner_;
      if (stands_in) {
        learner = sweep_.get();
        turn = 2 * std::int64_t{asked};
      }
      if (learner == nullptr) throw Diverged("training diverged: a single sample overflows fp16");
    }

    const elementwise::Tally total = tally();
    PassTotals totals{.loss = total.loss, .errors = total.errors};
    if (sweep_) {
      const SweepLearner::Counts counts = sweep_->take_counts();
      totals.swept_samples = counts.samples;
      totals.blocks = counts.blocks;
      totals.sweeps = counts.sweeps;
    }
    totals.engine =
        learner_ == nullptr || 2 * totals.swept_samples > count ? Engine::sweep : learner_->engine();
    return totals;
  }

  int device_;
  Training training_;
  Buffer<float> best_;
  Buffer<float> mean_;
  StepLearner step_;                    ///< also scores in fp32 for the others
  std::optional<StepLearner> outside_;  ///< trains with outside kernels, and never scores
  std::unique_ptr<Learner> owned_;
  Learner* learner_ = nullptr;  ///< none if `sweep` was asked for by name
  std::unique_ptr<SweepLearner> sweep_;
  std::map<perceptile_type, Feed> feeds_;
  Buffer<elementwise::Tally> tallies_;
};

}  // namespace

std::optional<LoadFailure> try_to_load(int index) {
  try {
    const DeviceScope scope(index);
    static_cast<void>(gemm::Card::current());
    return std::nullopt;
  } catch (const CudaError& error) {
    // Where a module did not load, the runtime may report only that its symbol is missing.
    constexpr std::array no_code{cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion,
                                 cudaErrorJitCompilerNotFound,    cudaErrorJitCompilationDisabled,
                                 cudaErrorInvalidDeviceFunction,  cudaErrorInvalidSymbol,
                                 cudaErrorSymbolNotFound};
    return LoadFailure{CUDART_VERSION, std::ranges::count(no_code, error.status) > 0,
                       cudaGetErrorString(error.status)};
  }
}

std::string card_name(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe itself");
  return properties.name;
}

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int index,
                                      const std::vector<Kernel>& kernels) {
  const DeviceScope scope(index);
  return make_backend(network, recipe, index, gemm::Card::current(), kernels);
}

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int index,
                                      const gemm::Card& card, const std::vector<Kernel>& kernels) {
  const DeviceScope scope(index);
  return std::make_unique<CudaBackend>(network, recipe, index, card, kernels);
}

}  // namespace perceptile::cuda
