void crop_patch(const float *img, int imgW, float *patch, int top, int left, int ph, int pw) {
  for (int v = 0; v < ph; ++v)
    for (int u = 0; u < pw; ++u)
      patch[v * pw + u] = img[(top + v) * imgW + left + u];
}
