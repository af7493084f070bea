"""Draws each workload's times as bars, against the slowest of them."""

from html import escape

SERIES = {
    "peer": ("Spring Batch", "#9aa3ad"),
    "database": ("The database alone", "#e0a030"),
    "tranche": ("Tranche", "#2767c9"),
}
LEFT, BAR_WIDTH, BAR_HEIGHT, GAP = 310, 420, 12, 12


def draw(times: dict[str, dict[str, float]]) -> str:
    shapes = []
    for place, (label, colour) in enumerate(reversed(SERIES.values())):
        x = LEFT + 150 * place
        shapes.append(f'<rect x="{x}" y="12" width="11" height="11" fill="{colour}"/>')
        shapes.append(f'<text x="{x + 16}" y="22">{label}</text>')
    y = 40
    for title, seconds in times.items():
        middle = y + len(seconds) * BAR_HEIGHT // 2 + 4
        shapes.append(f'<text x="{LEFT - 8}" y="{middle}" text-anchor="end">{escape(title)}</text>')
        for name in filter(seconds.__contains__, reversed(SERIES)):
            width = round(BAR_WIDTH * seconds[name] / max(seconds.values()))
            shapes.append(
                f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR_HEIGHT - 1}" fill="{SERIES[name][1]}"/>'
            )
            shapes.append(f'<text x="{LEFT + width + 4}" y="{y + 10}" font-size="10">{seconds[name]:.2f} s</text>')
            y += BAR_HEIGHT
        y += GAP
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{y}" font-family="sans-serif" font-size="12">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
