void gather_rows(float *out, const float *table, const int *ids, int n_ids, int dim) {
    for (int t = 0; t < n_ids; t++)
        for (int e = 0; e < dim; e++)
            out[t * dim + e] = table[ids[t] * dim + e];
}
