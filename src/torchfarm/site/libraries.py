"""The newest release of each library for each torch: in the terminal, in Markdown and on the page."""


def libraries_text(searches):
    return ""
