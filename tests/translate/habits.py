"""Habits that the corpus has no room for. Each must become parallel. A name that ends in .cpp is of C++."""

LOOPS = {
    "bytes of a word": """void f(unsigned key, char* a, int n) {
        for (int i = 0; i < n; i++) { char* bytes = (char*)&key; a[i] ^= bytes[i % 4]; } }""",
    "reset at the end": """void f(int* a, int* sums, int n, int m) { int t = 0;
        for (int i = 0; i < n; i++) { for (int j = 0; j < m; j++) t += a[i * m + j];
        sums[i] = t; t = 0; } }""",
    "do loop": "void f(int* a, int n) { int i = 0; do { a[i] = i; i++; } while (i < n); }",
    "first of the greatest": """int f(float* a, int n) { int best = 0;
        for (int i = 1; i < n; i++) if (a[i] > a[best]) best = i;
        return best; }""",
    "last match": "void f(int* a, int n, int* at) { for (int i = 0; i < n; i++) if (a[i] > 0) *at = i; }",
    "stride is a difference": """void f(float* a, float* b, int n, int w, int k) {
        for (int i = 0; i < n; i++) b[i] = a[i * (w - k)]; }""",
    "gather in a helper": """float at(float* t, int* m, int i) { return m[i] < 0 ? 0 : t[m[i]]; }
        void f(float* t, int* m, float* o, int n) { for (int i = 0; i < n; i++) o[i] = at(t, m, i); }""",
    "counter outlives its loop": """int f(int* a, int n, int step) { int i;
        for (i = 3; i < n; i += step) a[i] = i;
        return i; }""",
    "falling through": """void f(int* a, int n) { for (int i = 0; i < n; i++) {
        switch (a[i] & 3) { case 0: a[i] = 1; case 1: a[i] += 2; break; case 2: continue; } a[i] *= 3; } }""",
    "tally within a row": """void f(int* a, int* o, int n, int m) { for (int i = 0; i < n; i++) { int k = 0;
        for (int j = 0; j < m; j++) if (a[i * m + j] > 0) o[i * m + k++] = j; } }""",
    "break in the last iteration": """void f(int* a, int* b, int n) {
        for (int i = 0; i < n; i++) { a[i] = i; if (i == n - 1) break; b[i] = -i; } }""",
    "every other element": """void f(int* a, int n) {
        for (int i = 0; i < n; i++) if (i % 2 == 0) a[i] += a[i + 1]; }""",
    "set by a search": """void f(int* a, int* o, int n, int m) { int at = 0; for (int i = 0; i < n; i++) {
        for (int j = 0; j < m; j++) if (a[i * m + j] > 0) at = j;
        o[i] = at; } }""",
    "rows of a sparse matrix": """void f(int* starts, int* a, int n) {
        for (int i = 0; i < n; i++) for (int j = starts[i]; j < starts[i + 1]; j++) a[j] = a[j] / 2 + i; }""",
    "dry runs in a loop of launches": """void f(int* a, int* k, int* t, int n, int m) {
        for (int r = 1; r < n; r++) for (int j = 0; j < m; j++)
        a[r * m + j] = (a[(r - 1) * m + (j + 1) % m] + t[k[j]]) % 100; }""",
    "printing": """void f(int* a, int n) { for (int i = 0; i < n; i++) a[i] = i; printf("%d done", n); }""",
    "pitch in bytes": """void f(void* a, size_t pitch, int w, int h) {
        for (int y = 0; y < h; y++) for (int x = 0; x < w; x++)
        ((float*)((char*)a + y * pitch))[x] = x - y; }""",
    "vectors": """void f(float2* a, float4* b, int n) {
        for (int i = 0; i < n; i++) a[i].y = b[i].x * b[i].w; }""",
    "one field from its neighbour's other": """void f(float2* a, int n) {
        for (int i = 0; i < n; i++) a[i].y = a[i + 1].x; }""",
    "swap that moves its index": """void f(int* a, int* o, int n) {
        for (int i = 0; i < n; i++) { int k = i & 1, t[2] = {a[i] & 1, 0};
        swap(k, t[k]); o[i] = t[0] - t[1]; } }""",
}

