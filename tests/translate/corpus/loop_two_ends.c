void two_ends(short *a, int n) {
  int low = 0, high = n - 1;
  while (low < high) {
    short t = a[low];
    a[low++] = a[high];
    a[high--] = t;
  }
}
