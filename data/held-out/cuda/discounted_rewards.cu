__global__ void returns_kernel(const float *reward, float *ret, float gamma, int envs, int horizon)
{
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e < envs) {
        float g = 0.0f;
        for (int t = horizon - 1; t >= 0; t--) {
            g = reward[t * envs + e] + gamma * g;
            ret[t * envs + e] = g;
        }
    }
}

void discounted_rewards(const float *reward, float *ret, float gamma, int envs, int horizon)
{
    returns_kernel<<<(envs + 127) / 128, 128>>>(reward, ret, gamma, envs, horizon);
}
