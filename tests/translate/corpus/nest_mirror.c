void mirror(unsigned char *image, int w, int h, int channels) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w / 2; x++)
      for (int c = 0; c < channels; c++) {
        unsigned char t = image[(y * w + x) * channels + c];
        image[(y * w + x) * channels + c] = image[(y * w + w - 1 - x) * channels + c];
        image[(y * w + w - 1 - x) * channels + c] = t;
      }
}
