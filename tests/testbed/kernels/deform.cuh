// A correct deformation, with a block for each image and its planes in dynamic shared memory.
#pragma once

#include "kernel.cuh"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"

namespace reference = perceptile::reference;

constexpr int planes = 3;
constexpr int deform_threads = 96;

inline int fits_shared_memory(const perceptile_dims* dims) {
  return dims->outputs * planes * sizeof(float) <= 48 * 1024 ? 1 : 0;
}

/// Blurs down and then across, from the last tap to the first. All is well if `LastTap` is the blur's radius.
template <typename Pixel, int LastTap>
__global__ void deform_image(Deform args, perceptile::InputMapping grid, perceptile::Deformation limits) {
  extern __shared__ float shared[];
  const int pixels = grid.height * grid.width;
  const auto plane = [&](int index) {
    return reference::Image<float>{shared + index * pixels, grid.height, grid.width};
  };
  const auto fill = [&](float* to, auto pixel) {
    for (int i = static_cast<int>(threadIdx.x); i < pixels; i += deform_threads)
      to[i] = pixel(i / grid.width, i % grid.width);
    __syncthreads();
  };

  auto sample = static_cast<std::uint32_t>(args.first + blockIdx.x);
  if (args.shuffle != 0) sample = reference::shuffled(args.seed, args.epoch, args.count, sample);
  const int label = args.labels[sample];
  if (threadIdx.x == 0) args.output_labels[blockIdx.x] = label;
  const reference::Image<Pixel> image{static_cast<const Pixel*>(args.images) + sample * args.dims.inputs,
                                      static_cast<int>(args.height), static_cast<int>(args.width)};
  float* output = &at(args.output, blockIdx.x, 0);
  if (!limits.enabled) {
    fill(output, [&](int y, int x) { return reference::plain_pixel(image, grid, y, x); });
    return;
  }

  const reference::DrawKey key{args.seed, static_cast<std::uint32_t>(args.epoch), sample};
  const reference::Warp warp =
      reference::draw_warp(limits, key, args.digits != 0 && reference::has_narrow_angle(label));
  float taps[reference::blur_taps];
  float total = 0;
  for (int i = 0; i < reference::blur_taps; ++i)
    total += taps[i] = reference::gaussian(warp.sigma, i - reference::blur_radius);
  const auto blur = [&](int from, int to, int down) {
    fill(shared + to * pixels, [&](int y, int x) {
      float sum = 0;
      for (int offset = LastTap; offset >= -reference::blur_radius; --offset)
        sum += taps[offset + reference::blur_radius] *
               plane(from).at(y + down * offset, x + (1 - down) * offset);
      return sum / total;
    });
  };
  for (int axis = 0; axis < 2; ++axis) {
    fill(shared + axis * pixels, [&](int y, int x) {
      const int i = y * grid.width + x;
      const reference::RandomWords drawn = reference::draw_noise(key, i / 2);
      const std::uint32_t words[] = {drawn.x, drawn.y, drawn.z, drawn.w};
      return reference::signed_uniform(words[i % 2 * 2 + axis]);
    });
    blur(axis, 2, 1);
    blur(2, axis, 0);
  }
  const reference::StrokedImage<Pixel> stroked{image, warp.stroke};
  fill(output, [&](int y, int x) {
    return reference::warped_pixel(stroked, grid, warp, y, x, {plane(1).at(y, x), plane(0).at(y, x)});
  });
}

template <int LastTap = reference::blur_radius>
cudaError_t launch_deform(const Deform& args, float* /*workspace*/, cudaStream_t stream) {
  const auto kernel = args.dims.variant == PERCEPTILE_UINT8 ? deform_image<std::uint8_t, LastTap>
                                                            : deform_image<float, LastTap>;
  const auto bytes = args.dims.outputs * planes * sizeof(float);
  kernel<<<static_cast<unsigned>(args.dims.rows), deform_threads, bytes, stream>>>(
      args, reference::grid_of(args), reference::from_abi(args.deformation));
  return cudaGetLastError();
}
