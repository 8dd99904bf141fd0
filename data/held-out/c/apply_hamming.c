#include <math.h>
void apply_hamming(double *frame, int frameLen)
{
    int n;
    for (n = 0; n < frameLen; n++)
        frame[n] *= 0.54 - 0.46 * cos(6.283185307179586 * n / (frameLen - 1));
}
