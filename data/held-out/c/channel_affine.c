void channel_affine(float *x, const float *g, const float *b, int batch, int ch, int hw)
{
    int n, c, s;
    for(n = 0; n < batch; ++n)
        for(c = 0; c < ch; ++c)
            for(s = 0; s < hw; ++s)
                x[(n*ch + c)*hw + s] = x[(n*ch + c)*hw + s]*g[c] + b[c];
}
