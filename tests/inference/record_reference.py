"""Prints reference.json: what `transformers` computes from the same weights.

Needs torch and transformers.
"""

import json

import torch
import transformers as hf

TEXTS = [
    "Annelies van der Hoeven flew from Oslo to meet José at Siemens.",
    "who called about the refund?",
]
PAIRS = [
    ("who called about the refund?", "Omar called about a refund."),
    ("who called?", "The sky is blue today."),
]
MODELS = [
    ("dslim/bert-base-NER-uncased", "tokens", hf.AutoModelForTokenClassification, TEXTS),
    ("dslim/distilbert-NER", "tokens", hf.AutoModelForTokenClassification, TEXTS),
    (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "sequence",
        hf.AutoModelForSequenceClassification,
        PAIRS,
    ),
    ("sentence-transformers/all-MiniLM-L6-v2", "hidden", hf.AutoModel, TEXTS),
]

if __name__ == "__main__":
    reference = []
    for name, head, kind, inputs in MODELS:
        tokenizer, model, rows = (
            hf.AutoTokenizer.from_pretrained(name),
            kind.from_pretrained(name).eval(),
            [],
        )
        for text in inputs:
            encoded = tokenizer(*([text] if isinstance(text, str) else text), return_tensors="pt")
            with torch.no_grad():
                output = model(**encoded)[0][0].double()
            output = output.mean(0) if head == "hidden" else output
            rows.append(
                {
                    "input": text,
                    "ids": encoded["input_ids"][0].tolist(),
                    "output": output.round(decimals=3).tolist(),
                }
            )
        reference.append(
            {"model": name, "head": head, "transformers": hf.__version__, "rows": rows}
        )
    print(json.dumps(reference))
