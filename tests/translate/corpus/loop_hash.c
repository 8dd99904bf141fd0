void hash(unsigned *state, unsigned n, unsigned salt) {
  for (unsigned i = 0; i < n; i++) {
    unsigned x = state[i] ^ salt;
    x ^= x << 13;
    x ^= x >> 17;
    state[i] = x * 2654435761u;
  }
}
