void pcm_to_float(float *dst, const short *src, int num_samples) {
    for (int s = 0; s < num_samples; s++)
        dst[s] = src[s] * (1.0f / 32768.0f);
}
