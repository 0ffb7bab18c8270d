"""LaTeX as MathML, which browsers display without a script or a downloaded font."""

import re
from html import unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from theory_reports.formatting import plain

# The attributes that are kept. LaTeX can also ask for links and styles, which a results file must not add.
LAYOUT = {"accent", "displaystyle", "fence", "form", "linethickness", "mathvariant", "maxsize", "minsize"}
LAYOUT |= {"movablelimits", "stretchy", "width"}


def mathml(latex: str) -> Markup:
    try:
        formula = convert_to_element(plain(latex))
    except Exception:  # The converter's errors share no base class.
        return Markup("<code>{}</code>").format(plain(latex))
    return _serialised(formula)


def _serialised(element: Element) -> Markup:
    """The element as escaped markup. The converter's own writer unescapes text, which would let HTML through."""
    attributes = [Markup(' {}="{}"').format(name, value) for name, value in element.items() if name in LAYOUT]
    # The converter leaves the backslash on an operator that it does not know, such as \arg.
    text = re.sub(r"^\\(?=[a-z]+$)", "", unescape(element.text or ""))
    content = escape(plain(text)) + Markup().join(map(_serialised, element))
    return Markup("<{0}{1}>{2}</{0}>").format(element.tag, Markup().join(attributes), content)
