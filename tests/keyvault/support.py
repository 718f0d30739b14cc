from memwarden.keyvault import Value, rewrap


def store(vault, *subject_ids, spelling="Ann Lee"):
    """A record key with one value. Gives what `RecordKeys.open` takes."""
    subjects = vault.subjects.ensure(subject_ids).values()
    key = vault.records.new(subjects)
    term = vault.fingerprint("term", spelling)
    vault.records.store_values([(key, [Value("PERSON", spelling, term, [term])])])
    return {key.id: sorted(subject.handle for subject in subjects)}


def spellings(vault, wanted):
    return [
        value.spelling for _, values in vault.records.open(wanted).values() for value in values()
    ]


def rotate(vault):
    vault.begin_rotation()
    return sum(rewrap(vault.epochs))


def rotate_and_retire(vault):
    rotate(vault)
    vault.epochs.note_backup(vault.epochs.refresh()[-1].number)
    return vault.epochs.retire()
