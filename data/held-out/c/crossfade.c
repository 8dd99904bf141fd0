void crossfade(const float *dry, const float *wet, float *mix, int nframes, float amount)
{
    for (int f = 0; f < nframes; f++)
        mix[f] = (1.0f - amount) * dry[f] + amount * wet[f];
}
