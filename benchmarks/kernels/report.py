"""The tables and the chart, from a file of results."""

from collections import defaultdict
from html import escape
from math import inf

from benchmarks.kernels.cases import geometric_mean

IMPLS = {
    "ours": ("stridewatch_kernels", "#0b6bcb"),
    "compile": ("torch.compile", "#e08a00"),
    "eager": ("eager", "#8a8f98"),
}
_NOT_RANKED = ("layouts", "index_add, equal")


def of_copy(rows, impl):
    return [100 * row["copy_us"] / row[f"{impl}_us"] for row in rows if f"{impl}_us" in row]


def _cell(shares):
    return f"{geometric_mean(shares):.1f} / {min(shares):.1f}" if shares else "not timed"


def ranked_groups(rows):
    groups = defaultdict(list)
    for row in rows:
        if row["group"] not in _NOT_RANKED:
            groups[row["group"]].append(row)
    return groups


def tables(results):
    rows = results["cases"]
    lines = [", ".join(results["machine"]), "", "Percent of copy, as geometric mean / worst case:", ""]
    lines += ["| cases | ours | torch.compile | eager | our time over the faster's, at most | over 1.03x |"]
    lines += ["| --- " * 6 + "|"]
    for name, group in ranked_groups(rows).items():
        cells = [_cell(of_copy(group, impl)) for impl in IMPLS]
        ratios = [row["ours_us"] / min(row["eager_us"], row.get("compile_us", inf)) for row in group]
        lines.append(
            f"| {name} ({len(group)}) | {' | '.join(cells)} | {max(ratios):.2f}x | {sum(r > 1.03 for r in ratios)} |"
        )
    lines += ["", "| check | measured | at |", "| --- " * 3 + "|"]
    lines += [f"| {' | '.join(cells)} |" for cells in _checks(rows)]
    return "\n".join(lines)


def _checks(rows):
    def worst(title, among, figure, unit):
        if among:
            row = max(among, key=figure)
            yield title, f"{figure(row):.2f}{unit}", row["name"]

    def over_eager(row):
        return row["ours_us"] / row["eager_us"]

    by_name = {row["name"]: row for row in rows}
    yield "wrong results", str(sum(not row["right"] for row in rows)), f"{len(rows)} cases"
    if table := [row for row in rows if row["group"] in ("index_add, unique", "index_add, repeats")]:
        yield "index_add: eager over ours, geometric mean", f"{1 / geometric_mean([*map(over_eager, table)]):.2f}x", ""
    equal = [row for row in rows if row["group"] == "index_add, equal"]
    yield from worst("index_add with every index equal: ours over eager", equal, over_eager, "x")
    moved = [row for row in rows if row["baseline"] in by_name]
    yield from worst("any layout: ours over eager", moved, over_eager, "x")
    steps = [row for row in moved if row["baseline"] == "layer_norm_step"]
    title = "the mixer's layer_norm: ours over eager on contiguous operands"
    yield from worst(title, steps, lambda row: row["ours_us"] / by_name[row["baseline"]]["eager_us"], "x")
    for op in ("permute", "mul", "index_select", "index_add"):
        for layouts in (("padded", "offset"), ("transposed",)):
            among = [row for row in moved if row["name"].startswith(op) and row["name"].endswith(layouts)]
            title = f"{op}: {' or '.join(layouts)} over contiguous"
            yield from worst(title, among, lambda row: row["ours_us"] / by_name[row["baseline"]]["ours_us"], "x")
    yield from worst("first call on a new shape", rows, lambda row: row["first_call_s"], " s")
    yield from worst("host time a launch", rows, lambda row: row["host_us"] / row["launches"], " us")


def chart(results):
    """A dot for each case and a bar at each geometric mean, as SVG."""
    groups, left, scale = ranked_groups(results["cases"]), 220, 4.4
    width, height = 780, 70 + 46 * len(groups)
    parts = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    for percent in range(0, 121, 20):
        x, colour = left + percent * scale, "#555" if percent == 100 else "#e4e4e4"
        parts.append(f'<path d="M{x:.0f} 30V{height - 40}" stroke="{colour}"/>')
        parts.append(f'<text x="{x:.0f}" y="{height - 25}" text-anchor="middle">{percent}%</text>')
    caption = f"speed as a share of a device copy of the same bytes, {results['machine'][0]}"
    parts.append(f'<text x="{left}" y="{height - 7}">{escape(caption)}</text>')
    for place, (impl, (label, colour)) in enumerate(IMPLS.items()):
        parts.append(f'<text x="{left + 170 * place}" y="18" fill="{colour}" font-weight="bold">{label}</text>')
        for number, group in enumerate(groups.values()):
            y, shares = 42 + 46 * number + 11 * place, of_copy(group, impl)
            if not shares:
                continue
            dots = "".join(f'<circle cx="{left + min(share, 120) * scale:.0f}" cy="{y}" r="3"/>' for share in shares)
            parts.append(f'<g fill="{colour}" fill-opacity=".45">{dots}</g>')
            mean = left + min(geometric_mean(shares), 120) * scale
            parts.append(f'<path d="M{mean:.0f} {y - 5}v10" stroke="#000" stroke-width="2"/>')
    for number, name in enumerate(groups):
        parts.append(f'<text x="{left - 10}" y="{57 + 46 * number}" text-anchor="end">{escape(name)}</text>')
    style = 'font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {style}>'
    return "\n".join([head, *parts, "</svg>", ""])
