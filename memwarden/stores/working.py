"""Working memory: a session's turns and scratch values, and a task's blackboard.

The oldest whole turns leave a model's window first, and none is ever cut in half. Those that no
longer fit are summed up without a language model: by the sentences that say most, word for word.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, TypedDict

from memwarden.stores.content import Comparable, Content, Field, Slot
from memwarden.stores.episodic import EpisodicContent
from memwarden.stores.search.languages import ENGLISH

Layer = Literal["goal", "plan", "execution", "knowledge", "hypothesis", "evidence"]

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")


class EpisodePlan(TypedDict):
    """What the policy said to a turn's writer about keeping it as an episode."""

    retention_days: float | None


class WorkingContent(Content):
    """A turn, a scratch value, which has a `key`, or a blackboard's entry, which has a `layer`."""

    __slots__ = ()

    kind = "working"
    own_fields = ("layer", "token_count", "keep_as_episode", "attachment")
    is_temporary = True

    layer = Field[Layer | None]()
    token_count = Field[int | None]()
    keep_as_episode = Field[bool | None]()
    attachment = Field[str | None]()
    # Set if it becomes an episode when its time is up.
    episode_plan = Field[EpisodePlan | None]("_episode")

    @property
    def is_on_blackboard(self) -> bool:
        """Whether it belongs to its task, whichever session wrote it."""
        return self.layer is not None

    @property
    def is_turn(self) -> bool:
        """An entry of a blackboard is not."""
        return super().is_turn and not self.is_on_blackboard

    @property
    def can_be_evicted(self) -> bool:
        """Whether it may leave a full session."""
        return self.is_turn and not self.pinned

    @property
    def is_plain(self) -> bool:
        """Upkeep leaves working memory to its time to live."""
        return False

    @property
    def can_be_archived(self) -> bool:
        """Working memory is evicted or ended instead."""
        return False

    def slot(self, comparable: Comparable) -> Slot | None:
        """A key holds within one session, or within one layer of a blackboard."""
        if self.key is None:
            return None
        if self.is_on_blackboard:
            return ("key", self.key, self.task, self.layer, None)
        return ("key", self.key, self.task, None, self.session)

    def check_shape(self) -> None:
        """A blackboard is a task's."""
        self._check_needs("layer", "task")

    def as_episode(self) -> EpisodicContent:
        """The same content as an active episode, without what only working memory has."""
        kept = self.copy()
        kept.key = None
        kept.layer = None
        kept.keep_as_episode = None
        kept.token_count = None
        kept.attachment = None
        kept.has_default_ttl = None
        kept.episode_plan = None
        kept.state = "active"
        return EpisodicContent({}).overlaid_with(kept)


def estimate_tokens(text: str) -> int:
    """A cautious count where no tokenizer is known.

    It is a token for every 3 bytes, at least one for each word, and two more for each `{{`.
    """
    by_bytes = math.ceil(len(text.encode()) / 3)
    by_words = len(text.split())
    return max(by_bytes, by_words) + 2 * text.count("{{")


def room_for_memory(window: int, system: int = 0, output: int = 0) -> int:
    """The tokens left after the system prompt with its tools, and the reserve for output."""
    return max(window - system - output, 0)


def count_to_evict(costs: Sequence[int], tokens: int | None, items: int | None = None) -> int:
    """How many entries, oldest first, must leave so that the rest fit in `tokens` and `items`."""
    leaving = 0
    if items is not None:
        leaving = max(len(costs) - items, 0)
    total = sum(costs[leaving:])
    while tokens is not None and total > tokens and leaving < len(costs):
        total -= costs[leaving]
        leaving += 1
    return min(leaving, len(costs))


def split_sentences(text: str) -> list[str]:
    """Split at the ends of sentences and of lines."""
    return list(filter(None, _SENTENCE_BREAK.split(text.strip())))


def sentence_weights(sentences: Sequence[str]) -> list[float]:
    """How much each sentence says.

    Rare words, numbers and tokens count. A question counts half, and a sentence that is repeated
    later counts nothing.
    """
    word_sets = [frozenset(ENGLISH.stems(sentence)) for sentence in sentences]
    sentences_with: Counter[str] = Counter()
    last_index = {}
    for index, words in enumerate(word_sets):
        sentences_with.update(words)
        last_index[words] = index

    weights = []
    for index, sentence in enumerate(sentences):
        words = word_sets[index]
        weight = 0.0
        for word in words:
            rarity = math.log1p(len(sentences) / sentences_with[word])
            if word.isdigit():
                rarity *= 2
            weight += rarity
        weight += 2 * math.log1p(len(sentences)) * sentence.count("{{")
        if last_index[words] != index and "{{" not in sentence:
            weight = 0.0
        if sentence.endswith("?"):
            weight /= 2
        weights.append(weight)
    return weights