SCANS = {
    "exclusive sum": """int f(const int* a, int* o, int n) { int s = 0;
        for (int i = 0; i < n; i++) { o[i] = s; s += a[i]; } return s; }""",
    "sum in place, downward": """void f(float* a, int n) {
        for (int i = n - 2; i >= 0; i--) a[i] += a[i + 1]; }""",
    "offsets from counts": """void f(const int* c, int* o, int n) { o[0] = 0;
        for (int i = 0; i < n; i++) o[i + 1] = o[i] + c[i]; }""",
    "drawdown": """float f(const float* p, int n) { float peak = p[0], worst = 0;
        for (int i = 1; i < n; i++) { if (p[i] > peak) peak = p[i]; worst = fmaxf(worst, peak - p[i]); }
        return worst; }""",
    "last value": """void f(float* a, int n) { float last = 0;
        for (int i = 0; i < n; i++) { if (a[i] > 0) last = a[i]; a[i] = last; } }""",
    "previous value": """void f(const int* a, int* d, int n) { int before = 0;
        for (int i = 0; i < n; i++) { d[i] = a[i] - before; before = a[i]; } }""",
    "previous structure": """void f(const float2* a, float* o, int n) { float2 last = {0, 0};
        for (int i = 0; i < n; i++) { o[i] = a[i].x - last.y; last = a[i]; } }""",
    "segmented sum": """void f(const int* head, const double* a, double* o, int n) { double s = 0;
        for (int i = 0; i < n; i++) { if (head[i] > 1) s = 0; s += a[i]; o[i] = s; } }""",
    "two at once": """void f(const float* a, float* mean, int n) { float s = 0; int k = 0;
        for (int i = 0; i < n; i++) { if (a[i] < 0) continue; s += a[i]; k++; mean[i] = s / k; } }""",
    "smoothing": """void f(const float* x, float* y, int n) { float s = x[0];
        for (int i = 0; i < n; i++) { s = 0.75f * s + 0.25f * x[i]; y[i] = s; } }""",
    "hash": """unsigned f(const unsigned char* s, size_t n) { unsigned h = 5381;
        for (size_t i = 0; i < n; i++) h = (h << 5) + h + s[i]; return h; }""",
    "compaction": """unsigned f(const int* a, unsigned* at, unsigned n, int low) { unsigned k = 0;
        for (unsigned i = 0; i < n; i++) if (a[i] >= low) at[k++] = i; return k; }""",
    "compaction through a pointer": """int f(const float* a, float* o, int n) { float* to = o;
        for (int i = 0; i < n; i++) { if (a[i] <= 0) continue; *to++ = a[i]; } return to - o; }""",
    "Kahan's sum": """double f(const double* a, int n) { double s = 0, c = 0;
        for (int i = 0; i < n; i++) { double y = a[i] - c, t = s + y; c = (t - s) - y; s = t;
        } return s; }""",
}

