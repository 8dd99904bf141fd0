void row_argmin(const double *cost, int *choice, int nr, int nc)
{
    for (int r = 0; r < nr; r++) {
        int best = 0;
        for (int c = 1; c < nc; c++)
            if (cost[r * nc + c] < cost[r * nc + best]) best = c;
        choice[r] = best;
    }
}
