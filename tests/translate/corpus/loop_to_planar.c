void to_planar(int total, const float *in, int area, int channels, int batch, int forward, float *out) {
  for (int id = 0; id < total; id++) {
    int rest = id;
    int p = rest % area;
    rest /= area;
    int c = rest % channels;
    rest /= channels;
    int b = rest % batch;
    int planar = (b * channels + c) * area + p;
    int mixed = (b * area + p) * channels + c;
    if (forward)
      out[planar] = in[mixed];
    else
      out[mixed] = in[planar];
  }
}
