/* Empirical mode decomposition: the sift that takes one mode out of a signal.

   It works in single precision, in loops whose steps do not wait on each other, so that the
   compiler takes four values at a time. No sum is reordered, so all processors agree bit for bit. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIRRORED = 2,   /* knots reflected beyond each end */
    BURST = 8,      /* samples evaluated at once; a short segment's excess is overwritten */
    REDUCTIONS = 5, /* a knot's pull halves at each neighbour, so beyond 2^5 it is under rounding */
    SPARE = 16,     /* room before and after the values of each array */
};

typedef float Quad __attribute__((vector_size(4 * sizeof(float))));

/* The knots of one envelope. */
typedef struct {
    int *at;
    float *value;
    int count;
} Knots;

/* Equations of the form x[k] = known[k] + below[k] x[k - 1] + above[k] x[k + 1]. */
typedef struct {
    float *below, *above, *known;
} Equations;

/* Arrays that each sift fills anew. */
typedef struct {
    signed char *step;
    int *turns, *at;
    float *value, *width, *slope, *linear, *square, *cube, *envelope[2];
    Equations equations;
} Scratch;

/* Whether x rises (+1) or falls (-1) after each sample. A flat stretch, as at the peak of a
   quantised sine, goes on as before up to its middle, and from there as it will. */
static void find_steps(const float *restrict x, int count, signed char *restrict step)
{
    for (int i = 0; i < count; i++)
        step[i] = (x[i + 1] > x[i]) - (x[i + 1] < x[i]);
    signed char *end = step + count;
    for (signed char *flat = step, *next; (flat = memchr(flat, 0, end - flat)); flat = next) {
        for (next = flat; next < end && !*next;)
            next++;
        signed char *middle = flat == step ? flat : next == end ? end : flat + (next - flat) / 2;
        memset(flat, flat[-1], middle - flat);
        memset(middle, *next, next - middle);
    }
}

/* For each byte, which of its bits are set. */
static struct {
    int count, at[8];
} set_bits[256];

