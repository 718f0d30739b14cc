"""The four kinds of memory, and how they are stored and searched.

- `episodic`, `semantic`, `procedural` and `working` hold each kind's content type and its pure
  rules. `content` has what they share, `convergence` its edits, and `kinds` lists them.
- `record` is the sealed format, and `tables`, `reading`, `writing` and `partitions` its SQL.
- `cache` and `search` make sealed records searchable.
- `external_copies` keeps track of what lies in `redis` and in `indexes`.

This package never sees a detected value or a key's bytes. It stores only what has been sealed.
"""
