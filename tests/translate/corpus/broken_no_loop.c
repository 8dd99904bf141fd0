void no_loop(int *a, int *b) { // refused: it has no loop
  *a = *b + 1;
}