static void list_set_bits(void)
{
    for (int byte = 0; byte < 256; byte++) {
        int count = 0;
        for (int bit = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                set_bits[byte].at[count++] = bit;
        set_bits[byte].count = count;
    }
}

/* Stores where x turns, and returns how often. Peaks and troughs alternate. Turns in noise
   cannot be predicted, so eight samples are looked up at once, with no branch. */
static int find_turns(const float *x, int n, signed char *restrict step, int *restrict turns)
{
    find_steps(x, n - 1, step);
    for (int i = 0; i < n - 2; i++)
        step[i] = step[i] != step[i + 1];
    memset(step + n - 2, 0, 8);
    size_t count = 0;
    for (int i = 0; i < n - 2; i += 8) {
        uint64_t flags; /* little-endian, as on x86 and Arm */
        memcpy(&flags, step + i, sizeof flags);
        size_t byte = flags * 0x0102040810204080 >> 56; /* a bit for each flag */
        for (int j = 0; j < 8; j++)
            turns[count + j] = i + 1 + set_bits[byte].at[j];
        count += set_bits[byte].count;
    }
    return count;
}

static void take_every_second(Knots *knots, const float *x, const int *turns, int count)
{
    int *restrict at = knots->at;
    float *restrict value = knots->value;
    knots->count = (count + 1) / 2;
    for (int k = 0, last = knots->count; k < last; k++)
        value[k] = x[at[k] = turns[2 * k]];
}

static void prepend(Knots *knots, int at, float value)
{
    *--knots->at = at;
    *--knots->value = value;
    knots->count++;
}

static void append(Knots *knots, int at, float value)
{
    knots->at[knots->count] = at;
    knots->value[knots->count++] = value;
}

/* Reflects the outer extrema about the ends. An end sample that lies outside the envelope is a
   knot too. `sign` is +1 for peaks and -1 for troughs. */
static void mirror_ends(Knots *knots, const float *x, int n, float sign)
{
    const int *at = knots->at, last = knots->count - 1;
    const float *value = knots->value;
    if (sign * x[0] > sign * value[0])
        prepend(knots, 0, x[0]);
    if (sign * x[n - 1] > sign * value[last])
        append(knots, n - 1, x[n - 1]);
    for (int k = 0; k < MIRRORED; k++) {
        prepend(knots, -at[k], value[k]);
        append(knots, 2 * (n - 1) - at[last - k], value[last - k]);
    }
}

/* Cyclic reduction (Hockney, 1965): each odd equation takes in its two neighbours, which leaves
   half as many of the same form. Those are stored after these. `known` becomes the solution. */
static void solve(Equations all, int count, int reductions)
{
    float *below = all.below, *above = all.above, *known = all.known;
    below[count] = above[count] = known[count] = 0;
    if (!reductions)
        return;
    int half = count / 2;
    Equations odd = {below + count + 2, above + count + 2, known + count + 2};
#pragma GCC ivdep
    for (int j = 0; j < half; j++) {
        float low = below[2 * j + 1], high = above[2 * j + 1];
        float scale = 1 / (1 - low * above[2 * j] - high * below[2 * j + 2]);
        odd.below[j] = scale * low * below[2 * j];
        odd.above[j] = scale * high * above[2 * j + 2];
        odd.known[j] = scale * (known[2 * j + 1] + low * known[2 * j] + high * known[2 * j + 2]);
    }
    solve(odd, half, reductions - 1);
    odd.known[-1] = 0;
#pragma GCC ivdep
    for (int j = 0; j <= half; j++) {
        known[2 * j] += below[2 * j] * odd.known[j - 1] + above[2 * j] * odd.known[j];
        known[2 * j + 1] = odd.known[j];
    }
}

/* A natural cubic spline. The unknowns are a sixth of its second derivative at each knot. */
static void fit_spline(Knots knots, Scratch s)
{
    int last = knots.count - 1;
    float *below = s.equations.below, *above = s.equations.above, *known = s.equations.known;
#pragma GCC ivdep
    for (int k = 0; k < last; k++) {
        s.width[k] = knots.at[k + 1] - knots.at[k];
        s.slope[k] = (knots.value[k + 1] - knots.value[k]) / s.width[k];
    }
#pragma GCC ivdep
    for (int k = 1; k < last; k++) {
        float scale = -0.5f / (s.width[k - 1] + s.width[k]);
        below[k] = scale * s.width[k - 1];
        above[k] = scale * s.width[k];
        known[k] = scale * (s.slope[k - 1] - s.slope[k]);
    }
    below[0] = above[0] = known[0] = below[last] = above[last] = known[last] = 0;
    solve(s.equations, knots.count, REDUCTIONS);
#pragma GCC ivdep
    for (int k = 0; k < last; k++) {
        s.linear[k] = s.slope[k] - s.width[k] * (2 * known[k] + known[k + 1]);
        s.square[k] = 3 * known[k];
        s.cube[k] = (known[k + 1] - known[k]) / s.width[k];
    }
}

static inline void evaluate_in_bursts(Knots knots, Scratch s, int n, float *envelope, int burst)
{
    int k = MIRRORED - 1;
    Quad first = (Quad){0, 1, 2, 3} - (float)knots.at[k];
    for (int i = 0; i < n; k++, first = (Quad){0, 1, 2, 3}) {
        float a = knots.value[k], b = s.linear[k], c = s.square[k], d = s.cube[k];
        int stop = knots.at[k + 1];
        Quad t = first;
        do {
            for (int j = 0; j < burst; j += 4, t += 4) {
                Quad heights = a + t * (b + t * (c + t * d));
                memcpy(envelope + i + j, &heights, sizeof heights);
            }
        } while ((i += burst) < stop && i < n);
        i = stop;
    }
}

/* The burst should cover most segments whole, so that the branch after it is predicted. */
static void evaluate(Knots knots, Scratch s, int n, float *envelope)
{
    if (2 * n < 7 * knots.count)
        evaluate_in_bursts(knots, s, n, envelope, BURST / 2);
    else
        evaluate_in_bursts(knots, s, n, envelope, BURST);
}

/* Takes the mean of its envelopes from x. Returns 0 if x has too few extrema for that. */
static int sift_once(float *restrict x, int n, Scratch s)
{
    int count = n > 2 * MIRRORED ? find_turns(x, n, s.step, s.turns) : 0;
    if (count < 2 * MIRRORED)
        return 0;
    float sign = x[s.turns[0]] > x[0] ? 1 : -1;
    for (int side = 0; side < 2; side++, sign = -sign) {
        Knots knots = {s.at, s.value, 0};
        take_every_second(&knots, x, s.turns + side, count - side);
        mirror_ends(&knots, x, n, sign);
        fit_spline(knots, s);
        evaluate(knots, s, n, s.envelope[side]);
    }
    for (int i = 0; i < n; i++)
        x[i] -= 0.5f * (s.envelope[0][i] + s.envelope[1][i]);
    return 1;
}

/* Sifts x in place. Returns how many sifts it had extrema for, or -1 if memory ran out. */
static int sift_mode(float *x, int n, int sifts)
{
    enum { ARRAYS = sizeof(Scratch) / sizeof(void *) };
    size_t room = n + 4 * SPARE; /* the equations of all reductions take twice the knots' room */
    float *block = malloc(ARRAYS * room * sizeof *block), *next = block;
    if (!block)
        return -1;
#define TAKE (void *)((next += room) - room + SPARE)
    Scratch s;
    s.step = TAKE, s.turns = TAKE, s.at = TAKE, s.value = TAKE, s.width = TAKE, s.slope = TAKE;
    s.linear = TAKE, s.square = TAKE, s.cube = TAKE, s.envelope[0] = TAKE, s.envelope[1] = TAKE;
    s.equations.below = TAKE, s.equations.above = TAKE, s.equations.known = TAKE;
    int done = 0;
    while (done < sifts && sift_once(x, n, s))
        done++;
    free(block);
    return done;
}

static PyObject *sift(PyObject *module, PyObject *args)
{
    Py_buffer samples;
    int sifts, done;
    if (!PyArg_ParseTuple(args, "w*i", &samples, &sifts))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    done = sift_mode(samples.buf, samples.len / sizeof(float), sifts);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&samples);
    return done < 0 ? PyErr_NoMemory() : PyLong_FromLong(done);
}

static PyMethodDef methods[] = {
    {"sift", sift, METH_VARARGS, "Sift contiguous float32 samples in place; return the sifts done."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sift", NULL, 0, methods};

PyMODINIT_FUNC PyInit__sift(void)
{
    list_set_bits();
    return PyModule_Create(&module);
}
