"""The manual's links lead somewhere, and its map of the code is the real one."""

import re

from tests.support.needs import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("ex*/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {path for path, _ in links(ROOT / "README.md")} == set()


def test_the_architecture_names_the_folders_that_there_are():
    packages = [ROOT / "edge/lineside", ROOT / "training/lineside_training"]
    folders = {found.parent.name for package in packages for found in package.glob("*/__init__.py")}
    lines = re.findall(r"^  ((?:\w+/ +)+)", (ROOT / "docs/architecture.md").read_text(), flags=re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(lines))) == folders
    assert [file.name for package in packages for file in package.glob("[a-z]*.py")] == []


def test_troubleshooting_quotes_words_that_the_product_has():
    """The first cell of a row quotes messages, with … where they have names and numbers."""
    source = "".join(file.read_text() for top in ("edge", "training") for file in (ROOT / top).rglob("*.py"))
    cells = re.findall(r"^\| ([^|]*) \|", (ROOT / "docs/troubleshooting.md").read_text(), flags=re.MULTILINE)
    quotes = [quote for cell in cells for quote in re.findall(r"`([^`]+)`", cell)]
    assert len(quotes) > 30
    assert [quote for quote in quotes if not all(words.strip() in source for words in quote.split("…"))] == []
