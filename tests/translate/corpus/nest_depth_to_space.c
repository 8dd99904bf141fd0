void depth_to_space(float *x, int w, int h, int c, int block, float *out) {
  int i, j, k, planes = c / (block * block);
  for (k = 0; k < c; ++k)
    for (j = 0; j < h; ++j)
      for (i = 0; i < w; ++i) {
        int plane = k % planes, cell = k / planes;
        int column = i * block + cell % block, row = j * block + cell / block;
        out[column + w * block * (row + h * block * plane)] = x[i + w * (j + h * k)];
      }
}
