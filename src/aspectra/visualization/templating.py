"""Rendering of this package's Jinja templates, in which every value is escaped."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def render_template(template_name: str, /, **context: Any) -> str:
    """Return the HTML of `templates/<template_name>` for the variables in `context`."""
    return _get_environment().get_template(template_name).render(context)


@cache
def _get_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # imported late: terminal output does not need it

    return Environment(
        loader=PackageLoader("aspectra.visualization"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
