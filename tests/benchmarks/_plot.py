"""Draws recall against time."""

from textwrap import fill

from cascadekit.report import new_figure

# Milliseconds and AR@1000 on VOC2007 test, on hardware of about 2014, from Hosang, Benenson, Dollár and Schiele,
# "What makes for effective detection proposals?".
PUBLISHED = {
    "MCG": (30_000, 0.574),
    "Selective Search, original": (10_000, 0.519),
    "EdgeBoxes": (300, 0.502),
    "Rahtu et al.": (3000, 0.395),
    "Objectness": (3000, 0.309),
    "BING": (200, 0.273),
}


def plot_recall_against_time(totals):
    figure, (axes,) = new_figure()
    figure.set_size_inches(7.5, 4.4)
    measured = {name: (row["ms"], row["ar@1000"]) for name, row in totals.items()}
    styles = {
        "measured here: VOC2007 val, one thread": (measured, {"color": "tab:blue"}),
        "published: VOC2007 test, hardware of about 2014": (PUBLISHED, {"facecolors": "none", "edgecolors": "grey"}),
    }
    for label, (points, style) in styles.items():
        axes.scatter(*zip(*points.values(), strict=True), label=label, **style)
        for name, point in points.items():
            axes.annotate(fill(name, 16), point, (0, 7), textcoords="offset points", ha="center", fontsize=9)
    axes.set(xscale="log", xlim=(3, 10**5), ylim=(0.2, 0.85), xlabel="milliseconds an image", ylabel="AR@1000")
    axes.grid(alpha=0.25)
    axes.legend(loc="upper right", fontsize=9)
    return figure
