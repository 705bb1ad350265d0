"""Plot what `detect` finds, to judge it by eye where there are no labels.

python benchmarks/changes_plot.py SERIES.jsonl.gz OUT.html
"""

import argparse
import gzip
import html
import json

from plotly.subplots import make_subplots

from stridewatch.analysis.changes import detect

COLUMNS = 4
COLOURS = {"step": "crimson", "creep": "seagreen"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("series")
    parser.add_argument("out")
    args = parser.parse_args()
    with gzip.open(args.series, "rt") as lines:
        series = [json.loads(line) for line in lines]
    rows = -(-len(series) // COLUMNS)
    figure = make_subplots(rows, COLUMNS, subplot_titles=[html.escape(str(one["id"])) for one in series])
    for number, one in enumerate(series):
        cell = {"row": number // COLUMNS + 1, "col": number % COLUMNS + 1}
        figure.add_scatter(y=one["values"], mode="markers", marker={"size": 3, "color": "steelblue"}, **cell)
        for change in detect(one["values"]):
            x, y = [change.start - 0.5, change.index - 0.5], [change.before, change.after]
            figure.add_scatter(x=x, y=y, mode="lines", line_color=COLOURS[change.kind], **cell)
    figure.update_layout(height=220 * rows, showlegend=False, template="plotly_white").write_html(args.out)


if __name__ == "__main__":
    main()
