void palette(unsigned char *image, const unsigned char *table, int pixels) {
  for (int i = 0; i < pixels; i++) image[i] = table[image[i]];
}
