void ndvi(const float *nir, const float *red, float *result, int ncells) {
    for (int c = 0; c < ncells; c++) {
        float denom = nir[c] + red[c];
        result[c] = denom != 0.0f ? (nir[c] - red[c]) / denom : 0.0f;
    }
}
