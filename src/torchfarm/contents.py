"""The public names for looking up what each release contains. docs/contents.md describes them."""

from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents, Export, Presence, Symbol, published

__all__ = ["Build", "Contents", "Export", "Presence", "Symbol", "published"]
