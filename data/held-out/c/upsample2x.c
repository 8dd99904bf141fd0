void upsample2x(const float *lo, float *hi, int outH, int outW) {
    for (int oy = 0; oy < outH; oy++)
        for (int ox = 0; ox < outW; ox++)
            hi[oy * outW + ox] = lo[(oy / 2) * (outW / 2) + ox / 2];
}
