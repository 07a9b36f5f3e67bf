/* Empirical mode decomposition: the sift that takes one mode out of a signal. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIRRORED = 2, /* knots reflected beyond each end */
    SPARE = 4,    /* room before and after the extrema, for those knots and the end sample */
    BURST = 4,    /* samples evaluated at once; a short segment's excess is overwritten */
};

/* The knots of one envelope, and the spline through them. */
typedef struct {
    int *at;
    double *value, *slope, *inverse_width, *curvature, *factor;
    int count;
} Knots;

static int plateau_start(const double *x, int i)
{
    while (i > 0 && x[i - 1] == x[i])
        i--;
    return i;
}

/* Peaks in noise cannot be predicted, so each position is stored and then kept or not with no
   branch. A flat peak, as in a quantised sine, counts once, at its middle. */
static void find_extrema(const double *x, int n, Knots *peaks, Knots *troughs)
{
    int *peak_at = peaks->at, *trough_at = troughs->at;
    int peak_count = 0, trough_count = 0, direction = 0;
    for (int i = 0; i < n - 1; i++) {
        int next = (x[i + 1] > x[i]) - (x[i + 1] < x[i]);
        if (next == 0)
            continue;
        peak_at[peak_count] = trough_at[trough_count] = i;
        peak_count += direction - next == 2;
        trough_count += next - direction == 2;
        direction = next;
    }
    peaks->count = peak_count;
    troughs->count = trough_count;
    for (int side = 0; side < 2; side++) {
        Knots *knots = side ? troughs : peaks;
        for (int k = 0; k < knots->count; k++) {
            int last = knots->at[k];
            knots->value[k] = x[last];
            knots->at[k] = (plateau_start(x, last) + last) / 2;
        }
    }
}

static void prepend(Knots *knots, int at, double value)
{
    *--knots->at = at;
    *--knots->value = value;
    knots->count++;
}

static void append(Knots *knots, int at, double value)
{
    knots->at[knots->count] = at;
    knots->value[knots->count++] = value;
}

/* Reflects the outer extrema about the ends. An end sample that lies outside the envelope is a
   knot too. `sign` is +1 for peaks and -1 for troughs. */
static void mirror_ends(Knots *knots, const double *x, int n, double sign)
{
    const int *at = knots->at;
    const double *value = knots->value;
    int last = knots->count - 1;
    if (sign * x[0] > sign * value[0])
        prepend(knots, 0, x[0]);
    if (sign * x[n - 1] > sign * value[last])
        append(knots, n - 1, x[n - 1]);
    for (int k = 0; k < MIRRORED; k++) {
        prepend(knots, -at[k], value[k]);
        append(knots, 2 * (n - 1) - at[last - k], value[last - k]);
    }
}

static void measure_segments(Knots *knots)
{
    for (int k = 0; k < knots->count - 1; k++) {
        knots->inverse_width[k] = 1.0 / (knots->at[k + 1] - knots->at[k]);
        knots->slope[k] = (knots->value[k + 1] - knots->value[k]) * knots->inverse_width[k];
    }
    knots->factor[0] = knots->curvature[0] = knots->curvature[knots->count - 1] = 0;
}

static inline void eliminate(const Knots *s, int k)
{
    double before = s->at[k] - s->at[k - 1], after = s->at[k + 1] - s->at[k];
    double inverse_pivot = 1.0 / (2 * (before + after) - before * s->factor[k - 1]);
    s->factor[k] = after * inverse_pivot;
    s->curvature[k] = (s->slope[k] - s->slope[k - 1] - before * s->curvature[k - 1]) * inverse_pivot;
}

static inline void substitute(const Knots *s, int k)
{
    s->curvature[k] -= s->factor[k] * s->curvature[k + 1];
}

/* Natural cubic splines by the Thomas algorithm; `curvature` is a sixth of the second
   derivative. Each step waits on the one before, so the two envelopes take turns. */
static void solve_splines(Knots *upper, Knots *lower)
{
    int most = upper->count > lower->count ? upper->count : lower->count;
    measure_segments(upper);
    measure_segments(lower);
    for (int k = 1; k < most - 1; k++) {
        if (k < upper->count - 1)
            eliminate(upper, k);
        if (k < lower->count - 1)
            eliminate(lower, k);
    }
    for (int k = most - 2; k > 0; k--) {
        if (k < upper->count - 1)
            substitute(upper, k);
        if (k < lower->count - 1)
            substitute(lower, k);
    }
}

static void evaluate(const Knots *s, int n, double *restrict envelope)
{
    for (int k = 0; k < s->count - 1; k++) {
        int start = s->at[k], end = s->at[k + 1];
        double a = s->value[k];
        double b = s->slope[k] - (end - start) * (2 * s->curvature[k] + s->curvature[k + 1]);
        double c = 3 * s->curvature[k];
        double d = (s->curvature[k + 1] - s->curvature[k]) * s->inverse_width[k];
        int stop = end < n ? end : n;
        for (int i = start > 0 ? start : 0; i < stop; i += BURST) {
            double offset = i - start;
            for (int j = 0; j < BURST; j++) {
                double t = offset + j;
                envelope[i + j] = a + t * (b + t * (c + t * d));
            }
        }
    }
}

/* Sifts x in place. Returns how many sifts it had extrema for, or -1 if memory ran out. */
static int sift_mode(double *x, int n, int sifts)
{
    size_t room = n / 2 + 1 + 2 * SPARE, length = n + BURST;
    double *reals = malloc((10 * room + 2 * length) * sizeof *reals);
    int *positions = malloc(2 * room * sizeof *positions);
    int done = reals && positions ? 0 : -1;
    for (; done >= 0 && done < sifts; done++) {
        Knots sides[2];
        for (int side = 0; side < 2; side++) {
            double *own = reals + 5 * room * side;
            sides[side] = (Knots){positions + room * side + SPARE, own + SPARE, own + room,
                                  own + 2 * room, own + 3 * room, own + 4 * room, 0};
        }
        double *upper = reals + 10 * room, *lower = upper + length;
        find_extrema(x, n, &sides[0], &sides[1]);
        if (sides[0].count < MIRRORED || sides[1].count < MIRRORED)
            break;
        mirror_ends(&sides[0], x, n, 1);
        mirror_ends(&sides[1], x, n, -1);
        solve_splines(&sides[0], &sides[1]);
        evaluate(&sides[0], n, upper);
        evaluate(&sides[1], n, lower);
        for (int i = 0; i < n; i++)
            x[i] -= 0.5 * (upper[i] + lower[i]);
    }
    free(reals);
    free(positions);
    return done;
}

static PyObject *sift(PyObject *module, PyObject *args)
{
    Py_buffer samples;
    int sifts, done;
    if (!PyArg_ParseTuple(args, "w*i", &samples, &sifts))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    done = sift_mode(samples.buf, (int)(samples.len / sizeof(double)), sifts);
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
