struct Particle { float x, y, vx, vy; };
void particles(struct Particle *p, int n, float dt) {
  for (int i = 0; i < n; i++) {
    p[i].vy -= 9.81f * dt;
    p[i].x += p[i].vx * dt;
    p[i].y += p[i].vy * dt;
  }
}
