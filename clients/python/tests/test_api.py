"""The public API is what api.txt lists. To change it, run this file and save what it prints."""

import inspect
import re
import unittest
from pathlib import Path

import lualock

LISTING = Path(__file__).resolve().parents[1] / "api.txt"
SPECIAL = {"__init__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__await__"}
# Their objects come from a Client, so their constructors are not public.
MADE_BY_US = {"Lock", "Acquisition"}


def members(kind: type) -> dict[str, object]:
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("lualock")]
    return {name: member for base in ours for name, member in vars(base).items()}


def describe(title: str, kind: type) -> list[str]:
    bases = [base.__name__ for base in kind.__mro__[1:] if issubclass(base, Exception)]
    lines = [f"class {title}({', '.join(bases)})"]
    fields = getattr(kind, "__dataclass_fields__", {})
    lines += [f"{title}.{name}: {field.type}" for name, field in fields.items()]
    for name, member in sorted(members(kind).items()):
        hidden = name == "__init__" and (fields or kind.__name__ in MADE_BY_US)
        if hidden or name.startswith("_") and name not in SPECIAL:
            continue
        if isinstance(member, property):
            lines.append(f"{title}.{name}: {member.fget.__annotations__['return']}")
        else:
            prefix = "async " if inspect.iscoroutinefunction(member) else ""
            # The annotations are strings, which a signature shows in quotes.
            signature = re.sub(r"'([^',)][^']*)'", r"\1", str(inspect.signature(member)))
            lines.append(f"{prefix}{title}.{name}{signature}")
    return lines


def listing() -> str:
    lines = []
    for module in (lualock, lualock.asyncio):
        for name in sorted(module.__all__):
            lines += describe(f"{module.__name__}.{name}", getattr(module, name))
    return "\n".join(lines) + "\n"


class APITest(unittest.TestCase):
    maxDiff = None

    def test_the_listing_is_the_public_api(self) -> None:
        self.assertEqual(listing(), LISTING.read_text())


if __name__ == "__main__":
    print(listing(), end="")
