void huber(int n, float *guess, float *target, float *slope, float *cost) {
  int i;
  float miss, size;
  for (i = 0; i < n; ++i) {
    miss = target[i] - guess[i];
    size = fabs(miss);
    if (size < 1) {
      cost[i] = .5 * miss * miss;
      slope[i] = miss;
    } else {
      cost[i] = size - .5;
      slope[i] = (miss < 0) ? -1 : 1;
    }
  }
}
