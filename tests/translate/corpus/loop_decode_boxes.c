void decode_boxes(const float *prior, const float *offset, float *box, int boxes) {
  for (int i = 0; i < boxes; i++) {
    if (prior[i * 4] == -1) {
      box[i * 4] = box[i * 4 + 1] = box[i * 4 + 2] = box[i * 4 + 3] = -1;
      continue;
    }
    float w = prior[i * 4 + 2] - prior[i * 4], h = prior[i * 4 + 3] - prior[i * 4 + 1];
    float x = prior[i * 4] + w * (0.5f + offset[i * 4]), y = prior[i * 4 + 1] + h * (0.5f + offset[i * 4 + 1]);
    w *= exp(offset[i * 4 + 2]);
    h *= exp(offset[i * 4 + 3]);
    box[i * 4] = x - w / 2;
    box[i * 4 + 1] = y - h / 2;
    box[i * 4 + 2] = x + w / 2;
    box[i * 4 + 3] = y + h / 2;
  }
}
