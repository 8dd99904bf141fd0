void split_stereo(const float *interleaved, float *left, float *right, int frames) {
    for (int j = 0; j < frames; j++) {
        left[j] = interleaved[2 * j];
        right[j] = interleaved[2 * j + 1];
    }
}
