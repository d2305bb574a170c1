"""Convert the chapters' Markdown, which any notebook viewer can render, to the site's MyST.

book/reference/chapters.md describes the source forms. An anchor such as ``eq-index`` is local to
its notebook, so on the site it gains the chapter's name: ``eq-ucb-index``.
"""

import json
import re
from pathlib import PurePosixPath
from typing import Any

from banditattack.book.records import make_label

STATEMENTS = ("algorithm", "definition", "lemma", "proposition", "theorem")
ROLES = {"eq": "eq", "figure": "numref", "table": "numref"} | dict.fromkeys(STATEMENTS, "prf:ref")

BOX = re.compile(
    r'<blockquote(?: id="([\w-]+)")?>\s*\*\*(\w+)\*\*(?: \((.+?)\))?\n\n(.*?)\s*</blockquote>',
    re.DOTALL,
)
DETAILS = re.compile(r"<details>\s*<summary>(.+?)</summary>\s*(.*?)\s*</details>", re.DOTALL)
EQUATION = re.compile(r'<a id="(eq-[\w-]+)"></a>\s*(\$\$\n.*?)\n\\tag\{\d+\}\n\$\$', re.DOTALL)
ANCHOR = re.compile(r'<a id="([\w-]+)"></a>\s*(?=#)')
CITATION = re.compile(r"(\()?\[[^\[\]]+\]\(#cite-(\w+)\)(?(1)\))")
LINK = re.compile(r"\[([^\[\]]+)\]\(([\w./-]+\.ipynb)?#([\w-]+)\)")
KEYWORDS = re.compile(r"<!-- keywords: (.+?) -->")


def format_directive(name: str, argument: str, options: dict[str, Any], body: str) -> str:
    """Return a MyST directive, with a fence longer than any in its `body`."""
    # Tildes, because the title of a fence of backticks cannot contain a backtick.
    fence = "~" * (1 + max(map(len, re.findall("~+", body + " ~~"))))
    lines = [f"{fence}{{{name}}} {' '.join(argument.split())}".rstrip()]
    lines += [f":{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in options.items()]
    return "\n".join([*lines, *(["", body] if body else []), fence])


def convert_markdown(text: str, chapter: str) -> str:
    """Return `text` with its boxes, equation labels, citations and links as MyST."""

    def qualify_anchor(anchor: str, owner: str = chapter) -> str:
        kind, _, name = anchor.partition("-")
        return make_label(kind, owner, name)

    def convert_link(match: re.Match[str]) -> str:
        link_text, path, anchor = match.groups()
        label = qualify_anchor(anchor, PurePosixPath(path).stem if path else chapter)
        role = ROLES.get(anchor.partition("-")[0])
        return f"{{{role}}}`{label}`" if role else f"[{link_text}](#{label})"

    def convert_box(match: re.Match[str]) -> str:
        anchor, title, subtitle, body = match.groups()
        kind = title.lower()
        if kind in (*STATEMENTS, "proof"):
            options = {"label": qualify_anchor(anchor)} if anchor else {}
            return format_directive(f"prf:{kind}", subtitle or "", options, body)
        return format_directive("admonition", title, {"class": kind}, body)

    def convert_keywords(match: re.Match[str]) -> str:
        # Sphinx's search ignores digits, except in index entries, and ranks main ("!") ones first.
        entries = ", ".join(f"! {keyword}" for keyword in match[1].split(", "))
        return format_directive("index", entries, {}, "")

    text = CITATION.sub(lambda match: f"{{cite:{'p' if match[1] else 't'}}}`{match[2]}`", text)
    text = LINK.sub(convert_link, text)
    text = EQUATION.sub(lambda match: f"{match[2]}\n$$ ({qualify_anchor(match[1])})", text)
    text = ANCHOR.sub(lambda match: f"({qualify_anchor(match[1])})=\n", text)
    text = KEYWORDS.sub(convert_keywords, text)
    text = DETAILS.sub(lambda match: format_directive("dropdown", match[1], {}, match[2]), text)
    return BOX.sub(convert_box, text)
