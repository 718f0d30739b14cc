"""Makes memwarden/redaction/words/common.txt, the English words that are seldom names.

    python -m benchmarks.common_words > memwarden/redaction/words/common.txt

A word is common if GPT-2's vocabulary has it in lower case at a better rank than with a capital,
and BERT's vocabularies agree that it is a whole word and mostly written in lower case.
"""

import json
import textwrap

from memwarden.inference import model_folder

HEADER = """\
# English words that are mostly written in lower case. Made by benchmarks/common_words.py from the
# ranks in the vocabularies of GPT-2 (OpenAI, MIT) and BERT (Google, Apache-2.0)."""
NEVER = 10**6


def ranks(model):
    lines = (model_folder(model, "vocab.txt") / "vocab.txt").read_text(encoding="utf-8").split("\n")
    return {word: rank for rank, word in enumerate(lines)}


def common_words():
    web = json.loads(
        (model_folder("openai-community/gpt2", "vocab.json") / "vocab.json").read_text(
            encoding="utf-8"
        )
    )
    web = {
        word[1:]: rank for word, rank in web.items() if word.startswith("Ġ")
    }  # Ġ marks the start of a word
    cased, uncased = ranks("google-bert/bert-base-cased"), ranks("dslim/bert-base-NER-uncased")
    for word in sorted({*web, *cased}):
        if not (word.isascii() and word.isalpha() and word.islower() and len(word) > 1):
            continue
        capital = word.capitalize()
        on_the_web = web.get(word, NEVER) < web.get(capital, NEVER)
        in_books = cased.get(word, NEVER) < cased.get(capital, NEVER)
        if word in cased:
            common = (on_the_web and (in_books or len(word) > 3)) or (
                in_books and capital not in web
            )
        else:  # a short entry of GPT-2's may be only the start of a word
            common = (
                on_the_web and capital not in cased and len(word) >= (4 if word in uncased else 7)
            )
        if common:
            yield word


if __name__ == "__main__":
    print(HEADER, textwrap.fill(" ".join(common_words()), 120), sep="\n")
