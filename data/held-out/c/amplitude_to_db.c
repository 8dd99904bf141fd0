#include <math.h>
void amplitude_to_db(const float *mag, float *db, int nbins, float floor_val)
{
    for (int bin = 0; bin < nbins; bin++)
        db[bin] = 20.0f * log10f(fmaxf(mag[bin], floor_val));
}
