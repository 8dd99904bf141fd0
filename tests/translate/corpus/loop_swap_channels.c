void swap_channels(float *planes, int w, int h) {
  int i;
  for (i = 0; i < w * h; ++i) {
    float first = planes[i];
    planes[i] = planes[i + w * h * 2];
    planes[i + w * h * 2] = first;
  }
}
