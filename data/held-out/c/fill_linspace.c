void fill_linspace(double *grid, double first, double last, int npts) {
    double step = (last - first) / (npts - 1);
    for (int k = 0; k < npts; k++)
        grid[k] = first + k * step;
}
