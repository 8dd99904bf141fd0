void upwind_advect(double *unew, const double *uold, double courant, int nx)
{
	int ix;
	for (ix = 1; ix <= nx - 1; ix++)
		unew[ix] = uold[ix] - courant * (uold[ix] - uold[ix-1]);
}