PARAMETERS = {
    "row pointers": """void f(float** a, const float* const* b, int n, int m) {
        for (int i = 0; i < n; i++) { const float* row = b[i]; for (int j = 0; j < m; j++)
        a[i][j] += row[j]; } }""",
    "rows in a structure": """typedef struct { int rows, cols; double** at; } Matrix;
        void f(const Matrix* a, double* sums) { for (int j = 0; j < a->cols; j++) { sums[j] = 0;
        for (int i = 0; i < a->rows; i++) sums[j] += a->at[i][j]; } }""",
    "structures by value": """struct Image { int w, h; float* data; }; struct Gain { float a, b; };
        static float at(struct Image im, int x, int y) { return im.data[y * im.w + x]; }
        static float gained(struct Gain g, float v) { return g.a * v + g.b; }
        void f(struct Image in, struct Gain g, float* o) {
        for (int y = 0; y < in.h; y++) for (int x = 0; x < in.w; x++)
        o[y * in.w + x] = gained(g, at(in, x, y)); }""",
    "vectors.cpp": """#include <vector>
        float f(const std::vector<float>& a, std::vector<float>& b) { float s = 0;
        for (size_t i = 0; i < a.size(); ++i) b[i] = 2 * a[i];
        for (float v : a) s += v;
        return s; }""",
    "vectors of vectors.cpp": """#include <vector>
        using Grid = std::vector<std::vector<int>>;
        void f(const Grid& a, Grid& b) { int n = a.size(), m = a[0].size();
        for (int i = 0; i < n; i++) { const auto& row = a[i];
        for (int j = 0; j < m; j++) b[i][j] = row[(j + 1) % m]; } }""",
    "returned vector.cpp": """#include <vector>
        std::vector<float> f(const std::vector<float>& a) { if (a.empty()) return {};
        std::vector<float> b(a.size() + 1, 2.0f), c = a;
        for (size_t i = 0; i < a.size(); ++i) b[i + 1] += c[i];
        return b; }""",
    "returned structure": """typedef struct { double sum; int count; } Tally;
        Tally f(const float* a, int n) { double s = 0; int k = 0;
        for (int i = 0; i < n; i++) if (a[i] > 0) { s += a[i]; k++; }
        Tally t = {s, k}; return t; }""",
    "heap": """int f(float* a, int n) { float* t = malloc(n * sizeof *t); if (!t) return -1;
        for (int i = 0; i < n; i++) t[i] = a[n - 1 - i];
        memcpy(a, t, n * sizeof *t); free(t); return 0; }""",
    "new and delete.cpp": """void f(int* a, int n) { if (n < 1) return; int* t = new int[n];
        for (int i = 0; i < n; i++) t[i] = a[i];
        for (int i = 0; i < n; i++) a[i] += t[i / 2];
        delete[] t; }""",
    "fields by address": """static void flip(float* p, float* v) { if (*p < 0) { *p = -*p; *v *= -2; } }
        void f(float4* a, int n) { for (float4* it = a; it < a + n; it++) flip(&it->x, &it->z); }""",
    "complex in C": """#include <complex.h>
        void f(const float complex* a, float complex* b, float* size, int n) {
        for (int i = 0; i < n; i++) { b[i] *= conjf(a[i]) + 2 * I; size[i] = cabsf(b[i] / (a[i] + 20));
        } }""",
    "complex.cpp": """#include <complex>
        void f(const std::complex<double>* a, std::complex<double>* b, int n) { for (int i = 0; i < n; i++) {
        std::complex<double> z(a[i].imag(), 1); z += a[i] * std::polar(2.0, a[i].real());
        b[i] = -z / (std::norm(a[i]) + 1); } }""",
    "methods.cpp": """struct V { float x, y; V() : x(1), y(0) {} V(float a, float b) : x(a), y(b) {}
        V operator-(const V& o) const { return V(x - o.x, y - o.y); }
        V& operator+=(const V& o) { x += o.x; this->y += o.y; return *this; }
        float dot(V o) const { return x * o.x + y * o.y; } };
        void f(V* a, const V* b, float* d, int n) {
        for (int i = 0; i < n; i++) { V unit; a[i] += b[i] - unit; d[i] = a[i].dot(b[i]); } }""",
    "lambda.cpp": """void f(const int* a, int* o, int n) { auto at = [=](int i) { return a[(i + n) % n]; };
        for (int i = 0; i < n; i++) o[i] = at(i - 1) + at(i + 1); }""",
    "counts of bits": """void f(const unsigned* a, const unsigned long long* b, int* o, int n) {
        for (int i = 0; i < n; i++)
        o[i] = __builtin_popcountll(b[i]) + __builtin_clz(a[i] | 1) + 100 * __builtin_ctz(a[i] | 256); }""",
}

