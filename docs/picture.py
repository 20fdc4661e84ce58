"""Draw the README's picture. Needs Pillow, and the font DejaVu Sans Mono."""

from pathlib import Path

from pygments import highlight
from pygments.formatters import ImageFormatter
from pygments.lexers import get_lexer_by_name

SOURCE = """\
## Someone has broken in.
Burglary   < 0.001 >
Earthquake < 0.002 >

Alarm | Burglary, Earthquake <
  true,  true  : 0.95
  true,  false : 0.94
  false, true  : 0.29
  false, false : 0.001
>

JohnCalls | Alarm < true: 0.90; false: 0.05 >
MaryCalls | Alarm < true: 0.70; false: 0.01 >

assert P(Burglary | JohnCalls, MaryCalls) ~= 0.284
assert P(Burglary | Alarm) > P(Burglary | Alarm, Earthquake)  # explaining away
"""

formatter = ImageFormatter(
    style="monokai", font_size=17, line_numbers=False, image_pad=22, line_pad=5
)
picture = highlight(SOURCE, get_lexer_by_name("bn"), formatter)
Path(__file__).with_name("burglary.png").write_bytes(picture)
