void scale_columns(float *mat, const float *factor, int rows, int cols) {
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < cols; c++)
            mat[r * cols + c] *= factor[c];
}
