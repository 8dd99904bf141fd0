void linear_layer(const float *W, const float *bias, const float *in, float *out, int n_out, int n_in) {
    for (int o = 0; o < n_out; o++) {
        float z = bias[o];
        for (int i = 0; i < n_in; i++) z += W[o * n_in + i] * in[i];
        out[o] = z;
    }
}
