void quantise(const float* in, int8_t* out, size_t n, float scale) {
  for (size_t i = 0; i != n; ++i) {
    const int level = static_cast<int>(std::floor(in[i] * scale));
    out[i] = static_cast<int8_t>(std::max(-127, std::min(127, level)));
  }
}
