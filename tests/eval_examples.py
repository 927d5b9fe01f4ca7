"""Scripted answers for the example suite, and tiny suites to evaluate on."""

from scripted import analysis, change, conclusion, purpose_of, text_of

EXAMPLE_FIXES = {
    "pages.py": ("    return items // per_page", "    return -(-items // per_page)"),
    "ratings.py": (
        "    return sum(stars) / len(stars)",
        "    return sum(stars) / len(stars) if stars else 0",
    ),
    "headers.py": ('    name, value = line.split(":")', '    name, value = line.split(":", 1)'),
    "stock.py": (
        "        stock[product] = quantity",
        "        stock[product] = stock.get(product, 0) + quantity",
    ),
    "scores.py": ("    return sorted(scores)[:count]", "    return sorted(scores, reverse=True)[:count]"),
    "shipping.py": ("    if total > 50:", "    if total >= 50:"),
}
GIVE_UP = "Give up at once."


def answer(request, fixes=EXAMPLE_FIXES):
    """The right fix for the file that the request names, unless its prompts say to give up."""
    text = text_of(request)
    if purpose_of(request) == "conclude":
        return conclusion()
    if purpose_of(request) == "analyze":
        return analysis(confidence=0.2, handover="Too hard.") if GIVE_UP in text else analysis(confidence=0.9)
    file = next(file for file in fixes if file in text)
    return change(file, *fixes[file])


def variant(folder, **files):
    """A variant folder. A file's name is given with `_` for its dot."""
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return str(folder)
