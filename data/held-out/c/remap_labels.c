void remap_labels(int *labels, const int *mapping, int nLabels) {
    for (int v = 0; v < nLabels; v++)
        if (labels[v] >= 0)
            labels[v] = mapping[labels[v]];
}
