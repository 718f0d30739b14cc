"""Settings for limits, models and search."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, PositiveInt, SecretStr

from memwarden.gateway.settings.identity import Names
from memwarden.gateway.settings.languages import language_codes

LARGEST_BATCH = 10_000  # validation stops here, before a batch is compared with `max_batch`


class MemorySettings(BaseModel, use_attribute_docstrings=True):
    """Limits on requests, the models, and working memory."""

    max_text_bytes: PositiveInt = 256 * 1024
    """The most text in one memory. Its other fields together may take as much again."""
    max_request_bytes: PositiveInt = 16 * 1024 * 1024
    """The largest request body. One principal's open requests may hold twice that together."""
    max_open_requests: PositiveInt = 256
    """The requests that one principal may have waiting or running in a process. A tenant may have
    three times as many, and all together four times."""
    max_json_depth: int = Field(32, ge=4, le=200)
    """How deep a request's JSON may nest."""
    max_results: PositiveInt = 100
    """The highest `limit` of a search or a page."""
    max_batch: int = Field(1000, ge=1, le=LARGEST_BATCH)
    """The most writes in one batch."""
    cache_bytes: PositiveInt = 192 * 1024 * 1024
    """Memory for opened partitions. One partition may exceed it while it is in use."""
    name_model: str | None = None
    """What finds names: `builtin` (the default), `builtin:FOLDER` with a copy of its base
    model, or another model as a Hugging Face name, a folder or `spacy:NAME`."""
    languages: Annotated[Names, AfterValidator(language_codes)] = ("en",)
    """The languages of memories and queries, such as `["en", "de"]`. They choose the embedder,
    the stemmers and the words for dates. In a variable, separate them with commas."""
    embedding_model: str | None = None
    """A Hugging Face name, a folder, or the model's name at `embedding_url`. Default:
    all-MiniLM-L6-v2 for English alone, and else paraphrase-multilingual-MiniLM-L12-v2."""
    embedding_url: str | None = None
    """An OpenAI-compatible endpoint to embed with. It is sent redacted text only."""
    embedding_api_key: SecretStr | None = None
    """The key for `embedding_url`."""
    rerank_model: str | None = None
    """The cross-encoder for `rerank`: a Hugging Face name or a folder. Default:
    ms-marco-MiniLM-L6-v2."""
    min_relevance: float | None = Field(None, ge=0, le=1)
    """The floor on cosine for searches that give none. Default: 0.21 to 0.33, by the number of
    eligible memories."""
    working_ttl_seconds: PositiveInt = 3600
    """How long a working memory lives, unless its write gives `expires_at`."""
    working_max_items: PositiveInt = 100
    """The most working memories in a session, whose oldest turns then leave, or on a blackboard."""
    working_token_budget: PositiveInt | None = None
    """The most tokens in a session's working memory, for writes that give no `token_budget`."""
    token_counter: str | None = None
    """Counts tokens for budgets: a tokenizer.json file, or `module:function`. Default: a token per
    3 bytes."""
    many_valued_relations: Names = ()
    """Relations that have several values at once, such as `speaks`. In a variable, separate them
    with commas."""
    ranked_writers: Names = ()
    """Principals, highest first. Rank settles two conflicting facts that are equal in all else."""
