void reversed_copy(int *to, const int *from, int cnt)
{
    for (int i = cnt - 1; i >= 0; i--)
        to[cnt - 1 - i] = from[i];
}