STEPS = {
    "pointer that advances in both branches": """void f(const int* a, int* o, int n) {
        for (int i = 0; i < n; i++) { if (a[i] > 0) *o++ = a[i]; else *o++ = 0; } }""",
    "pointer that advances past a continue": """void f(const int* a, int* o, int n) {
        for (int i = 0; i < n; i++) { if (a[i] < 0) { o++; continue; } *o = a[i]; o++; } }""",
    "pointers through a nest": """void f(const float* a, float* o, int n, int m, int pad) {
        for (int i = 0; i < n; i++) { for (int j = 0; j < m; j++) *o++ = 2 * *a++; a += pad; } }""",
    "pointer up to an end": "void f(float* a, int n) { for (float* end = a + n; a < end; a++) *a *= 2; }",
    "count down in the test": """void f(short* o, const int* a, size_t n) { if (n == 0) return;
        do *o++ = *a++ & 255; while (--n); }""",
    "end in memory": "void f(float* a, const int* n) { for (int i = 0; i < *n; i++) a[i] *= 2; }",
    "stride in memory": """void f(const int* n, float* x, const int* inc) { int at = 0;
        for (int i = 0; i < *n; i++) { x[at] *= 2; at += *inc; } }""",
    "step in memory": """void f(float* a, int n, const int* s) {
        for (int i = 0; i < n; i += s[0]) a[i] *= 2; }""",
    "real counter": """void f(float* o, int n, float dx) { float x = 0;
        for (int i = 0; i < n; i++, x += dx) o[i] = x * x; }""",
    "packed triangle": """void f(const float* a, float* o, int n) { int k = 0;
        for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) o[k++] = a[i * n + j]; }""",
    "rows of any length": """void f(const float* a, const int* lengths, float* o, int n) {
        for (int i = 0; i < n; i++) { float s = 0; for (int j = 0; j < lengths[i]; j++) s += a[j];
        o[i] = s; a += lengths[i]; } }""",
    "window filled by a running index": """void f(const int* a, int* o, int n) { int w[4];
        for (int i = 0; i < n; i++) { int k = 0;
        for (int p = 0; p < 2; p++) for (int q = 0; q < 2; q++) w[k++] = a[i + 3 * p + q];
        o[i] = w[w[0] & 3]; } }""",
    "pairs by a bit": """void f(float* a, int n, int log) { int bit = 1 << (log & 7);
        for (int i = 0; i < n; i++) { if (i & bit) continue; float u = a[i]; a[i] += a[i | bit];
        a[i | bit] -= u; } }""",
    "butterflies": """void f(float* a, int n, int half) { for (int i = 0; i < n; i++) {
        int at = i / half * 2 * half + i % half; float u = a[at]; a[at] += a[at + half];
        a[at + half] = u; } }""",
    "red and black": """void f(float* p, int w, int h, int colour) { for (int y = 1; y < h - 1; y++)
        for (int x = 1; x < w - 1; x++) if ((x + y) % 2 == colour)
        p[y * w + x] = p[y * w + x - 1] + p[y * w + x + 1] + p[(y - 1) * w + x] + p[(y + 1) * w + x]; }""",
    "red and black by steps of two": """void f(int* p, int w, int h) { for (int c = 0; c < 2; c++)
        for (int y = 1; y < h - 1; y++) for (int x = 1 + (y + c) % 2; x < w - 1; x += 2)
        p[y * w + x] = p[y * w + x - 1] - p[y * w + x + 1] + p[(y - 1) * w + x]; }""",
    "shortest paths": """void f(int* d, int n) { for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        if (d[i * n + k] + d[k * n + j] < d[i * n + j]) d[i * n + j] = d[i * n + k] + d[k * n + j]; }""",
    "until nothing changes": """int f(unsigned* a, int n) { int rounds = 0, again;
        do { again = 0; for (int i = 0; i < n; i++) if (a[i] > 1) { a[i] >>= 12; again = 1; } rounds++; }
        while (again); return rounds; }""",
    "bits of a float": """void f(const float* a, unsigned* o, float* back, int n) {
        for (int i = 0; i < n; i++) {
        union { float real; unsigned bits; } u; u.real = a[i]; o[i] = u.bits >> 31;
        unsigned top = u.bits & 0x7f800000; float power; memcpy(&power, &top, sizeof power);
        back[i] = power; } }""",
    "sum of logarithms": """float f(const float* a, int n) { float s = 0;
        for (int i = 0; i < n; i++) s += logf(fabsf(a[i]) + 1); return s; }""",
}

