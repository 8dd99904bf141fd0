void sharpen_cross(const float *in, float *out, int w, int h)
{
    for (int row = 1; row < h - 1; row++)
        for (int col = 1; col < w - 1; col++) {
            int p = row * w + col;
            out[p] = 5.0f * in[p] - in[p - 1] - in[p + 1] - in[p - w] - in[p + w];
        }
}
