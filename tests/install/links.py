"""usage: links.py FOLDER. Fails if a page under it links to a file or a heading that is not there."""

import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose(page), re.M)
    }


links = [
    (page, *link)
    for page in Path(sys.argv[1]).rglob("*.md")
    for link in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
]
targets = [(page, page.parent / name if name else page, anchor) for page, name, anchor in links]
dead = [
    f"{page}: {to}#{anchor}"
    for page, to, anchor in targets
    if not to.exists() or (anchor and anchor not in anchors(to))
]
assert len(links) > 50 and not dead, "\n".join(dead)
