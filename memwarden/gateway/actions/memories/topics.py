"""Label a version with its sensitive topics, and apply the policy's `sensitive` section to it.

The labels come from the vectors that the version needs anyway. An embedder for which there is no
classifier gives none. A second, local model then reads the text, if the policy has that section.
"""

from memwarden.errors import Denied, Invalid
from memwarden.gateway.core.access import Access
from memwarden.model import CLASSIFICATIONS, Label
from memwarden.redaction import tokens
from memwarden.stores.content import Content
from memwarden.stores.search import embeddable

_RULE_PREFIX = "sensitive."


def with_topics(
    access: Access, label: Label, content: Content, vectors: bytes | None = None
) -> Label:
    """Label redacted content, and return `label` with the classification that the policy demands.

    `vectors` are those of its text, if they are at hand. Labelling again gives the same result.
    """
    classifier = access.models.topic_classifier
    if classifier is not None:
        chunks = access.records.chunks_in(vectors or b"")
        if chunks is None:
            chunks = access.records.chunks_in(access.embed([content.text])[0])
        if chunks is not None:
            content.detected_categories = classifier.topics(chunks) or None
    elif access.policy.sensitive:
        text = embeddable(tokens.bare(content.text))
        content.detected_categories = access.models.topics_by_second_model(text) or None

    levels = [label.classification]
    for category in content.all_categories:
        if category in access.policy.sensitive:
            levels.append(access.policy.sensitive[category].classification)
    return label._replace(classification=max(levels, key=CLASSIFICATIONS.index))


def refuse_rejected(access: Access, content: Content) -> None:
    """Raise `Invalid` if the policy rejects one of the topics of labelled content."""
    for category in content.all_categories:
        rule = access.policy.sensitive.get(category)
        if rule is not None and rule.action == "reject":
            reason = f"The policy rejects memories on the topic {category}. Nothing was stored."
            access.refuse("write", _RULE_PREFIX + category, reason, Invalid(reason))


def require_write_if_raised(access: Access, asked: Label, raised: Label, content: Content) -> None:
    """Require `write` on a raised label, and say why it is not the one that was asked for."""
    if raised == asked:
        return
    try:
        access.require_on("write", raised, about=content.subjects)
    except Denied as error:
        topics = ", ".join(content.all_categories)
        raise Denied(
            f"Its topic ({topics}) makes this memory {raised.classification}. {error}"
        ) from None


def check_filter(access: Access) -> None:
    """Refuse to filter by topic where nothing detects topics."""
    if access.models.topic_classifier is None and not access.policy.sensitive:
        raise Invalid(
            "With this embedder, topics are detected only if the policy has a `sensitive` "
            "section, so `categories` would miss memories. Add one."
        )
