#include "engine/cuda/sweep_net.hpp"

#include <algorithm>
#include <functional>

#include "reference/activation.hpp"

namespace perceptile::cuda {
namespace {

constexpr float fp16_epsilon = 0x1p-10F;

}  // namespace

SweepNet::SweepNet(const Context& context)
    : context_(context),
      net_(context, !reference::output_gives_slope(context.network.activation)),
      last_(net_.layers() - 1),
      state_(1, context.stream),
      block_(longest, context.network.inputs(), pitch_for(context.network.inputs()), context.stream),
      scores_(longest, context.network.classes(), context.network.classes(), context.stream),
      solve_workspace_(online::solve_workspace_bytes(longest, context.network.classes()), context.stream),
      output_gram_(longest, longest, longest, context.stream),
      hidden_gram_(longest, longest, longest, context.stream) {
  net_.reserve(longest);  // so that a lack of memory shows now
  for (int layer = 0; layer <= last_; ++layer) {
    input_grams_.emplace_back(longest, longest, longest, context.stream);
    if (layer > 0) delta_grams_.emplace_back(longest, longest, longest, context.stream);
  }
}

void SweepNet::enqueue_sweep(int length) {
  net_.bind(block_.top(length), scores_.top(length));
  online::begin_sweep(state(), block_.top(length), context_.stream);
  for (int layer = 0; layer < last_; ++layer) net_.launch(corrected(layer, hidden_layer(layer)));
  enqueue_solve();
  enqueue_grams();
  for (int layer = last_; layer > 0; --layer) enqueue_backward(layer);
  enqueue_commit();
}

void SweepNet::score(const Batch& batch) {
  constexpr std::int64_t rows_at_once = TensorNet<__half>::min_rows;
  for (std::int64_t first = 0; first < batch.rows; first += rows_at_once) {
    const Batch rows = batch.slice(first, std::min(rows_at_once, batch.rows - first));
    net_.bind(inputs_of<__half>(rows), scores_of(rows));
    for (int layer = 0; layer < last_; ++layer) net_.launch(hidden_layer(layer));
    net_.launch(output_layer());
  }
}

template <typename Epilogue>
gemm::Product<Epilogue> SweepNet::forward(int layer, const Epilogue& epilogue) const {
  const Global<const __half> weights = net_.layer(layer).rounded.all();
  return {.a = net_.input(layer).with_cols(weights.cols),
          .b = weights,
          .epilogue = epilogue,
          .b_is_settled = layer > 0};
}

gemm::Product<gemm::HiddenOutputs> SweepNet::hidden_layer(int index) const {
  const auto& layer = net_.layer(index);
  return forward<gemm::HiddenOutputs>(index, {{},
                                              layer.bias.data(),
                                              context_.network.activation,
                                              layer.output.all(),
                                              layer.slope.all(),
                                              {0},
                                              context_.network.outputs(index)});
}

gemm::Product<gemm::ScoresOrGram> SweepNet::output_layer() const {
  return forward<gemm::ScoresOrGram>(last_, {{}, {}, net_.layer(last_).bias.data(), net_.scores()});
}

Global<const __half> SweepNet::saved(int hidden_layer) const {
  const auto& layer = net_.layer(hidden_layer);
  return reference::output_gives_slope(context_.network.activation) ? layer.output.all() : layer.slope.all();
}

template <typename Epilogue>
gemm::Product<Epilogue> SweepNet::corrected(int layer, gemm::Product<Epilogue> product) const {
  product.epilogue.log_keep = log_keep();
  // Unlike `current.number`, this gate is not written by the launch just before the first layer's.
  product.correction = {
      square(input_grams_[layer]), net_.delta(layer), {&state()->progress.walk.block_sweeps}};
  return product;
}

gemm::Factor SweepNet::log_keep() const {
  return {0, context_.recipe.optimizer.weight_decay != 0 ? &state()->job.decay.log_keep : nullptr};
}

Global<__half> SweepNet::square(const Matrix<__half>& storage) const {
  const int length = net_.input(0).rows;
  return storage.top(length).with_cols(length);
}

SweepNet::Gram SweepNet::gram_of(Global<const __half> rows, const Matrix<__half>& storage,
                                 const int* gate) const {
  return {.a = rows,
          .b = rows,
          .epilogue = {{}, square(storage), {.on_device = &state()->job.factor}},
          .gate = {gate}};
}

void SweepNet::enqueue_solve() const {
  std::vector products{corrected(last_, output_layer())};
  const auto add = [&](Gram gram, bool packed) {
    gram.epilogue.packed = packed;
    products.push_back({gram.a, gram.b, {{}, gram.epilogue, nullptr, {}}});
  };
  if (last_ > 0) add(gram_of(net_.input(last_ - 1), hidden_gram_), true);
  add(gram_of(net_.input(last_), output_gram_), true);
  if (last_ > 0)
    add(gram_of(net_.delta(last_), delta_grams_.back()), false);  // before the solve replaces them
  net_.launch(products);
  online::solve_output_layer(context_.card,
                             {.state = state(),
                              .loss = context_.loss(),
                              .rule = online::StopRule::of(context_.network, context_.recipe, fp16_epsilon),
                              .delta_scale = delta_scale,
                              .scores = products[0].epilogue.scores,
                              .inputs = products[0].a,
                              .weights = products[0].b,
                              .activation = context_.network.activation,
                              .saved = last_ > 0 ? saved(last_ - 1) : Global<const __half>{},
                              .output_gram = output_gram_.all(),
                              .hidden_gram = hidden_gram_.all(),
                              .delta = net_.delta(last_),
                              .workspace = solve_workspace_.data()},
                             context_.stream);
}

// The `low` terms use the Gram matrices of the sweep before, which leaves the fixed point as it is. So these
// are of this sweep's inputs, for the next forward pass, and of the last sweep's deltas, for this backward
// pass.
void SweepNet::enqueue_grams() const {
  const online::CurrentSweep* sweep = &state()->current;
  std::vector<Gram> grams;
  for (int layer = 0; layer <= last_; ++layer)
    grams.push_back(
        gram_of(net_.input(layer), input_grams_[layer], layer == 0 ? &sweep->is_first : &sweep->input_grams));
  for (int layer = 1; layer < last_; ++layer)
    grams.push_back(gram_of(net_.delta(layer), delta_grams_[layer - 1], &sweep->number));
  // Either kind may be all that is made, so each is sorted apart.
  const auto depth = [](const Gram& gram) { return gram.a.cols; };
  std::ranges::stable_sort(std::span(grams).first(net_.layers()), std::greater{}, depth);
  std::ranges::stable_sort(std::span(grams).subspan(net_.layers()), std::less{}, depth);
  net_.launch(grams, {.beside = online::solve_blocks(grams[0].a.rows, context_.network.classes())});
}

void SweepNet::enqueue_backward(int layer) const {
  const Global<const __half> weights = net_.layer(layer).rounded.all();
  const Global<const __half> inputs = net_.input(layer).with_cols(weights.cols);
  net_.launch(gemm::Product<gemm::HiddenDeltas>{
      .a = net_.delta(layer),
      .b = weights,
      .epilogue = {{},
                   context_.network.activation,
                   saved(layer - 1),
                   net_.delta(layer - 1),
                   log_keep(),
                   &state()->progress.commit},
      .correction = {square(delta_grams_[layer - 1]), inputs, {&state()->current.number}},
      .b_is_settled = true});
}

void SweepNet::enqueue_commit() const {
  const online::WalkProgress* progress = &state()->progress;
  std::vector<gemm::Product<gemm::Commit>> products;
  for (int index = 0; index <= last_; ++index) {
    const auto& layer = net_.layer(index);
    const int bias_col = layer.rounded.all().cols;
    products.push_back({.a = net_.delta(index),
                        .b = net_.input(index),
                        .epilogue = {{},
                                     layer.state[0].all(),
                                     layer.rounded.all(),
                                     bias_col,
                                     layer.bias.data(),
                                     {.on_device = &progress->commit_factor},
                                     {.on_device = &progress->commit_lost}},
                        .gate = {&progress->commit}});
  }
  net_.launch(products);
}

}  // namespace perceptile::cuda