# Each must not only be translated, but give the right results where a simpler translation would not.
TRAPS = {
    "structures by value, from and into arrays": """typedef struct { float x, y, z; } V;
        static V scaled(V v, float s) { v.x *= s; v.z += s; return v; }
        void f(const V* a, const V* b, const float* s, V* o, int n) {
        for (int i = 0; i < n; i++)
        o[i] = s[i] > 1 ? scaled(a[i], s[i]) : scaled(i % 2 ? a[i] : b[i], 2); }""",
    "structures by value, in operators.cpp": """struct V { float x, y, z;
        V operator-(V b) const { return {x - b.x, y - b.y, z - b.z}; } };
        V operator+(V a, V b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
        void f(const V* a, const V* b, const V* c, V* o, int n) {
        for (int i = 0; i < n; i++) o[i] = (a[i] + b[i]) - c[i]; }""",
    "two terms in a product": """void f(int m, int n, int k, const int* a, const int* b, int* c) {
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) { int s = 0;
        for (int h = 0; h < k; h++) { s += 3; s += a[i * k + h] * b[h * n + j]; } c[i * n + j] = s; } }""",
    "loads that a team cannot move": """void f(int* a, int* b, const int* c, int* sums, int m, int n) {
        for (int r = 0; r < m; r++) { int s = 0, *p = b + r * n;
        for (int i = 0; i < n; i++) { b[r * n + i] = i; s += p[i] + a[r * n + i]; }
        for (int i = 0; i < n; i++) { int k = i; s += c[k]; k = 2 * i; s += c[k]; }
        for (int i = 0; i < n; i++) { s += i + 1 < n ? a[r * n + i + 1] : 0; }
        for (int i = 0; i < n; i++) { s += p[i]; if (i % 3 == 0) p[i] = 7; }
        sums[r] = s; } }""",
    "a row that is cleared and then added to": """void f(int m, int n, int k, int* a, int* b, int* c) {
        for (int i = 0; i < m; i++) { for (int j = 0; j < n; j++) c[i * n + j] = j;
        for (int h = 0; h < k; h++) { int t = a[i * k + h];
        for (int q = 0; q < n; q++) c[i * n + q] += t * b[h * n + q]; } } }""",
    "a row that is added to from itself": """void f(int m, int n, int k, const unsigned* a, unsigned* c) {
        for (int i = 0; i < m; i++) { for (int j = 0; j < n; j++) c[i * n + j] = a[j];
        for (int h = 0; h < k; h++) for (int j = 0; j < n; j++) c[i * n + j] += c[i * n + h % n]; } }""",
    "a column's result as an index": """void f(const unsigned char* a, const int* t, int* o, int m, int n) {
        for (int j = 0; j < n; j++) { int low = 255;
        for (int i = 0; i < m; i++) low = min(low, a[i * n + j]);
        o[j] = t[low]; } }""",
    "alternating start under an unsigned end": """void f(int* a, int m, size_t n) {
        for (int i = 0; i < m; i++) for (int j = 0 * m + i % 2; j < n; j += 2) a[i * n + j] = j; }""",
    "arithmetic on row pointers": """void f(float** a, int m, int n) {
        for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) *(*(a + i) + j) *= 2; }""",
    "chains and delegation.cpp": """struct V { float x, y; V(float a, float b) : x(a), y(b) {}
        V(float a) : V(a, 1) {}
        V& operator+=(float s) { x += s; return *this; } V& operator*=(float s) { y *= s; return *this; } };
        void f(float* a, int n) {
        for (int i = 0; i < n; i++) { V v(a[i]); (v += 1) *= 3; a[i] = v.x * v.y; } }""",
    "compaction of an image": """int f(const int* a, int* o, int w, int h) { int k = 0;
        for (int y = 1; y < h; y++) for (int x = 2; x < w; x += 2) { if (a[y * w + x] < 0) continue;
        o[2 * k] = x; o[2 * k + 1] = y; k++; } return k; }""",
    "a store that chooses a load": """void f(const int* k, const int* t, int* has, int* o, int n) {
        for (int i = 0; i < n; i++) { has[i] = k[i] > 1; o[i] = has[i] ? t[k[i]] : 0; } }""",
    "an overlap that would mislead the dry run": """void f(int n, const int* first, const int* to,
        const bool* on, bool* wins) { for (int v = 0; v < n; v++) { bool best = on[v];
        for (int e = first[v]; best && e < first[v + 1]; e++) if (on[to[e]] && to[e] > v) best = false;
        wins[v] = best; } }""",
    "an index into the heap": """int f(const int* k, int n, int m) { int* c = calloc(m, sizeof *c), s = 0;
        for (int i = 0; i < n; i++) c[k[i]]++;
        for (int j = 0; j < m; j++) s += j * c[j];
        free(c); return s; }""",
    "a lag that doubles": """int f(const int* a, int n, int* o) { int k = 0;
        for (int m = 1; m < n && k < 5; m *= 2) { int s = 0;
        for (int i = 0; i < n - m; i++) s += a[i + m] * a[i];
        o[k++] = s; } return k; }""",
}

