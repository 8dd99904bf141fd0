void unpack_bits(const unsigned short *symbols, int *bits, int count) {
  for (int i = 0; i < count / 2; i++) {
    bits[2 * i] = symbols[i] & 1;
    bits[2 * i + 1] = (symbols[i] >> 1) & 1;
  }
}
