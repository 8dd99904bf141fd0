void swap_red_blue(unsigned char *rgba, int nbytes) {
    for (int off = 0; off < nbytes; off += 4) {
        unsigned char r = rgba[off];
        rgba[off] = rgba[off + 2];
        rgba[off + 2] = r;
    }
}
