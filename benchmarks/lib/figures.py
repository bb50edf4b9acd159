"""Saving the figures of the manual."""

from matplotlib import rc_context


def save_figure(figure, file):
    """Keep its words as text, which makes an SVG file small and searchable."""
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file)
