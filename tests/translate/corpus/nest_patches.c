float pixel_or_zero(float *image, int h, int w, int y, int x, int c) {
  if (y < 0 || x < 0 || y >= h || x >= w) return 0;
  return image[x + w * (y + h * c)];
}
void patches(float *image, int channels, int h, int w, int size, int stride, int pad, float *columns) {
  int out_h = (h + 2 * pad - size) / stride + 1;
  int out_w = (w + 2 * pad - size) / stride + 1;
  int k, y, x;
  for (k = 0; k < channels * size * size; ++k) {
    int dx = k % size, dy = (k / size) % size, c = k / size / size;
    for (y = 0; y < out_h; ++y)
      for (x = 0; x < out_w; ++x)
        columns[(k * out_h + y) * out_w + x] = pixel_or_zero(image, h, w, dy + y * stride - pad, dx + x * stride - pad, c);
  }
}
