void enlarge(float *small, int w, int h, int planes, int factor, int forward, float gain, float *large) {
  int x, y, p;
  for (p = 0; p < planes; ++p)
    for (y = 0; y < h * factor; ++y)
      for (x = 0; x < w * factor; ++x) {
        int from = p * w * h + (y / factor) * w + x / factor;
        int to = p * w * h * factor * factor + y * w * factor + x;
        if (forward) large[to] = gain * small[from];
        else small[from] += gain * large[to];
      }
}
