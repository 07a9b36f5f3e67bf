/* Empirical mode decomposition: the sift that takes one mode out of a signal. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIRRORED = 2, /* knots reflected beyond each end */
    SPARE = 4,    /* room before and after the extrema, for those knots and the end sample */
    BURST = 8,    /* most samples evaluated at once; a short segment's excess is overwritten */
    COLUMNS = 6,  /* arrays in Knots */
};

typedef double Pair __attribute__((vector_size(2 * sizeof(double))));

/* The knots of one envelope, and the spline through them. */
typedef struct {
    double *at, *value, *slope, *inverse_width, *curvature, *factor;
    Py_ssize_t count;
} Knots;

/* Stores where x turns, and returns how often. Peaks and troughs alternate. Turns in noise
   cannot be predicted, so each position is stored, and then kept or not with no branch. */
static Py_ssize_t find_turns(const double *x, Py_ssize_t n, int *turns)
{
    Py_ssize_t i = 0, count = 0;
    while (i < n - 1 && x[i + 1] == x[i])
        i++;
    for (int rising = i < n - 1 && x[i + 1] > x[i]; i < n - 1; i++) {
        int next = x[i + 1] > x[i];
        if (__builtin_expect(x[i + 1] == x[i], 0))
            continue;
        turns[count] = (int)i;
        count += next ^ rising;
        rising = next;
    }
    return count;
}

/* Takes every second turn. A flat one, as in a quantised sine, stands at its middle. */
static void take_turns(Knots *knots, const double *x, const int *turns, Py_ssize_t count)
{
    knots->count = (count + 1) / 2;
    for (Py_ssize_t k = 0; k < knots->count; k++) {
        Py_ssize_t last = turns[2 * k], first = last;
        while (__builtin_expect(x[first - 1] == x[last], 0))
            first--;
        knots->at[k] = (first + last) >> 1;
        knots->value[k] = x[last];
    }
}

static void prepend(Knots *knots, double at, double value)
{
    *--knots->at = at;
    *--knots->value = value;
    knots->count++;
}

static void append(Knots *knots, double at, double value)
{
    knots->at[knots->count] = at;
    knots->value[knots->count++] = value;
}

/* Reflects the outer extrema about the ends. An end sample that lies outside the envelope is a
   knot too. `sign` is +1 for peaks and -1 for troughs. */
static void mirror_ends(Knots *knots, const double *x, Py_ssize_t n, double sign)
{
    const double *at = knots->at, *value = knots->value;
    Py_ssize_t last = knots->count - 1;
    if (sign * x[0] > sign * value[0])
        prepend(knots, 0, x[0]);
    if (sign * x[n - 1] > sign * value[last])
        append(knots, n - 1, x[n - 1]);
    for (int k = 0; k < MIRRORED; k++) {
        prepend(knots, -at[k], value[k]);
        append(knots, 2 * (n - 1) - at[last - k], value[last - k]);
    }
}

/* A natural cubic spline; `curvature` is a sixth of the second derivative. Each step of the
   Thomas algorithm waits on the one before, so it runs from both ends at once, to the middle. */
static void solve_spline(const Knots *knots)
{
    const double *at = knots->at, *value = knots->value;
    double *restrict slope = knots->slope, *restrict inverse_width = knots->inverse_width;
    double *restrict curvature = knots->curvature, *restrict factor = knots->factor;
    Py_ssize_t last = knots->count - 1;
    for (Py_ssize_t k = 0; k < last; k++) {
        inverse_width[k] = 1 / (at[k + 1] - at[k]);
        slope[k] = (value[k + 1] - value[k]) * inverse_width[k];
    }

    Pair carried = {0, 0}, ratio = {0, 0};
    Py_ssize_t low = 1, high = last - 1;
    for (; low <= high; low++, high--) {
        Pair outer = {at[low] - at[low - 1], at[high + 1] - at[high]};
        Pair inner = {at[low + 1] - at[low], at[high] - at[high - 1]};
        Pair bend = {slope[low] - slope[low - 1], slope[high] - slope[high - 1]};
        Pair inverse_pivot = 1 / (2 * (outer + inner) - outer * ratio);
        ratio = inner * inverse_pivot;
        carried = (bend - outer * carried) * inverse_pivot;
        factor[high] = ratio[1], curvature[high] = carried[1];
        factor[low] = ratio[0], curvature[low] = carried[0]; /* last, for where the two meet */
    }

    /* The sweeps end on two neighbours, which give two equations in two unknowns. */
    low--;
    high = low + 1;
    curvature[low] = (curvature[low] - factor[low] * curvature[high]) /
                     (1 - factor[low] * factor[high]);
    for (double known = curvature[low]; high < last; high++)
        known = curvature[high] -= factor[high] * known;
    for (double known = curvature[low]; --low > 0;)
        known = curvature[low] -= factor[low] * known;
    curvature[0] = curvature[last] = 0;
}

