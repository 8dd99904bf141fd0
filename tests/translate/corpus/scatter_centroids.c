void centroids(const float *points, const int *cluster, float *sums, int *sizes, int n, int dims) {
  for (int i = 0; i < n; i++) {
    sizes[cluster[i]] += 1;
    for (int d = 0; d < dims; d++) sums[cluster[i] * dims + d] += points[i * dims + d];
  }
}
