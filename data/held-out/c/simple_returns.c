void simple_returns(const double *close, double *ret, int ndays)
{
    for (int d = 0; d < ndays - 1; d++)
        ret[d] = close[d + 1] / close[d] - 1.0;
}
