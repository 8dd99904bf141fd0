#include <math.h>
void wrap_periodic(double *coord, double boxLength, int count) {
    for (int idx = 0; idx < count; idx++)
        coord[idx] -= boxLength * floor(coord[idx] / boxLength);
}
