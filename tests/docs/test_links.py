"""Every relative link in the project's Markdown files must lead to a file, and its anchor to a heading."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
FENCED_CODE = re.compile(r"^ *(`{3,}).*?^ *\1 *$", re.DOTALL | re.MULTILINE)
INLINE_CODE = re.compile(r"(`+).+?\1")
HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)", re.MULTILINE)


def prose(page):
    return FENCED_CODE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """Names the headings as GitHub does, which numbers the repeats of a title."""
    counts = Counter(
        re.sub(r"[^\w -]", "", LINK_TARGET.sub("", title).strip().lower()).replace(" ", "-")
        for title in HEADING.findall(prose(page))
    )
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def is_broken(page, link):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return False
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return True
    return bool(url.fragment) and target.suffix == ".md" and unquote(url.fragment) not in anchors(target)


def broken_links(page):
    links = [inline or defined for inline, defined in LINK_TARGET.findall(INLINE_CODE.sub("", prose(page)))]
    return [link for link in links if is_broken(page, link)]


def tracked_pages():
    """A source archive has no index, so there the pages at the top and under docs/ stand in."""
    if not (ROOT / ".git").exists():
        return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    names = subprocess.check_output(["git", "ls-files", "-z", "*.md"], cwd=ROOT, text=True)
    return [ROOT / name for name in names.split("\0") if name]


def test_no_page_has_a_broken_link():
    pages = tracked_pages()
    assert ROOT / "README.md" in pages
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("[a](other.md) [b](other.md#the-runjson-file) [c](#top) [d](other.md#flags-1)", []),
        ("[a](https://example.org/missing.md#nowhere)", []),
        ("`[a](missing.md)`\n```cpp\n[](int x) {}\n```", []),
        ("[`a`](missing.md) ![b](missing.png)", ["missing.md", "missing.png"]),
        ("[a]: missing.md", ["missing.md"]),
        ("[a](#nowhere) [b](other.md#flags-2)", ["#nowhere", "other.md#flags-2"]),
        ("[a](other.md#comment)", ["other.md#comment"]),
    ],
)
def test_only_missing_files_and_headings_count_as_broken(tmp_path, text, broken):
    (tmp_path / "other.md").write_text("# The `run.json` file\n## Flags\n## Flags\n```sh\n# comment\n```\n")
    (tmp_path / "page.md").write_text(f"# Top\n{text}\n")
    assert broken_links(tmp_path / "page.md") == broken
