void max_pool(const float *in, float *out, int *where, int planes, int h, int w, int size) {
  int oh = h / size, ow = w / size;
  for (int p = 0; p < planes; p++)
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        float best = -INFINITY;
        int place = -1;
        for (int dy = 0; dy < size; dy++)
          for (int dx = 0; dx < size; dx++) {
            int at = (p * h + y * size + dy) * w + x * size + dx;
            place = in[at] > best ? at : place;
            best = in[at] > best ? in[at] : best;
          }
        out[x + ow * (y + oh * p)] = best;
        where[x + ow * (y + oh * p)] = place;
      }
}
