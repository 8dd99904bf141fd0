void haar_step(const float *sig, float *approx, float *detail, int n)
{
    for (int i = 0; i < n / 2; i++) {
        approx[i] = (sig[2*i] + sig[2*i+1]) * 0.70710678f;
        detail[i] = (sig[2*i] - sig[2*i+1]) * 0.70710678f;
    }
}
