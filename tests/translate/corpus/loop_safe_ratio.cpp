template <typename T>
void safe_ratio(const T* top, const T* bottom, T* ratio, const int& n) {
  for (int i = 0; i < n; ++i) ratio[i] = bottom[i] != T(0) ? top[i] / std::abs(bottom[i]) : T(0);
}
