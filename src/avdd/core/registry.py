"""Lazy references to implementations, so that reading a registry loads no heavy library."""

import pkgutil
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Entry:
    """A lazy reference to an implementation."""

    target: str

    @property
    def module_name(self) -> str:
        """The module that defines the implementation."""
        return self.target.partition(":")[0]

    def load(self) -> Any:
        """Import and return the implementation."""
        return pkgutil.resolve_name(self.target)
