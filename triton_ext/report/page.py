"""One self-contained HTML page for any number of kernels. It has no script, and all text is escaped."""

from html import escape

from . import Report, pictures, wording

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>triton-ext report</title>
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 1080px;
  margin: 0 auto; padding: 8px 20px 40px; overflow-wrap: anywhere }
h1 { font-size: 20px; border-bottom: 2px solid #1d2430; padding-bottom: 4px }
h2 { font-size: 15px; margin: 20px 0 6px }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { text-align: left; padding: 2px 14px 2px 0; border-bottom: 1px solid #e3e7ed; vertical-align: top }
th, dt, figcaption, .legend { color: #566072; font-weight: normal }
svg text { font-size: 12px; fill: #566072; pointer-events: none }
svg .label { fill: #1d2430 } .middle { text-anchor: middle } .end { text-anchor: end }
rect { stroke: #fff; stroke-width: .6 } rect:hover { stroke: #1d2430; stroke-width: 1.5 }
.grid { stroke: #e3e7ed } .lower_bound { stroke: #1d2430; stroke-dasharray: 5 4 } .limit { stroke: #c4281c }
.buffer { fill: #8fbbe8; background: #8fbbe8 } .scratch { fill: #f3bb6c; background: #f3bb6c }
.mbarrier { fill: #2f8f6b; background: #2f8f6b } .other { fill: #9a7fd1; background: #9a7fd1 }
.clash { fill: #e5483b; fill-opacity: .7; background: #e5483b }
.bad { color: #c4281c; font-weight: bold }
.legend { margin: 4px 0 8px } .legend span { margin-right: 14px; display: inline-block }
.legend i { display: inline-block; width: 22px; height: 11px; margin-right: 5px }
article { border-top: 1px solid #e3e7ed; padding: 8px 0 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 14px; margin: 4px 0 8px } dd { margin: 0 }
.pair { display: flex; flex-wrap: wrap; gap: 8px 28px }
figure { margin: 0; min-width: 160px; max-width: 384px }
img { image-rendering: pixelated; display: block; max-width: 100% }
summary { cursor: pointer } code { font-size: 12px }
</style>
"""
_KEYS = {"buffer": "buffer", "scratch": "scratch of an op", "mbarrier": "mbarrier", "other": "Triton's own"}
_LEGEND = "".join(f'<span><i class="{style}"></i>{escape(words)}</span>' for style, words in _KEYS.items())


def _tag(name: str, text: str, style: str = "") -> str:
    return f"<{name}{style and f' class={style}'}>{escape(text)}</{name}>"


def _table(rows: wording.Rows) -> str:
    lines = ("".join(_tag("td" if index else "th", cell) for cell in row) for index, row in enumerate(rows))
    return f'<div class="scroll"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def _memory(kernel: Report) -> list[str]:
    memory, parts = kernel["memory"], []
    for space in wording.spaces_of(memory):
        parts.append(_tag("h2", wording.totals(memory, space).capitalize()))
        for index, function in enumerate(memory["functions"]):
            if len(rows := wording.buffer_rows(function, space)) == 1:
                continue
            if index:
                parts.append(_tag("p", wording.callee_note(function)))
            else:
                parts += [pictures.charts(function, space, memory[space]), f'<p class="legend">{_LEGEND}</p>']
            parts.append(_table(rows))
    overlaps = wording.overlaps(memory)
    return parts + [_tag("p", line, "bad" * (line in overlaps)) for line in wording.verdicts(kernel)]


def _convert(convert: Report) -> str:
    facts = {
        "lowered through": wording.lowering(convert),
        "cost": wording.cost(convert),
        "conflict": wording.conflict(convert),
        "best alternative": wording.alternative(convert),
    }
    bases = convert["to"]["bases"]
    return (
        "<article>"
        + _tag("b", f"{wording.tensor(convert)} at {convert['source']}")
        + f"<dl>{''.join(_tag('dt', name) + _tag('dd', fact) for name, fact in facts.items())}</dl>"
        + '<div class="pair">'
        + "".join(pictures.layout(side, convert["shape"], convert[side]) for side in ("from", "to"))
        + f"</div>{pictures.warp_legend(bases) if bases else ''}</article>"
    )


def render(kernels: list[Report]) -> str:
    parts = [_HEAD]
    if len(kernels) > 1:
        links = (
            f'<li><a href="#kernel{index}">{escape(kernel["kernel"])} on {escape(kernel["target"])}</a></li>'
            for index, kernel in enumerate(kernels)
        )
        parts.append(f"<nav><ul>{''.join(links)}</ul></nav>")
    for index, kernel in enumerate(map(wording.shorten_sources, kernels)):
        parts.append(f'<section id="kernel{index}">')
        if "error" in kernel:
            parts += [_tag("h1", kernel["kernel"]), _tag("p", kernel["error"], "bad")]
        else:
            parts += [_tag("h1", wording.title(kernel)), *_memory(kernel)]
            parts.append(_tag("h2", wording.solution(kernel["layouts"])))
            parts += map(
                _convert, sorted(kernel["layouts"]["converts"], key=lambda entry: -(entry["cost"] or 0))
            )
        parts.append("</section>")
    # Character references keep the page right whatever encoding it is redirected in.
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode() + "\n</html>"
