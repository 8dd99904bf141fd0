void hard_swish(const float *input, float *output, int size) {
    for (int i = 0; i < size; i++) {
        float t = input[i] + 3.0f;
        t = t < 0.0f ? 0.0f : (t > 6.0f ? 6.0f : t);
        output[i] = input[i] * t / 6.0f;
    }
}
