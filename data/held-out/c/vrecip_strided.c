void vrecip_strided(int n, const float *a, int ia, float *c, int ic)
{
    int i;
    for (i = 0; i < n; i++)
        c[i * ic] = 1.0f / a[i * ia];
}
