#include <math.h>
void row_rms(const float *frames, float *rms, int nframes, int flen)
{
    for (int f = 0; f < nframes; f++) {
        float e = 0.0f;
        for (int k = 0; k < flen; k++)
            e += frames[f * flen + k] * frames[f * flen + k];
        rms[f] = sqrtf(e / flen);
    }
}
