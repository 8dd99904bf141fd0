/* Learns exclusive or. */
#include <perceptile/perceptile.h>
#include <stdio.h>

int main(void) {
  const char* recipe =
      "{\"layers\": [8], \"loss\": \"cross-entropy\", \"initialization\": {\"kind\": \"fan-in\"}}";
  const float points[] = {-1, -1, -1, 1, 1, -1, 1, 1};
  const int32_t labels[] = {0, 1, 1, 0};
  int32_t guesses[4] = {0};

  perceptile_net* net = perceptile_create(recipe, "cpu", 2, 2);
  int status = net == NULL ? PERCEPTILE_FAILED : PERCEPTILE_OK;
  for (int pass = 0; pass < 200 && status == PERCEPTILE_OK; ++pass) {
    status = perceptile_step(net, points, 4, 1, 2, labels, 0.1F, NULL);
  }
  if (status == PERCEPTILE_OK) status = perceptile_predict(net, points, 4, 1, 2, guesses, NULL);
  perceptile_destroy(net);
  printf("%d %d %d %d%s\n", guesses[0], guesses[1], guesses[2], guesses[3], perceptile_last_error());
  return status;
}
