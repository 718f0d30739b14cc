"""Settings for upkeep."""

from pydantic import BaseModel, Field, SecretStr

from memwarden.model import Classification


class UpkeepSettings(BaseModel, use_attribute_docstrings=True):
    """The thresholds of the upkeep jobs, and the chat model."""

    housekeeping_hours: float = Field(24, gt=0, le=100_000)
    """How often upkeep runs by itself, once an admin has turned housekeeping on."""
    keep_days: float = Field(30, gt=0, le=100_000)
    """Decay archives a memory from this age on, unless it is valued."""
    keep_score: float = Field(0.5, ge=0, le=1)
    """A memory is valued when 0.5 use + 0.2 recency + 0.3 feedback reaches this."""
    min_strength: float = Field(0.01, ge=0, le=1)
    """Decay archives a memory that is weaker than this, whatever its age."""
    duplicate_cosine: float = Field(0.95, ge=0.5, le=1)
    """Memories with the same wording and fields are duplicates above this cosine."""
    compress_after_days: float = Field(7, ge=0, le=100_000)
    """Episodes go into a summary from this age on."""
    procedure_min_tasks: int = Field(3, ge=2)
    """In how many tasks a sequence of actions must be seen to become a procedure."""
    procedure_success_rate: float = Field(0.7, ge=0, lt=1)
    """The share of those tasks that succeeded must be above this."""
    chat_url: str | None = None
    """An OpenAI-compatible endpoint that extracts facts and writes abstractions. It is sent
    redacted text only."""
    chat_model: str | None = None
    """The model's name at `chat_url`."""
    chat_api_key: SecretStr | None = None
    """The key for `chat_url`."""
    chat_timeout_seconds: float = Field(60, gt=0, le=3600)
    """How long to wait for one reply."""
    chat_max_classification: Classification = "confidential"
    """Memories of a higher classification are never sent to `chat_url`."""
