void histogram(const unsigned char *data, int n, unsigned *bins) {
  for (int i = 0; i < 256; i++) bins[i] = 0;
  for (int i = 0; i < n; i++) bins[data[i]]++;
}
