void offset_copy(const char *from, char *to, int from_offset, int to_offset, int bytes) {
  for (int i = 0; i < bytes; i++) to[to_offset + i] = from[from_offset + i];
}
