"""Detection scores and costs, beside stock Presidio if en_core_web_lg is installed.

    python -m benchmarks.detection DATA_FOLDER [scores] [languages] [turns] [growth] [--model NAME]

DATA_FOLDER holds synth.jsonl, ewt.jsonl, wnut.jsonl, locomo.jsonl, which is for timing only, and
the folders names and plain with a file for each language. A labelled line is
{"text", "spans": [{"start", "end", "type"}]}. docs/figures.md names the sources.
"""

import argparse
import base64
import importlib.util
import json
import random
import time
import tracemalloc
from collections import Counter
from pathlib import Path

from memwarden.redaction import DEFAULT_NAME_MODEL, Detector, KnownValues, Span, apply_actions

STRUCTURED = {"CREDIT_CARD", "PHONE_NUMBER", "EMAIL_ADDRESS", "IBAN_CODE", "US_SSN", "IP_ADDRESS"}
CASES = {"as written": str, "lower": str.lower, "upper": str.upper}


def rows(folder, name):
    with Path(folder, f"{name}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def letters(text, spans):
    return {
        index for span in spans for index in range(span.start, span.end) if text[index].isalnum()
    }


def scores(find, folder, case="as written", every=1):
    """Recall: labelled spans whose letters and digits are all hidden.

    Precision: hidden ones that are labelled.
    """
    figures, hidden, total = {}, Counter(), Counter()
    for name in ("synth", "ewt", "wnut"):
        right = claimed = 0
        for row in rows(folder, name)[::every]:
            text, truth = (
                row["text"],
                [Span(span["start"], span["end"], span["type"]) for span in row["spans"]],
            )
            spans = find("".join(new if len(new := CASES[case](old)) == 1 else old for old in text))
            for span in truth:
                kind = "structured" if span.type in STRUCTURED else span.type
                total[kind] += 1
                hidden[kind] += letters(text, [span]) <= letters(text, spans)
            counted = letters(
                text,
                [span for span in spans if name == "synth" or span.type in ("PERSON", "LOCATION")],
            )
            right, claimed = right + len(counted & letters(text, truth)), claimed + len(counted)
        figures[f"precision {name}"] = round(100 * right / claimed, 1)
    return figures | {
        kind: round(100 * hidden[kind] / total[kind], 1)
        for kind in ("PERSON", "structured", "STREET_ADDRESS")
    }


def language_scores(find, labelled):
    """The share of people hidden whole, and of hidden names' letters that are labelled."""
    people = hidden = right = claimed = 0
    for row in labelled:
        text, spans = row["text"], find(row["text"])
        truth = [Span(span["start"], span["end"], span["type"]) for span in row["spans"]]
        for span in truth:
            if span.type == "PERSON":
                people += 1
                hidden += letters(text, [span]) <= letters(text, spans)
        named = letters(text, [span for span in spans if span.type in ("PERSON", "LOCATION")])
        right += len(named & letters(text, truth))
        claimed += len(named)
    return round(100 * hidden / people, 1), round(100 * right / claimed, 1)


def left_alone(find, plain):
    """The share of messages in which nothing but a place is hidden."""
    untouched = 0
    for row in plain:
        untouched += all(span.type == "LOCATION" for span in find(row["text"]))
    return round(100 * untouched / len(plain), 1)


def report_languages(find, folder):
    for path in sorted(folder.glob("names/*.jsonl")):
        figures = language_scores(find, rows(path.parent, path.stem))
        print(f"{path.stem}, names hidden and precision:", figures)
    for path in sorted(folder.glob("plain/*.jsonl")):
        print(f"{path.stem}, plain left alone:", left_alone(find, rows(path.parent, path.stem)))


def stock_presidio():
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.predefined_recognizers.generic import email_recognizer
    from tldextract import TLDExtract

    email_recognizer.tldextract.extract = TLDExtract(
        suffix_list_urls=()
    )  # its bundled list, and no download
    engine = AnalyzerEngine()
    return lambda text: [
        Span(found.start, found.end, found.entity_type) for found in engine.analyze(text, "en")
    ]


def learning(detector):
    """Finds as the gateway does for one subject: what was found once is known from then on."""
    known = KnownValues()

    def find(text):
        for span in detector.find([text], known=[known])[0]:
            known.add(text[span.start : span.end], span.type)

    return find


def cost(work, texts):
    cpu, wall = time.process_time(), time.perf_counter()
    for text in texts:
        work(text)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    return f"{1000 * cpu / len(texts):.3f} ms CPU, {1000 * wall / len(texts):.3f} ms wall"


def report_turns(detector, stock, folder):
    for number, conversation in enumerate(rows(folder, "locomo"), 1):
        turns = [turn["text"] for turn in conversation["turns"][:200]]
        print(f"a turn of conversation {number}: memwarden", cost(learning(detector), turns))
        if stock:
            print(f"a turn of conversation {number}: stock Presidio", cost(stock, turns))
    queries = ["who called about the refund last week?"] * 2000
    print("a query:", cost(lambda text: detector.find([text], names=False), queries))
    identifiers = KnownValues(strict=True)
    for value in ("Lena Park", "lena@example.com", "+44 20 7946 0958", "536-90-4399"):
        identifiers.add(value)
    print(
        "might_hold on 200 characters:",
        cost(identifiers.might_hold, [(turn * 9)[:200] for turn in turns] * 10),
    )


def report_growth(detector, folder):
    def redact(text):
        apply_actions(text, detector.find([text])[0], lambda span: span.type)

    prose = "\n".join(
        turn["text"] for conversation in rows(folder, "locomo") for turn in conversation["turns"]
    )
    identifiers = " ".join(
        f"user{n}@example.com 206-555-{n:04} 10.1.{n // 250}.{n % 250}" for n in range(9000)
    )
    blob = base64.b64encode(random.Random(0).randbytes(200_000)).decode()
    for name, text in (("prose", prose), ("identifiers", identifiers), ("Base64", blob)):
        for size in (10_000, 100_000, 262_144):
            took = cost(redact, [text[:size]])
            tracemalloc.start()
            redact(text[:size])
            print(
                f"{name}, {size} characters: {took}, "
                f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB of Python "
                "objects"
            )
            tracemalloc.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["scores", "languages", "turns", "growth"])
    parser.add_argument("--model", default=DEFAULT_NAME_MODEL, help="as the setting name_model")
    arguments = parser.parse_args()
    detector = Detector(arguments.model)
    detector.find(["Lena Park warms the detector up."])
    stock = (
        stock_presidio()
        if arguments.parts != ["growth"] and importlib.util.find_spec("en_core_web_lg")
        else None
    )
    if "languages" in arguments.parts:
        report_languages(lambda text: detector.find([text])[0], arguments.folder)
    if "turns" in arguments.parts:
        report_turns(detector, stock, arguments.folder)
    if "growth" in arguments.parts:
        report_growth(detector, arguments.folder)
    for case in CASES if "scores" in arguments.parts else ():
        print(
            f"memwarden, {case}:",
            scores(lambda text: detector.find([text])[0], arguments.folder, case),
        )
        if stock:
            print(f"stock Presidio, {case}:", scores(stock, arguments.folder, case))


if __name__ == "__main__":
    main()
