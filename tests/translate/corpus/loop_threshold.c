void threshold(const float *score, bool *keep, int n, float level) {
  for (int i = 0; i < n; i++) {
    if (score[i] > level)
      keep[i] = true;
    else
      keep[i] = false;
  }
}
