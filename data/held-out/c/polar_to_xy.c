#include <math.h>
void polar_to_xy(const float *range, const float *bearing, float *xs, float *ys, int beams)
{
    for (int b = 0; b < beams; b++) {
        xs[b] = range[b] * cosf(bearing[b]);
        ys[b] = range[b] * sinf(bearing[b]);
    }
}
