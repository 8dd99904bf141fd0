#include "gemm/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "builtin.hpp"
#include "commands.hpp"
#include "device_data.hpp"
#include "elementwise/elementwise.hpp"
#include "host_timing.hpp"
#include "reference/random.hpp"
#include "testbed/timing/cublas.hpp"
#include "train/initial_net.hpp"

namespace perceptile::bench {
namespace {

using Bf16 = __nv_bfloat16;
using gemm::Layout;
using tile::Shape;

constexpr const char* layout_names[] = {"nt", "nn", "tn"};
/// Of the largest value. Each side rounds its result to 8 bits, and the peer's separate epilogue does so
/// twice.
constexpr double bf16_bound = 0x1p-5;
constexpr double fp32_product_bound = 1e-4;

double flops(Shape shape) { return 2.0 * shape.rows * shape.cols * shape.depth; }
int calls_for(Shape shape) { return std::clamp(static_cast<int>(4e11 / flops(shape)), 2, 40); }

template <typename T>
struct Operands {
  Operands(Layout order, Shape size, const cuda::Stream& stream)
      : layout(order),
        shape(size),
        a(layout == Layout::tn ? random_matrix<T>(shape.depth, shape.rows, 1, stream)
                               : random_matrix<T>(shape.rows, shape.depth, 1, stream)),
        b(random_matrix<T>(layout == Layout::nt ? shape.cols : shape.depth,
                           layout == Layout::nt ? shape.depth : shape.cols, 2, stream,
                           3 / std::sqrt(static_cast<float>(shape.depth)))),
        ours(random_matrix<T>(shape.rows, shape.cols, 3, stream)),
        theirs(random_matrix<T>(shape.rows, shape.cols, 4, stream)) {}

  /// c = a * b, into `ours` or `theirs`.
  [[nodiscard]] perceptile_gemm_args into(const cuda::Matrix<T>& c) const {
    return {.dims = {shape.rows, shape.depth, shape.cols, 0, static_cast<int>(layout)},
            .a = {a.data(), a.all().pitch},
            .b = {b.data(), b.all().pitch},
            .c = {c.data(), c.all().pitch},
            .alpha = 1,
            .beta = 0};
  }

  Layout layout;
  Shape shape;
  cuda::Matrix<T> a, b, ours, theirs;
};

/// What one side's epilogues read and write.
struct Layer {
  Layer(Shape shape, const Optimizer& optimizer, const cuda::Stream& stream)
      : bias(random_matrix<float>(1, shape.cols, 5, stream)),
        slope(random_matrix<Bf16>(shape.rows, shape.cols, 6, stream)),
        output(shape.rows, shape.cols, slope.all().pitch, stream),
        operands(shape.rows, shape.cols, round_up(shape.cols + 1, 64), stream),
        words(reference::PackedState{nullptr, shape.cols + 1, 2}.words(shape.rows), stream),
        state{words.data(), shape.cols + 1, reference::moment_count(optimizer)},
        step(std::array{reference::StepState{.constants =
                                                 reference::step_constants<float>(optimizer, 1e-3, 1000)}},
             stream) {}

  /// The weights, or the first moment if there is one: Adam's step hardly depends on the gradient's size, but
  /// that does.
  [[nodiscard]] cuda::Matrix<float> updated(const cuda::Stream& stream) const {
    const auto [data, rows, cols, pitch] = operands.all();
    cuda::Matrix<float> values(rows + 1, cols, std::max(rows, cols), stream);
    elementwise::unpack_layer({operands.all(), state, nullptr}, std::min(state.moments, 1), values.top(rows),
                              values.all().at(rows, 0), stream);
    return values;
  }

  template <Layout L, int Moments>
  [[nodiscard]] auto epilogue(const Recipe& recipe) const {
    if constexpr (L == Layout::nt) {
      return gemm::Forward<Bf16>{{}, bias.data(), recipe.activation, output.all(), slope.all(), {}};
    } else if constexpr (L == Layout::nn) {
      return gemm::Backward<Bf16>{{}, slope.all(), output.all()};
    } else {
      return gemm::PackedUpdate<Moments>{{}, operands.all(), state, -1, nullptr, step.data()};
    }
  }

  cuda::Matrix<float> bias;
  cuda::Matrix<Bf16> slope, output, operands;
  cuda::Buffer<std::uint16_t> words;
  reference::PackedState state;
  cuda::Buffer<reference::StepState> step;
};

struct Ratios {
  std::vector<double> values;

  void print(const char* what) const {
    fmt::print("{}: geometric mean {:.3f}x, lowest {:.2f}x, highest {:.2f}x over {} shapes\n", what,
               geometric_mean(values), std::ranges::min(values), std::ranges::max(values), values.size());
  }
};

struct Results {
  Ratios plain;
  Ratios fused;
  Ratios by_layout[3];  ///< of `fused`
  Ratios choices;
};

class Table {
 public:
  explicit Table(bool plans) : plans_(plans) {}

  [[nodiscard]] bool right() const { return right_; }