SEARCHES = {
    "search through an image": """float f(const float* a, int w, int h, int* at) { float best = -1e30f;
        for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) { float v = a[y * w + x] * x + y;
        if (x != y && v > best) { best = v; at[0] = x; at[1] = y; } } return best; }""",
    "last of the least, downward": """int f(const int* a, int n) { int low = 2, at = -1;
        for (int i = n - 1; i >= 0; i -= 2) if (a[i] <= low) { low = a[i]; at = 3 * i; } return at; }""",
    "both ends behind pointers": """void f(const int* a, int n, int* low, int* high, int* at) {
        for (int i = 0; i < n; i++) { if (a[i] < *low) { *low = a[i]; at[0] = i; }
        if (a[i] > *high) { *high = a[i]; at[1] = i; } } }""",
    "lowest point of a running sum": """int f(const int* a, int* o, int n) { int s = 0, low = 0, at = -1;
        for (int i = 0; i < n; i++) { s += a[i]; o[i] = s; if (s < low) { low = s; at = i; } }
        return at; }""",
    "search into a structure": """typedef struct { float value; int at; } Best;
        Best f(const float* a, int n) { Best b = {-9, -1};
        for (int i = 0; i < n; i++) if (a[i] > b.value) { b.value = a[i]; b.at = i; } return b; }""",
    "search through a gather": """double f(const int* k, const double* d, int n, int* at) { double best = 0;
        for (int i = 0; i < n; i++) if (d[k[i]] > best) { best = d[k[i]]; *at = i; } return best; }""",
    "walk down a tree.cpp": """#include <utility>
        struct Limits { int low = 1, high = 2; };
        static void order(int& a, int& b) { if (b < a) std::swap(a, b); }
        void f(const int* tree, const int* x, int* o, int n, const Limits& limits) {
        for (int i = 0; i < n; i++) { const int* node = tree; int low = limits.low, high = x[i];
        order(low, high);
        for (int depth = 0; depth < 3; depth++) node = &tree[2 * (node - tree) + 1 + (*node < high)];
        o[i] = *node + low; } }""",
    "insertion into a row": """void f(const int* a, int* top, int m, int n) { for (int r = 0; r < m; r++)
        for (int i = 0; i < n; i++) { int k, v = a[r * n + i];
        for (k = 3; k > 0 && top[4 * r + k - 1] < v; k--) top[4 * r + k] = top[4 * r + k - 1];
        top[4 * r + k] = v; } }""",
}

