"""The sections `embeddings` and `memory`."""

from typing import Annotated

from pydantic import Field

from hermes_agent.config import values
from hermes_agent.config.section import Guarded, Name, Section


class EmbeddingSettings(Section):
    model: Name
    base_url: values.ModelUrl | None = None
    api_key: values.Credential = Field("", repr=False)
    headers: values.Headers = Field({}, repr=False)


class Namespace(Guarded):
    shared: bool = False
    keep: values.Timeout | None = None


_FACT_STORE = values.matching(
    r"postgres(ql)?://.*|[\w.]+:\w+", "must be a PostgreSQL URL, or a class of your own as MODULE:CLASS"
)


class MemorySettings(Section):
    store: Annotated[str, _FACT_STORE] | None = Field(default=None, repr=False)
    keep: values.Timeout = 90 * 86400
    namespaces: dict[Name, Namespace] = {}
