"""Label a version with its sensitive topics, and apply the policy's `sensitive` section to it.

The labels come from the vectors that the version needs anyway. An embedder for which there is no
classifier gives none. A second, local model then reads the text, if the policy has that section.
"""

from collections.abc import Sequence

from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.core.access import Access
from memwarden.model import CLASSIFICATIONS, Category
from memwarden.redaction import tokens
from memwarden.stores.search import embeddable

RULE_PREFIX = "sensitive."  # of the rule that an audit entry names for a rejected topic
_NOT_MEMORIES = ("conversation", "saved")  # states


def label_draft(access: Access, draft: Draft) -> None:
    """Detect a redacted draft's topics, and raise its classification as the policy demands.

    It refuses nothing and lowers nothing. Labelling again gives the same result.
    """
    content = draft.content
    if content.state in _NOT_MEMORIES:
        return
    detected = _detect(access, draft)
    if detected is not None:
        content.detected_categories = detected or None

    levels = [draft.label.classification]
    for category in content.all_categories:
        if category in access.policy.sensitive:
            levels.append(access.policy.sensitive[category].classification)
    draft.label = draft.label._replace(classification=max(levels, key=CLASSIFICATIONS.index))


def label_and_decide(access: Access, draft: Draft) -> None:
    """Label what a caller writes. Refuse a rejected topic, or a class that they may not write."""
    asked = draft.label
    label_draft(access, draft)
    for category in _new_categories(draft):
        rule = access.policy.sensitive.get(category)
        if rule is not None and rule.action == "reject":
            reason = f"The policy rejects memories on the topic {category}. Nothing was stored."
            access.refuse("write", RULE_PREFIX + category, reason, Invalid(reason))
    if draft.label == asked:
        return
    try:
        access.require_on("write", draft.label, about=draft.content.subjects)
    except Denied as error:
        topics = ", ".join(draft.content.all_categories)
        raise Denied(
            f"Its topic ({topics}) makes this memory {draft.label.classification}. {error}"
        ) from None


def are_detected(access: Access) -> bool:
    """Whether writes are labelled under this embedder and policy."""
    return access.models.topic_classifier is not None or bool(access.policy.sensitive)


def check_filter(access: Access) -> None:
    """Refuse to filter by topic where nothing detects topics."""
    if not are_detected(access):
        raise Invalid(
            "With this embedder, topics are detected only if the policy has a `sensitive` "
            "section, so `categories` would miss memories. Add one."
        )


def _detect(access: Access, draft: Draft) -> list[Category] | None:
    """None if nothing detects topics."""
    text = draft.content.text
    classifier = access.models.topic_classifier
    if classifier is None:
        if not access.policy.sensitive:
            return None
        if text not in access.topics_by_text:
            words = embeddable(tokens.bare(text))
            access.topics_by_text[text] = access.models.topics_by_second_model(words)
        return access.topics_by_text[text]

    chunks = None
    if draft.previous is not None and draft.previous.record.content.text == text:
        chunks = access.records.vectors_of(draft.previous.record)
    if chunks is None:
        chunks = access.records.chunks_in(access.embed([text])[0])
    assert chunks is not None  # noqa: S101 - the present embedder made them
    return classifier.topics(chunks)


def _new_categories(draft: Draft) -> Sequence[Category]:
    """A memory that was stored before its topic was rejected can still be pinned or moved."""
    content = draft.content
    if draft.previous is None or draft.previous.record.content.text != content.text:
        return content.all_categories
    before = draft.previous.record.content.all_categories
    return [category for category in content.categories if category not in before]