static inline void evaluate_in_bursts(const Knots *s, Py_ssize_t n, double *envelope, int burst)
{
    const double *at = s->at, *curvature = s->curvature;
    Py_ssize_t i = 0;
    for (Py_ssize_t k = MIRRORED - 1; i < n; k++) {
        double a = s->value[k];
        double b = s->slope[k] - (at[k + 1] - at[k]) * (2 * curvature[k] + curvature[k + 1]);
        double c = 3 * curvature[k];
        double d = (curvature[k + 1] - curvature[k]) * s->inverse_width[k];
        Py_ssize_t stop = at[k + 1] < n ? at[k + 1] : n;
        Pair t = (i - at[k]) + (Pair){0, 1};
        do {
            for (int j = 0; j < burst; j += 2, t += 2) {
                Pair heights = a + t * (b + t * (c + t * d));
                memcpy(envelope + i + j, &heights, sizeof heights);
            }
        } while ((i += burst) < stop);
        i = stop;
    }
}

/* The burst should cover most segments whole, so that the branch after it is predicted. */
static void evaluate(const Knots *knots, Py_ssize_t n, double *envelope)
{
    if (n < 4 * knots->count)
        evaluate_in_bursts(knots, n, envelope, BURST / 2);
    else
        evaluate_in_bursts(knots, n, envelope, BURST);
}

/* Sifts x in place. Returns how many sifts it had extrema for, or -1 if memory ran out. */
static int sift_mode(double *x, Py_ssize_t n, int sifts)
{
    size_t room = n / 2 + 1 + 2 * SPARE, length = n + BURST;
    double *columns = malloc((COLUMNS * room + 2 * length) * sizeof *columns);
    int *turns = malloc((n + 1) * sizeof *turns);
    int done = columns && turns ? 0 : -1;
    for (; done >= 0 && done < sifts; done++) {
        double *envelopes = columns + COLUMNS * room;
        Py_ssize_t count = find_turns(x, n, turns);
        if (count < 2 * MIRRORED)
            break;
        for (int side = 0; side < 2; side++) {
            Knots knots = {columns + SPARE,    columns + room + SPARE, columns + 2 * room,
                           columns + 3 * room, columns + 4 * room,     columns + 5 * room, 0};
            take_turns(&knots, x, turns + side, count - side);
            mirror_ends(&knots, x, n, x[turns[side]] > x[turns[side] + 1] ? 1 : -1);
            solve_spline(&knots);
            evaluate(&knots, n, envelopes + side * length);
        }
        for (Py_ssize_t i = 0; i < n; i++)
            x[i] -= 0.5 * (envelopes[i] + envelopes[length + i]);
    }
    free(columns);
    free(turns);
    return done;
}

static PyObject *sift(PyObject *module, PyObject *args)
{
    Py_buffer samples;
    int sifts, done;
    if (!PyArg_ParseTuple(args, "w*i", &samples, &sifts))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    done = sift_mode(samples.buf, samples.len / sizeof(double), sifts);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&samples);
    return done < 0 ? PyErr_NoMemory() : PyLong_FromLong(done);
}

static PyMethodDef methods[] = {
    {"sift", sift, METH_VARARGS, "Sift contiguous float64 samples in place; return the sifts done."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sift", NULL, 0, methods};

PyMODINIT_FUNC PyInit__sift(void)
{
    return PyModule_Create(&module);
}
