"""Sensitive topics, with the real models."""

import pytest

from memwarden.errors import Denied, Invalid
from memwarden.policies import STARTER_POLICY
from memwarden.stores.search import LocalEmbedder
from memwarden.stores.search.topics import classifier_for

ILL = "The customer takes metformin for her diabetes"
PLAIN = "The parcel should be left at the back door"
RAISES = "health: {classification: confidential}"


def write(client, text, **fields):
    return client.call("POST /v1/memories", text=text, subjects=["ada"], **fields)


def labels(memory):
    return memory["categories"], memory["classification"]


def test_the_starter_policy_raises_a_topic_and_a_policy_without_the_section_only_labels(site):
    assert labels(write(site.agent, ILL)) == (["health"], "confidential")
    assert labels(write(site.agent, PLAIN)) == ([], "internal")
    assert labels(write(site.trusted, ILL, classification="restricted"))[1] == "restricted"
    site.apply_policy(STARTER_POLICY.partition("\nsensitive:")[0])
    assert labels(write(site.agent, ILL)) == (["health"], "internal")


def test_a_writer_adds_topics_and_a_filter_finds_them(site):
    ill = write(site.agent, ILL, categories=[])
    added = write(site.agent, PLAIN, categories=["union"])
    derived = write(site.agent, "See the earlier note", derived_from=[ill["id"]])
    assert labels(added) == (["union"], "confidential")

    def listed(*categories):
        page = site.agent.call("POST /v1/memories/list", subject="ada", categories=list(categories))
        return [memory["id"] for memory in page["memories"]]

    assert listed("health") == [ill["id"], derived["id"]]
    assert listed("union", "religion") == [added["id"]]
    with pytest.raises(Invalid, match="Did you mean 'health'"):
        listed("helth")


def test_labels_follow_an_update_and_no_update_lowers_them(site):
    memory_id = write(site.agent, PLAIN)["id"]
    derived = write(site.agent, "See the earlier note", derived_from=[memory_id])["id"]

    def updated(**fields):
        return labels(site.agent.call("PATCH /v1/memories/{id}", id=memory_id, **fields))

    assert updated(text=ILL) == (["health"], "confidential")
    assert labels(site.agent.call("GET /v1/memories/{id}", id=derived))[1] == "confidential"
    assert updated(classification="public", categories=None) == (["health"], "confidential")
    assert updated(text=PLAIN, classification="internal") == ([], "internal")


@pytest.mark.parametrize(
    "rule, error, cause",
    [
        ("{action: reject}", Invalid, "rejects memories on the topic health"),
        ("{classification: restricted}", Denied, "makes this memory restricted"),
    ],
)
def test_a_refused_topic_stores_nothing(site, rule, error, cause):
    site.apply_policy(STARTER_POLICY.replace(RAISES, f"health: {rule}"))
    plain = write(site.agent, PLAIN)
    batch = [{"text": text, "subjects": ["ada"]} for text in (PLAIN, ILL)]
    for dry_run in (True, False):
        with pytest.raises(error, match=cause):
            site.agent.call("POST /v1/memories/batch", memories=batch, dry_run=dry_run)
    with pytest.raises(error, match=cause):
        site.agent.call("PATCH /v1/memories/{id}", id=plain["id"], text=ILL)
    assert site.agent.call("POST /v1/memories/list", subject="ada")["memories"] == [plain]


def test_a_write_is_embedded_once(site, monkeypatch):
    write(site.agent, PLAIN, key="note")
    embedded = []
    embed = site.services.records.embed
    monkeypatch.setattr(
        site.services.records, "embed", lambda texts: embedded.extend(texts) or embed(texts)
    )
    write(site.agent, ILL, key="note")
    assert embedded == [ILL]


def test_an_embedder_without_a_classifier_leaves_it_to_a_second_model_or_says_so(site):
    site.services.models.topic_classifier = None
    assert labels(write(site.agent, ILL)) == (["health"], "confidential")
    site.apply_policy(STARTER_POLICY.partition("\nsensitive:")[0])
    with pytest.raises(Invalid, match="would miss memories"):
        site.agent.call("POST /v1/memories/list", subject="ada", categories=["health"])


def test_the_multilingual_model_has_a_classifier_of_its_own():
    embedder = LocalEmbedder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    texts = ["Er hatte letztes Jahr einen Herzinfarkt", "Die Lieferung kommt am Montag"]
    found = [classifier_for(embedder).topics(chunks) for chunks in embedder.documents(texts)]
    assert found == [["health"], []]
