"""The Jinja environment of the report and the server's page. It escapes every value."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from aspectra.report.formatting import format_count, format_name, format_number, format_percent, format_quote
from aspectra.text.redaction import mask_text


def serialize_script_json(value: object) -> Markup:
    """Return `value` as compact JSON, escaped so that it cannot close the script element that contains it."""
    return htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def _read_asset(relative_path: str) -> Markup:
    return Markup(files("aspectra.report").joinpath(relative_path).read_text(encoding="utf-8"))


environment = Environment(
    loader=PackageLoader("aspectra.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.globals["read_asset"] = _read_asset
environment.filters.update(
    mask=mask_text,
    json=serialize_script_json,
    name=format_name,
    quote=format_quote,
    count=format_count,
    percent=format_percent,
    fixed=lambda value, decimals=2: format_number(value, f".{decimals}f"),
    signed=lambda value, decimals=2: format_number(value, f"+z.{decimals}f"),
)
