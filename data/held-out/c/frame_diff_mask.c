void frame_diff_mask(const unsigned char *cur, const unsigned char *prev, unsigned char *motion, int npixels, int thresh)
{
    for (int px = 0; px < npixels; px++) {
        int d = cur[px] - prev[px];
        motion[px] = (d > thresh || d < -thresh) ? 255 : 0;
    }
}
