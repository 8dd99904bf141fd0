void segment_totals(const float *vals, const int *start, float *totals, int nseg)
{
    for (int s = 0; s < nseg; s++) {
        float sum = 0;
        for (int k = start[s]; k < start[s + 1]; k++)
            sum += vals[k];
        totals[s] = sum;
    }
}
