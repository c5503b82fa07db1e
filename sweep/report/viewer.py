"""The page as MLflow shows it.

MLflow puts a page in a sandboxed frame without an address. No link there can reach a file, open a
tab, start a download or even jump within the page, but scripts run. So this copy holds the tables'
files, and a script follows its links.
"""

import base64
import hashlib
import re
from collections.abc import Mapping
from html import escape

# Users' text cannot pose as such a link, as the page escapes it.
_LINK = re.compile(r'<a class="file" href="((?:tables|figures)/([\w-]+)\.(\w+))">')
_SCRIPT = """
addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  const target = document.getElementById(link.getAttribute("href").slice(1));
  for (const sheet of document.querySelectorAll(".sheet")) sheet.hidden = sheet !== target;
  target.scrollIntoView();
});
"""
_SCRIPT_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = '"Content-Security-Policy" content="'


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
            f'<aside class="sheet" id="{name}.{kind}" hidden><p><a href="#{name}">Close</a> '
            f"<code>report/{path}</code></p>{content}</aside>\n"
        )
        return f'<a class="file" href="#{name}.{kind}">'

    html = _LINK.sub(link_to_sheet, page.decode(errors="replace"))
    html = html.replace(_POLICY, f"{_POLICY}script-src 'sha256-{_SCRIPT_DIGEST}'; ", 1)
    return html.replace("</body>", f"{''.join(sheets)}<script>{_SCRIPT}</script></body>").encode()
