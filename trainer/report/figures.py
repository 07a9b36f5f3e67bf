"""The report's charts."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE

from edge.window import FloatArray
from trainer.data.examples import Examples, Indices, condition_of
from trainer.fitting import Fitted, Outputs, class_numbers

PANEL_INCHES = (3.6, 2.9)
COLUMNS = 3
PLANE_POINTS = 80
MARKERS = "os^Dv<>P"


def search_progress(model: Fitted) -> Figure:
    figure = Figure(figsize=(7.2, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, history in model.search.histories.items():
        axes.plot(range(1, len(history) + 1), history, "o-", label=name)
    axes.set(xlabel="generation", ylabel=f"best {model.search.fitness}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper")
    return figure


def reconstructions(outputs: Outputs) -> Figure:
    figure, panels = _panels(len(outputs.codes))
    for block, axes in zip(outputs.codes, panels, strict=True):
        scaled, rebuilt = outputs.scaled[:, block.columns], outputs.rebuilt[:, block.columns]
        errors = np.mean((scaled - rebuilt) ** 2, axis=1)
        median = errors.argsort()[len(errors) // 2]
        axes.plot(scaled[median], label="features")
        axes.plot(rebuilt[median], "--", label="rebuilt")
        axes.set(title=f"{block.name}: MSE {errors[median]:.1e}", xlabel="feature")
    panels[0].legend()
    return figure


def code_map(outputs: Outputs, examples: Examples, seed: int) -> Figure:
    codes = np.hstack(list(outputs.codes.values()))
    embedding = TSNE(perplexity=min(30, (len(codes) - 1) / 3), max_iter=500, random_state=seed)
    figure = Figure(figsize=(7.2, 4), layout="constrained")
    axes = figure.subplots()
    names = [condition_of(fault) for fault in examples.classes]
    _scatter(axes, embedding.fit_transform(codes), class_numbers(examples, examples.classes), names)
    axes.set(xticks=[], yticks=[])
    return figure


def grade_planes(model: Fitted, outputs: Outputs, examples: Examples) -> Figure:
    graders = model.networks.description.graders
    figure, panels = _panels(len(graders))
    steps = np.linspace(0, 1, PLANE_POINTS)
    plane = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    for (fault, grader), axes in zip(graders.items(), panels, strict=True):
        levels = np.full(len(examples), -1)
        levels[examples.faults == "none"] = 0
        for level, grade in enumerate(grader.grades, 1):
            levels[(examples.faults == fault) & (examples.grades == grade)] = level
        points = grader.project(outputs.scaled)[levels >= 0]
        if len(points):
            # On any further axes, each place takes the values of the window nearest to it.
            nearest = np.linalg.norm(plane[:, None] - points[:, :2], axis=-1).argmin(axis=1)
            places = np.hstack([plane, points[nearest, 2:]])
            graph = model.networks.graphs[grader.graph]
            regions = np.reshape([graph(place).argmax() for place in places], (PLANE_POINTS, -1))
            count = len(grader.grades) + 1
            shades = np.array([_colour(level) for level in range(count)])[regions]
            axes.imshow(shades, origin="lower", extent=(0, 1, 0, 1), aspect="auto", alpha=0.2)
        _scatter(axes, points, levels[levels >= 0], ["healthy", *map("{:g}".format, grader.grades)])
        axes.set(title=fault, xlabel="LDA 1", ylabel="LDA 2")
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, COLUMNS)
    rows = -(-count // columns)
    size = (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _scatter(axes: Axes, points: FloatArray, labels: Indices, names: Sequence[str]) -> None:
    dots = [
        axes.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            s=10,
            color=_colour(label),
            marker=MARKERS[label % len(MARKERS)],
        )
        for label in range(len(names))
    ]
    axes.legend(dots, names, fontsize="small")


def _colour(label: int) -> tuple[float, float, float, float]:
    return colormaps["tab10"](label % 10)