  void squares() {
    const Shape shape{4096, 4096, 4096};
    if (card_.path == gemm::Path::none) return;
    each_layout([&]<Layout L>() { plain<L>("bf16", card_, Operands<Bf16>(L, shape, stream_)); });
    if (card_.path == gemm::Path::wgmma) {
      gemm::Card older = card_;
      older.path = gemm::Path::mma;
      each_layout([&]<Layout L>() { plain<L>("mma.sync", older, Operands<Bf16>(L, shape, stream_)); });
    }
    each_layout([&]<Layout L>() { plain<L>("bf16", card_, Operands<Bf16>(L, {8192, 8192, 8192}, stream_)); });
  }

  void fp32() {
    const Shape shape{4096, 4096, 4096};
    each_layout([&]<Layout L>() {
      const Operands<float> in(L, shape, stream_);
      const perceptile_gemm_args args = in.into(in.ours);
      const testbed::Enqueue ours = [&] {
        check(static_cast<cudaError_t>(builtin::product.launch(&args, nullptr, stream_)), "multiply");
      };
      const auto timings = testbed::time_in_turns(
          stream_, {ours, blas_.fastest(in.into(in.theirs), PERCEPTILE_FP32, stream_, 1)}, 2);
      line("fp32", L, shape, timings,
           difference<float>(in.ours.all(), in.theirs.all(), stream_) <= fp32_product_bound);
    });
  }

  void layers() {
    results_ = {};
    for (const char* name : {"paper-4", "fast"}) {
      const Recipe recipe = Recipe::preset(name);
      const Network net = network_of(recipe, 10);
      for (const int rows : {128, 256, 1024, 2048}) {
        for (int index = 0; index < net.layers(); ++index)
          layer(name, recipe, rows, net.inputs(index), net.outputs(index), index > 0);
      }
    }
    summarise();
  }

  /// Layers that the cost model was not fitted to: batches of 1 to 16,384 and widths of 16 to 4,096,
  /// log-uniform.
  void drawn() {
    results_ = {};
    const Recipe recipe = Recipe::preset("fast");
    for (unsigned index = 0; index < 40; ++index) {
      const auto words = reference::draw(1, reference::Purpose::initial_weights, 0, index, 0);
      const auto size = [](std::uint32_t word, double min, double max) {
        return static_cast<int>(std::lround(min * std::pow(max / min, word * 0x1p-32)));
      };
      layer("drawn", recipe, size(words.x, 1, 16384), size(words.y, 16, 4096), size(words.z, 16, 4096), true);
    }
    summarise();
  }

 private:
  void layer(const char* kind, const Recipe& recipe, int rows, int inputs, int outputs, bool has_backward) {
    if (card_.path == gemm::Path::none)
      throw Error("the layers' products need a GPU of compute capability 8.0 or later");
    inputs = round_up(inputs, 8);
    outputs = round_up(outputs, 8);
    const Shape shapes[] = {{rows, outputs, inputs}, {rows, inputs, outputs}, {outputs, inputs, rows}};
    each_layout([&]<Layout L>() {
      if (L == Layout::nn && !has_backward) return;
      const Operands<Bf16> in(L, shapes[static_cast<int>(L)], stream_);
      results_.plain.values.push_back(plain<L>(kind, card_, in));
      if (in.shape.rows % 4 != 0) return;  // the peer's separate epilogue takes four rows at a time
      results_.fused.values.push_back(fused<L>(recipe, in));
      results_.by_layout[static_cast<int>(L)].values.push_back(results_.fused.values.back());
    });
  }

  void summarise() const {
    results_.plain.print("Plain products");
    results_.fused.print("With epilogues");
    results_.by_layout[0].print("  forward");
    results_.by_layout[1].print("  backward");
    results_.by_layout[2].print("  update");
    if (plans_) results_.choices.print("The chosen plan beside the fastest");
  }

  template <typename Body>
  static void each_layout(Body body) {
    body.template operator()<Layout::nt>();
    body.template operator()<Layout::nn>();
    body.template operator()<Layout::tn>();
  }

  double line(const char* kind, Layout layout, Shape shape, const std::vector<testbed::Summary>& timings,
              bool right) {
    const auto [ours, theirs] = std::pair(timings[0], timings[1]);
    fmt::print("{:9} {} {:5} {:5} {:5}  {:8.2f} +-{:2.0f}% {:6.1f}  {:8.2f} +-{:2.0f}% {:6.1f}  {:5.3f}x{}\n",
               kind, layout_names[static_cast<int>(layout)], shape.rows, shape.cols, shape.depth, ours.median,
               ours.spread(), flops(shape) / ours.median / 1e6, theirs.median, theirs.spread(),
               flops(shape) / theirs.median / 1e6, theirs.median / ours.median, right ? "" : "  WRONG");
    right_ = right_ && right;
    return theirs.median / ours.median;
  }

