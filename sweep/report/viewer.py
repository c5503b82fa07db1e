"""The page as MLflow shows it.

MLflow puts a page in a sandboxed frame without an address, from which no link can reach another
file, open a tab or start a download. So this copy holds the tables' files, and its links show them.
"""

import re
from collections.abc import Mapping
from html import escape

# Users' text cannot pose as such a link, as the page escapes it.
_LINK = re.compile(r'<a class="file" href="((?:tables|figures)/([\w-]+)\.(\w+))">')


def with_files_inside(page: bytes, files: Mapping[str, bytes]) -> bytes:
    sheets = []

    def link_to_sheet(link: re.Match[str]) -> str:
        path, name, kind = link.groups()
        if kind == "pdf" or path not in files:
            content = (
                "<p>MLflow lets no page open a file. In the list of artifacts on the left, choose "
                f"<b>report/{path}</b>.</p>"
            )
        else:
            text = escape(files[path].decode("utf-8-sig", "replace"))
            content = f"<p>One click selects it all.</p><pre>{text}</pre>"
        sheets.append(
            f'<aside class="sheet" id="{name}.{kind}"><p><a href="#{name}">Close</a> '
            f"<code>report/{path}</code></p>{content}</aside>\n"
        )
        return f'<a class="file" href="#{name}.{kind}">'

    html = _LINK.sub(link_to_sheet, page.decode(errors="replace"))
    return html.replace("</body>", f"{''.join(sheets)}</body>").encode()
