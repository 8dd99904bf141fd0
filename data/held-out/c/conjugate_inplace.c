void conjugate_inplace(double *z, int len2)
{
    for (int i = 1; i < len2; i += 2)
        z[i] = -z[i];
}
