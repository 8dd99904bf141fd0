__global__ void flat_field_gpu(float *raw, const float *dark, const float *flat, int npix)
{
	int i = blockIdx.x*blockDim.x + threadIdx.x;
	if (i >= npix) return;
	float gain = flat[i] - dark[i];
	if (gain > 0.0f)
		raw[i] = (raw[i] - dark[i]) / gain;
	else
		raw[i] = 0.0f;
}

void flat_field(float *raw, const float *dark, const float *flat, int npix)
{
	flat_field_gpu<<<(npix + 127)/128, 128>>>(raw, dark, flat, npix);
}
