void gray_encode(const unsigned int *bin, unsigned int *gray, int nwords)
{
    int w = 0;
    while (w < nwords) {
        gray[w] = bin[w] ^ (bin[w] >> 1);
        w++;
    }
}
