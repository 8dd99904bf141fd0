void replace_nodata(float *band, int total, float nodata, float fill)
{
    for (int i = 0; i < total; ++i) {
        if (band[i] != nodata) continue;
        band[i] = fill;
    }
}
