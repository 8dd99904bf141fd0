void iota(long *ids, size_t count, long first) {
  for (size_t i = 0; i < count; i++) ids[i] = first + i;
}