  template <typename Epilogue>
  void list_plans(const gemm::Card& card, const gemm::Product<Epilogue>& product) {
    const Shape shape = product.shape();
    if (!plans_ || flops(shape) > 2e11) return;
    const gemm::Work work = gemm::work_of<Epilogue>({&shape, 1});
    const std::vector<gemm::Plan> plans = gemm::candidates(card, work);
    std::vector<testbed::Enqueue> contenders;
    contenders.reserve(plans.size());
    for (const gemm::Plan& plan : plans)
      contenders.emplace_back([&, plan] { gemm::multiply(card, stream_, product, {.plan = plan}); });
    const std::vector<testbed::Summary> timings =
        testbed::time_in_turns(stream_, contenders, std::min(calls_for(shape), 20), 3);
    for (std::size_t i = 0; i < plans.size(); ++i) {
      fmt::print("    tile {:3} x {:3}  pair {}  split {}  {:8.2f} us  estimate {:8.2f}\n", plans[i].rows,
                 plans[i].cols, plans[i].pair, plans[i].split, timings[i].median,
                 gemm::estimate(card, work, plans[i]));
    }
    const auto chosen = std::ranges::find(plans, gemm::choose(card, work)) - plans.begin();
    results_.choices.values.push_back(std::ranges::min(timings, {}, &testbed::Summary::median).median /
                                      timings[chosen].median);
  }

  template <Layout L>
  double plain(const char* kind, const gemm::Card& card, const Operands<Bf16>& in) {
    const gemm::Product<gemm::Store<Bf16, L>> product{in.a.all(), in.b.all(), {{}, in.ours.all(), {}}};
    peer_ = blas_.fastest(in.into(in.theirs), PERCEPTILE_BF16, stream_, calls_for(in.shape));
    const auto timings = testbed::time_in_turns(
        stream_, {[&] { gemm::multiply(card, stream_, product); }, peer_}, calls_for(in.shape), 15);
    const double ratio = line(kind, L, in.shape, timings,
                              difference<Bf16>(in.ours.all(), in.theirs.all(), stream_) <= bf16_bound);
    list_plans(card, product);
    if (flops(in.shape) > 1e11) {
      // In short turns both sides run at one clock. In turns this long, the card's limit on power gives each
      // its own.
      constexpr double turn = 250'000;
      const auto sustained =
          testbed::time_in_turns(stream_, {[&] { gemm::multiply(card, stream_, product); }, peer_},
                                 static_cast<int>(turn / timings[1].median) + 1, 3);
      line("  sustain", L, in.shape, sustained,
           difference<Bf16>(in.ours.all(), in.theirs.all(), stream_) <= bf16_bound);
    }
    return ratio;
  }

  /// Follows `plain` on the same operands, and takes over its peer.
  template <Layout L>
  double fused(const Recipe& recipe, const Operands<Bf16>& in) {
    double ratio = 0;
    reference::with_moments(reference::moment_count(recipe.optimizer), [&](auto moments) {
      ratio = fused<L, L == Layout::tn ? moments() : 0>(recipe, in);
    });
    return ratio;
  }

  template <Layout L, int Moments>
  double fused(const Recipe& recipe, const Operands<Bf16>& in) {
    const Layer ours(in.shape, recipe.optimizer, stream_);
    const Layer theirs(in.shape, recipe.optimizer, stream_);
    const gemm::Product<decltype(ours.epilogue<L, Moments>(recipe))> product{
        in.a.all(), in.b.all(), ours.epilogue<L, Moments>(recipe), {}, L != Layout::tn};
    const testbed::Enqueue separate = [&] {
      peer_();
      apply_epilogue(theirs.epilogue<L, Moments>(recipe), in.theirs.all(), stream_);
    };
    const auto timings = testbed::time_in_turns(
        stream_, {[&] { gemm::multiply(card_, stream_, product); }, separate}, calls_for(in.shape));
    const double error = L == Layout::tn ? difference<float>(ours.updated(stream_).all(),
                                                             theirs.updated(stream_).all(), stream_)
                                         : difference<Bf16>(ours.output.all(), theirs.output.all(), stream_);
    const double ratio = line("  fused", L, in.shape, timings, error <= bf16_bound);
    list_plans(card_, product);
    return ratio;
  }

  bool plans_;
  bool right_ = true;
  Results results_;
  gemm::Card card_ = gemm::Card::current();
  cuda::Stream stream_;
  testbed::Cublas blas_{testbed::Cublas::at_its_best, stream_};
  testbed::Enqueue peer_;
};

}  // namespace

bool matrix_products(const GemmOptions& options) {
  fmt::print(
      "Back to back in a CUDA graph, so operands that fit are in L2. The peer is the best of cuBLAS and "
      "cuBLASLt.\n");
  fmt::print("              rows  cols depth   ours us        TFLOP/s  peer us        TFLOP/s  ratio\n");
  Table table(options.plans);
  if (const auto clusters = gemm::Card::current().clusters; options.plans) {
    fmt::print("Clusters of 1, 2, 4 and 8 at once: {}, {}, {}, {}\n", clusters[0], clusters[1], clusters[2],
               clusters[3]);
  }
  const auto wanted = [&](std::string_view part) { return options.only.empty() || options.only == part; };
  if (wanted("fp32")) table.fp32();
  if (wanted("squares")) table.squares();
  if (wanted("layers")) table.layers();
  if (wanted("drawn")) table.drawn();
  return table.right();
}

}  // namespace perceptile::bench
