"""What a person's export says about the controller, as written: GDPR article 15(1) and (2)."""

from pydantic import BaseModel, ConfigDict


class ControllerSettings(BaseModel):
    """The organisation that is responsible for the data."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    controller_name: str | None = None
    """Your organisation's name, as a person's export shows it."""
    controller_contact: str | None = None
    """Where a person writes to use their rights, such as your data protection officer's address."""
    controller_purposes: str | None = None
    """Why you keep memories about people. An export adds each memory's own `purpose`."""
    controller_recipients: str | None = None
    """Who outside your organisation gets the data, such as a model provider. An export adds the
    readers."""
    controller_transfers: str | None = None
    """Whether data goes to another country or an international organisation, and under which
    safeguards."""
    controller_retention: str | None = None
    """How long you keep a memory that has no expiry, or how you decide that."""
    controller_authority: str | None = None
    """The supervisory authority to which a person can complain."""
    controller_automated_decisions: str | None = None
    """Whether you decide about people automatically or profile them, by what logic, and to what
    effect."""
