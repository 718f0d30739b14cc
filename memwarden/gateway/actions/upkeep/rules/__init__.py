"""What upkeep decides. Nothing here does I/O, and nothing here sees a detected value.

Memories are combined only if their subjects, scope, owner, team, classification and source agree.

- Procedures: a task succeeded if its last `outcome` is above 0. Actions are compared by their
  words, without numbers and values. Mining reads 200 actions of a task, leaves out those above 300
  characters, and stops after 20,000 candidate sequences.
- Facts have their episode's source, and confidence 0.7. One that differs from a pinned or stated
  fact is kept as a conflict. An episode is read once, and not again after an edit.
- Duplicates: a cosine above `duplicate_cosine` only nominates a pair, and `wording` decides. The
  one that stays takes the others' importance, feedback and uses, and must not expire sooner. The
  others are archived, and are shredded when it is.
- Decay: see `forgetting`. Any get, search or list that returns a memory is a use. Age counts from
  `occurred_at`, or from when upkeep made the memory or someone restored it.
- Compression: a status check is a memory whose `authority` has a `status` or `state`. A summary
  quotes up to 20 episodes that share task, session, metadata, tags and purpose, and has the time
  of the newest. Valued episodes, and those above 2,000 characters, stay out.
- Generalisations that lose a source have their figures rebuilt from the rest.
"""
