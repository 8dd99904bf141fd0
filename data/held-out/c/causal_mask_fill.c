void causal_mask_fill(float *att, int T, float neg) {
    for (int q = 0; q < T; q++) {
        for (int k = 0; k < T; k++) {
            if (k > q) att[q * T + k] = neg;
        }
    }
}
