"""The base class of the schema's pydantic models."""

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    """An immutable model that rejects unknown fields. Its validator is built on first use, to keep imports fast."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
