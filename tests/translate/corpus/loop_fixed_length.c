void fixed_length(float a[1024], float b[1024]) {
  for (int i = 0; i < 1024; i++) a[i] = b[i] * b[i];
}
