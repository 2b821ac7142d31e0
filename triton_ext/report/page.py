"""Self-contained HTML pages. They have no script, and all text is escaped."""

from typing import Any

import jinja2

from . import Report, advice, charts, estimates, pictures, source_lines, timings, wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    advice=advice,
    charts=charts,
    estimates=estimates,
    pictures=pictures,
    source_lines=source_lines,
    timings=timings,
    wording=wording,
)
_TEMPLATES.filters["total_us"] = estimates.total_us


def _fill(template: str, **values: Any) -> str:
    # Character references keep the page right whatever encoding it is redirected in.
    return _TEMPLATES.get_template(template).render(values).encode("ascii", "xmlcharrefreplace").decode()


def render(kernels: list[Report]) -> str:
    return _fill("page.html", kernels=list(map(wording.shorten_sources, kernels)))


def render_timings(command: str, found: timings.Findings) -> str:
    return _fill("bench.html", command=command, found=found, kernels=found.kernels)


def render_estimate(command: str, found: estimates.Estimate) -> str:
    return _fill("estimate.html", command=command, found=found)
