void luma(unsigned char *rgb, unsigned char *grey, int pixels) {
  for (int p = 0; p < pixels; p++) {
    unsigned char r = rgb[3 * p], g = rgb[3 * p + 1], b = rgb[3 * p + 2];
    grey[p] = (unsigned char)((77 * r + 150 * g + 29 * b) >> 8);
  }
}
