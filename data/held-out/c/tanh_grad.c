void tanh_grad(int N, float *Y, float *dY, float *dX)
{
    int i;
    for(i = 0; i < N; ++i) dX[i] = dY[i]*(1 - Y[i]*Y[i]);
}
