void undeclared(float *a) {
  for (int i = 0; i < LENGTH; i++) a[i] = 0; // refused: undeclared identifier 'LENGTH'
}
