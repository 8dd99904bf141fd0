void extract_column(const float *table, float *column, int nrows, int ncols, int which) {
    for (int r = 0; r < nrows; r++) column[r] = table[r * ncols + which];
}
