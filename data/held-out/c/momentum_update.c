void momentum_update(float *weights, float *velocity, const float *grads, float lr, float mu, int nparams)
{
    for (int p = 0; p < nparams; p++) {
        velocity[p] = mu * velocity[p] - lr * grads[p];
        weights[p] += velocity[p];
    }
}