LIBRARY = {
    "algorithms.cpp": """#include <algorithm>
        #include <numeric>
        #include <vector>
        long f(std::vector<int>& v, const int* w, int* o, int k) { if (v.empty()) return 0;
        const int top = *std::max_element(v.begin(), v.end());
        std::transform(v.begin(), v.end(), w, v.begin(), [top](int a, int b) { return top - a * b; });
        std::reverse(std::begin(v), std::end(v));
        std::exclusive_scan(v.begin(), v.end(), o, k);
        return std::inner_product(v.begin(), v.end(), w, 1L) + std::count(w, w + v.size(), k) +
        (std::min_element(v.begin(), v.end(), std::greater<int>()) - v.begin()); }""",
    "values that the library rounds or copies.cpp": """#include <functional>
        #include <numeric>
        void f(const unsigned char* a, int* sums, int* o, int n) { if (n < 1) return;
        std::partial_sum(a, a + n, sums);
        for (int i = 0; i < n; i++) { char names[2][3] = {"ab", "c"};
        auto get = [&] { return o[i]; }; const int& old = get();
        o[i] = std::accumulate(a + i, a + i + 1, 1, std::minus<unsigned char>()) + names[i & 1][i % 3];
        o[i] -= old; } }""",
    "a copy.cpp": """#include <algorithm>
        void f(const int* a, int* b, int n) { if (n > 0) std::copy(a, a + n, b); }""",
    "iterators and bindings.cpp": """#include <vector>
        struct P { int x, y; };
        void f(std::vector<P>& v) { for (auto it = v.begin(); it != v.end(); ++it) it->x += (*it).y;
        for (auto& [x, y] : v) y *= x; }""",
    "arrays.cpp": """#include <array>
        #include <vector>
        int f(const std::vector<std::array<unsigned char, 3>>& v) { std::array<int, 8> bins{1, 2};
        for (const auto& one : v) for (int c : one) ++bins[c % bins.size()];
        return bins[1] - bins.at(4); }""",
    "a vector that is resized.cpp": """#include <vector>
        void f(const std::vector<int>& a, int n, int d, std::vector<int>& o) { o.resize(size_t(n) * n, 7);
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { int s = 0;
        for (int k = 0; k < d; k++) s += a[i * d + k] * a[j * d + k];
        o[i * n + j] += s; } }""",
    "a vector that grows.cpp": """#include <string>
        #include <vector>
        std::vector<int> f(const std::string& text) { std::vector<int> at;
        for (size_t i = 0; i < text.size(); i++) if (text[i] % 3 == 0) at.push_back(i);
        return at; }""",
    "vectors that are swapped.cpp": """#include <vector>
        int f(const int* a, int n) { std::vector<int> old(n + 1, 1), now; now.resize(n + 1);
        for (int t = 0; t < 3; t++) { for (int i = 0; i < n; i++) now[i] = old[i + 1] + a[i]; old.swap(now); }
        return old[n / 2]; }""",
    "characters": r"""#include <ctype.h>
        void f(const unsigned char* a, char* o, int n) { const char* digits = "0a\n\\\"\001\377z";
        for (int i = 0; i < n; i++) { int c = (a[i] * 37 + i) & 255;
        o[i] = isalpha(c) ? toupper(c) : ispunct(c) || isspace(c) ? '_' : digits[c & 7]; } }""",
    "a size in bytes": """void f(int* a, int n) { size_t bytes = n * sizeof *a; int* t = malloc(bytes);
        for (int i = 0; i < n; i++) t[i] = a[n - 1 - i];
        memcpy(a, t, bytes); free(t); }""",
}

TRAPS |= SEARCHES | LIBRARY
HABITS = TRAPS | LOOPS | SCANS | PARAMETERS | STEPS
