__global__ void lifUpdate(float *V, const float *I, int *spiked, float leak, float vth, int nNeurons) {
    int nid = blockIdx.x * blockDim.x + threadIdx.x;
    if (nid < nNeurons) {
        float v = leak * V[nid] + I[nid];
        spiked[nid] = v >= vth;
        V[nid] = v >= vth ? 0.0f : v;
    }
}

void lif_neurons(float *V, const float *I, int *spiked, float leak, float vth, int nNeurons) {
    lifUpdate<<<(nNeurons + 255) / 256, 256>>>(V, I, spiked, leak, vth, nNeurons);
}
