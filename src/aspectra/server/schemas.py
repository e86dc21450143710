"""The JSON bodies of requests and responses."""

import json
from typing import Any, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from aspectra.data.columns import quote_value
from aspectra.errors import AspectraError

MAX_REVIEWS = 10_000


class EmbedRequest(BaseModel):
    """Reviews to embed."""

    model_config = ConfigDict(extra="forbid", strict=True)

    reviews: list[str | dict[str, Any] | None] = Field(
        max_length=MAX_REVIEWS,
        fail_fast=True,
        description="Either all texts, or all records with the text under the names of the model's text columns.",
        examples=[["Lovely staff, tiny room."]],
    )
    text: list[str] | None = Field(None, description="The records' text fields, if they differ from the model's.")

    @property
    def has_several_text_columns(self) -> bool:
        """Whether `text` names more than one field, so that each needs a role."""
        return len(self.text or ()) > 1


class RateRequest(EmbedRequest):
    """Reviews to rate."""

    evidence: bool = Field(False, description="If true, add the clauses that support each rating.")
    overall: bool = Field(True, description="If true, use the records' overall stars, if the model reads them.")


class ResultsResponse(BaseModel):
    """A result for each review, in request order."""

    results: list[dict[str, Any]] = Field(
        description="`<aspect>_pred`, `_expected`, `_confidence`, `_mentioned` and `_evidence`; or `vector`."
    )
    text: list[str] | None = Field(
        None, description="If the request's `text` names several fields, the role of each, as `MODEL_COLUMN=FIELD`."
    )


class ErrorResponse(BaseModel):
    """Why the request was rejected, and how to correct it."""

    detail: str


RequestT = TypeVar("RequestT", bound=EmbedRequest)


def parse_request(request_class: type[RequestT], body: bytes) -> RequestT:
    """Parse the JSON `body` as an instance of `request_class`.

    Raises:
        AspectraError: `body` is not valid JSON, or fails validation. The message names the field.
    """
    remedy = 'Send {"reviews": [...]} with texts or records.'
    try:
        return request_class.model_validate(json.loads(body))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = quote_value(".".join(map(str, first_error["loc"][:2]))) if first_error["loc"] else "The body"
        raise AspectraError(f"{location}: {first_error['msg']}. {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise AspectraError(f"The body is not valid JSON: {error}. {remedy}") from error


def build_openapi_body(request_class: type[EmbedRequest]) -> dict[str, Any]:
    """Return the OpenAPI entry for `request_class`. FastAPI cannot infer it, since the routes parse their own body."""
    schema = request_class.model_json_schema()
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def serialize_results(results: pl.DataFrame, text: list[str] | None) -> bytes:
    """Return the body of a `ResultsResponse` with the rows of `results`, and `text` if there is any."""
    text_member = f',"text":{json.dumps(text)}' if text else ""
    return f'{{"results":{results.write_json()}{text_member}}}'.encode()
