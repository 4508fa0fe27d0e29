"""A Word document as HTML. Mammoth converts it, once what it would drop is plain text and what is hidden is gone."""

import html
import io
import posixpath
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree

# An equation's parts on one line. Run together, a half would read as 12.
_MATH = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "deg": "[{}]", "rad": "√({})", "mr": "[{}]"}


def to_html(path: Path) -> str:
    parser = etree.XMLParser(resolve_entities=False)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith((".xml", ".rels")) and "customXml" not in name]
        parts = {name: etree.parse(archive.open(name), parser) for name in names}
    styles = {_value(style, "styleId"): style for part in parts.values() for style in part.iterfind("{*}style")}
    with zipfile.ZipFile(plain := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            _as_shown(part, styles)
            archive.writestr(name, etree.tostring(part))
    body = mammoth.convert_to_html(
        plain, style_map="p[style-name='Title'] => h1:fresh", external_file_access=False, convert_image=lambda _: []
    )
    return "".join(f"<p>{html.escape(line)}</p>" for line in dict.fromkeys(_margins(parts))) + str(body.value)


def _as_shown(part: Any, styles: dict[str, Any]) -> None:
    etree.strip_elements(part, etree.Entity, with_tail=False)
    for run in part.findall(".//{*}r"):
        if _is_hidden(run, styles) or run.getparent().tag.endswith(("}del", "}moveFrom")):
            run.clear()
    for equation in part.findall(".//{*}oMath"):
        text, word = _linear(equation), f"{{{etree.QName(part.getroot()).namespace}}}"
        equation.clear()
        equation.tag = f"{word}r"
        etree.SubElement(equation, f"{word}t").text = text
    etree.strip_tags(part, "{*}oMathPara", "{*}fldSimple", "{*}dir", "{*}bdo")


def _is_hidden(run: Any, styles: dict[str, Any]) -> bool:
    """The run decides, or else its style or its paragraph's, each with those that it is based on."""
    paragraph = next(run.iterancestors("{*}p"), run)
    deciders = [run]
    for named in (run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle")):
        while named is not None and (style := styles.get(_value(named))) is not None and style not in deciders:
            deciders.append(style)
            named = style.find("{*}basedOn")
    return _is_on(next((mark for decider in deciders for mark in decider.iterfind("{*}rPr/{*}vanish")), None))


def _linear(node: Any) -> str:
    kind = str(node.tag).rpartition("}")[2]
    signs = {sign.tag.rpartition("}")[2]: _value(sign) for sign in node.iterfind(f"{{*}}{kind}Pr/*")}
    if kind == "d":
        inside = signs.get("sepChr", "|").join(map(_linear, node.iterfind("{*}e")))
        return f"{signs.get('begChr', '(')}{inside}{signs.get('endChr', ')')}"
    text = (node.text or "") if kind == "t" else (" " if kind in ("mr", "eqArr") else "").join(map(_linear, node))
    return signs.get("chr", "∫" if kind == "nary" else "") + (text and _MATH.get(kind, "{}").format(text))


def _margins(parts: dict[str, Any]) -> Iterator[str]:
    """Page headers, footers and watermarks. A file also keeps those for first and even pages that are switched off."""
    has_even = any(_is_on(part.find("{*}evenAndOddHeaders")) for part in parts.values())
    for name, part in parts.items():
        for used in part.iter("{*}headerReference", "{*}footerReference"):
            if {"first": _is_on(used.getparent().find("{*}titlePg")), "even": has_even}.get(_value(used, "type"), True):
                folder, file = posixpath.split(name)
                links = {link.get("Id"): link.get("Target") for link in parts[f"{folder}/_rels/{file}.rels"].getroot()}
                margin = parts[posixpath.join(folder, links[_value(used, "id")]).lstrip("/")]
                etree.strip_elements(margin, "{*}Choice")  # Its fallback says the same.
                pieces = margin.iter("{*}t", "{*}textpath", "{*}p", "{*}tab", "{*}ptab", "{*}br")
                if text := "".join(piece.text or f" {piece.get('string', '')} " for piece in pieces).strip():
                    yield f"Page {'header' if 'header' in used.tag else 'footer'}: {text}"


def _is_on(switch: Any) -> bool:
    return switch is not None and _value(switch) not in ("0", "false", "off")


def _value(node: Any, attribute: str = "val") -> str:
    return next((value for name, value in node.items() if name.endswith(f"}}{attribute}")), "")
