"""A Griffe extension for docstrings that describe several parameters in one entry."""

import griffe


class GroupedParameters(griffe.Extension):
    """Gives each parameter of an entry such as `ds, eps` its own type and default.

    Griffe would give all of them the type and the default of the first.
    """

    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        """Correct the parsed docstring of a function from its signature."""
        for section in func.docstring.parsed if func.docstring else ():
            if section.kind is not griffe.DocstringSectionKind.parameters:
                continue
            for entry in section.value:
                if entry.name not in func.parameters:
                    continue
                parameter = func.parameters[entry.name]
                entry.value = parameter.default
                if any(entry.annotation is other.annotation for other in func.parameters):
                    entry.annotation = parameter.annotation
