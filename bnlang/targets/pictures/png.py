"""SVG to pixels."""

import math
from xml.etree.ElementTree import fromstring

import resvg_py

from bnlang.errors import BnError
from bnlang.targets import mistakes
from bnlang.targets.pictures.svg import FONTS

_ZOOM, _MOST_PIXELS, _LONGEST_SIDE = 2, 2**25, 2**15
_QUICK_PIXELS = 2**23  # about half a second's work
_PROBE = """<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">
<text y="9" font-family="{}">{}</text></svg>"""


def pixels(svg: str) -> bytes:
    """A small picture is enlarged, for sharp text. Only a huge one is shrunk."""
    with_letter, without = (resvg_py.svg_to_bytes(_PROBE.format(FONTS, x)) for x in ("M", ""))
    if with_letter == without:  # it would leave all text out, and say nothing
        raise BnError(mistakes.no_font())
    width, height = (int(fromstring(svg).attrib[side]) for side in ("width", "height"))
    quick, most = (math.sqrt(each / width / height) for each in (_QUICK_PIXELS, _MOST_PIXELS))
    zoom = min(_ZOOM, max(1, quick), most, _LONGEST_SIDE / max(width, height))
    return resvg_py.svg_to_bytes(svg, zoom=zoom)
