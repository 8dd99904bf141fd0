// From stored images to a net's inputs: one bilinear or bicubic look-up in the stored image for each input.
// The formulas and the random draws come from reference/deform.hpp, so this file only shares out the work.
//
// A block owns one image at a time, and keeps its planes in the workspace. To go faster, move the planes and
// the image to shared memory when they fit, and work out the stroke and the Gaussian's taps once for each
// image.
#include <cuda_runtime.h>

#include <cstdint>

#include "perceptile/kernel_abi.h"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"
#include "reference/random.hpp"

namespace {

namespace reference = perceptile::reference;
using reference::Image;
using std::int64_t;

constexpr int threads = 256;  // tune: 32 64 128 256 512
constexpr int64_t max_blocks = 1024;
constexpr int planes_per_block = 3;

// Sets each pixel of `plane` to pixel(y, x), and waits until the whole block may read them.
template <typename Pixel>
__device__ Image<float> fill(const perceptile::InputMapping& grid, float* plane, Pixel pixel) {
  for (int i = static_cast<int>(threadIdx.x); i < grid.height * grid.width; i += threads)
    plane[i] = pixel(i / grid.width, i % grid.width);
  __syncthreads();
  return {plane, grid.height, grid.width};
}

// Pixel (y, x) after a Gaussian blur in the direction (down, across).
__device__ float blurred(const Image<float>& image, float sigma, int y, int x, int down, int across) {
  float sum = 0;
  float total = 0;
  for (int offset = -reference::blur_radius; offset <= reference::blur_radius; ++offset) {
    const float tap = reference::gaussian(sigma, offset);
    sum += tap * image.at(y + down * offset, x + across * offset);
    total += tap;
  }
  return sum / total;
}

// One axis (0 for x, 1 for y) of the smoothed noise, left in `plane`.
__device__ Image<float> elastic_field(const perceptile::InputMapping& grid, reference::DrawKey key,
                                      float sigma, int axis, float* plane, float* scratch) {
  const Image<float> noise = fill(grid, plane, [&](int y, int x) {
    const int i = y * grid.width + x;
    const reference::RandomWords words = reference::draw_noise(key, i / 2);
    const std::uint32_t word_x = i % 2 == 0 ? words.x : words.z;
    const std::uint32_t word_y = i % 2 == 0 ? words.y : words.w;
    return reference::signed_uniform(axis == 0 ? word_x : word_y);
  });
  const Image<float> half =
      fill(grid, scratch, [&](int y, int x) { return blurred(noise, sigma, y, x, 0, 1); });
  return fill(grid, plane, [&](int y, int x) { return blurred(half, sigma, y, x, 1, 0); });
}

template <typename Pixel>
__global__ void deform(const perceptile_deform_args args, const perceptile::InputMapping grid,
                       const perceptile::Deformation limits, float* workspace) {
  const int64_t pixels = args.dims.outputs;
  float* planes = workspace + pixels * planes_per_block * blockIdx.x;
  for (int64_t row = blockIdx.x; row < args.dims.rows; row += gridDim.x) {
    auto sample = static_cast<std::uint32_t>(args.first + row);
    if (args.shuffle != 0) sample = reference::shuffled(args.seed, args.epoch, args.count, sample);
    const std::int32_t label = args.labels[sample];
    if (threadIdx.x == 0) args.output_labels[row] = label;

    const Image<Pixel> image{static_cast<const Pixel*>(args.images) + sample * args.dims.inputs,
                             static_cast<int>(args.height), static_cast<int>(args.width)};
    float* output = static_cast<float*>(args.output.data) + row * args.output.ld;
    if (!limits.enabled) {
      fill(grid, output, [&](int y, int x) { return reference::plain_pixel(image, grid, y, x); });
      continue;
    }
    const reference::DrawKey key{args.seed, static_cast<std::uint32_t>(args.epoch), sample};
    const reference::Warp warp =
        reference::draw_warp(limits, key, args.digits != 0 && reference::has_narrow_angle(label));
    const reference::StrokedImage<Pixel> stroked{image, warp.stroke};
    const Image<float> field_x = elastic_field(grid, key, warp.sigma, 0, planes + pixels, planes);
    const Image<float> field_y = elastic_field(grid, key, warp.sigma, 1, planes + 2 * pixels, planes);
    fill(grid, output, [&](int y, int x) {
      return reference::warped_pixel(stroked, grid, warp, y, x, {field_y.at(y, x), field_x.at(y, x)});
    });
  }
}

unsigned blocks(const perceptile_dims& dims) {
  return static_cast<unsigned>(dims.rows < max_blocks ? dims.rows : max_blocks);
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* dims) {
  return dims->outputs * planes_per_block * blocks(*dims) * int64_t{sizeof(float)};
}

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* workspace, void* stream) {
  const auto& args = *static_cast<const perceptile_deform_args*>(arguments);
  const auto kernel = args.dims.variant == PERCEPTILE_UINT8 ? deform<std::uint8_t> : deform<float>;
  kernel<<<blocks(args.dims), threads, 0, static_cast<cudaStream_t>(stream)>>>(
      args, reference::grid_of(args), reference::from_abi(args.deformation), static_cast<float*>(workspace));
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_DEFORM_ABI_VERSION,
    .operation = PERCEPTILE_DEFORM,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "deform",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
