void rotate90(const unsigned char *src, unsigned char *dst, int width, int height)
{
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            dst[x * height + (height - 1 - y)] = src[y * width + x];
        }
    }
}
