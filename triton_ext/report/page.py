"""One self-contained HTML page for any number of kernels. It has no script, and all text is escaped."""

import jinja2

from . import Report, charts, pictures, wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(charts=charts, pictures=pictures, wording=wording)


def render(kernels: list[Report]) -> str:
    page = _TEMPLATES.get_template("page.html").render(kernels=list(map(wording.shorten_sources, kernels)))
    # Character references keep the page right whatever encoding it is redirected in.
    return page.encode("ascii", "xmlcharrefreplace").decode()
